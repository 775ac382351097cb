"""Heat maps, ROC curves, histograms and loss curves. The pictures in plots/ and the report share their panels."""

from io import BytesIO, StringIO
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps, rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from crossfake.evaluation.matrix import Cell, Matrix, cells, is_matched
from crossfake.report.tables import interval, number
from crossfake.video.conditions import KINDS, Condition

REAL_COLOUR, FAKE_COLOUR = "#2166ac", "#d6604d"

FAR_APART = 20  # losses that span more than this factor are drawn on a log scale
HEAT = colormaps["RdBu"]  # of AUCs: white at chance, blue above and red below


def draw_heat_maps(matrix: Matrix) -> Figure:
    trains = max(len(by_train) for by_train in matrix.values())
    tests = max(len(row) for by_train in matrix.values() for row in by_train.values())
    figure, axes = _grid(len(matrix), 2, 1.2 * tests + 1.8, 0.7 * trains + 1.5)
    for row, (model, by_train) in zip(axes, matrix.items(), strict=True):
        for panel, level in zip(row, ("frame", "video"), strict=True):
            _heat_map(panel, by_train, f"{level}_auc")
            panel.set_title(f"{model}: {level} AUC")
    return figure


def draw_roc_curves(matrix: Matrix, roc: pd.DataFrame) -> Figure:
    figure, axes = _grid(len(matrix), max(map(len, matrix.values())), 4, 4)
    for row, (model, by_train) in zip(axes, matrix.items(), strict=True):
        for panel, (train, by_test) in zip(row, by_train.items(), strict=False):
            panel.plot([0, 1], [0, 1], color="0.8", linestyle=":")
            for colour, (test, cell) in enumerate(by_test.items()):
                curve = roc[(roc["model"] == model) & (roc["train"] == train) & (roc["test"] == test)]
                label, style = f"{test} {number(cell['frame_auc'])}", "-" if is_matched(train, test, cell) else "--"
                panel.plot(curve["fpr"], curve["tpr"], style, color=f"C{colour}", label=label)
            panel.set(title=f"{model} trained on {train}", xlabel="false positive rate", ylabel="true positive rate")
            panel.legend(loc="lower right", fontsize="small", title="tested on")
        for panel in row[len(by_train) :]:
            panel.remove()
    return figure


def draw_models_roc(rows: dict[tuple[str, str], dict[str, Cell]], roc: pd.DataFrame, models: list[str]) -> Figure:
    """A panel for each test set, with a curve for each model and its training set in `rows`."""
    tests = list(next(iter(rows.values())))
    figure, panels = panels_for(len(tests), 3.6, 3.4)
    curves = dict(list(roc.groupby(["model", "train", "test"])))
    for panel, test in zip(panels, tests, strict=True):
        panel.plot([0, 1], [0, 1], color="0.8", linestyle=":")
        for model, train in rows:
            if (curve := curves.get((model, train, test))) is not None:
                panel.plot(curve["fpr"], curve["tpr"], label=model, **line_style(models.index(model)))
        panel.set(title=f"on {test}", xlabel="false positive rate", ylabel="true positive rate")
    add_legend(figure, panels)
    return figure


def draw_robustness(rows: dict[tuple[str, str], dict[str, Cell]], swept: Matrix, models: list[str]) -> Figure:
    """Video AUC against severity, from the clean figure on: a row for each test set, and a column for each kind."""
    tests = list(next(iter(rows.values())))
    conditions = [Condition.parse(text) for text in next(cells(next(iter(swept.values()))))[2]]
    kinds = [kind for kind in KINDS if any(condition.kind == kind for condition in conditions)]
    figure, axes = _grid(len(tests), len(kinds), max(2.2, 5 / len(kinds)), 2.2 + 0.6 / len(tests))
    for (test, kind), panel in zip(product(tests, kinds), axes.flat, strict=True):
        steps = sorted((found for found in conditions if found.kind == kind), reverse=KINDS[kind].falling)
        for (model, train), row in rows.items():
            if found := swept.get(model, {}).get(train, {}).get(test):
                aucs = np.array(
                    [cell["video_auc"] for cell in (row[test], *(found[str(step)] for step in steps))], float
                )
                panel.plot(aucs, marker="o", markersize=4, label=model, **line_style(models.index(model)))
        panel.axhline(0.5, color="0.8", linestyle=":")
        panel.set_xticks(range(len(steps) + 1), ["clean", *(f"{step.level:g}" for step in steps)])
        panel.set(xlabel=f"{kind} {KINDS[kind].level}", ylim=(min(0.3, panel.get_ylim()[0]), 1.03))
        panel.set_ylabel(f"AUC on {test}" if kind == kinds[0] else "")
    add_legend(figure, list(axes.flat))
    return figure


def loss_curves(models: dict[tuple[str, str], dict[str, Any]]) -> dict[str, dict[str, pd.DataFrame]]:
    """By model and training set, from what each says of itself."""
    curves: dict[str, dict[str, pd.DataFrame]] = {}
    for (model, train), about in models.items():
        if "curves" in about:
            curves.setdefault(model, {})[train] = pd.read_csv(StringIO(about["curves"]))
    return curves


def draw_loss_curves(curves: dict[str, dict[str, pd.DataFrame]]) -> Figure:
    figure, panels = panels_for(len(curves), 5, 3.6)
    for panel, (model, by_train) in zip(panels, curves.items(), strict=True):
        for colour, (train, curve) in enumerate(by_train.items()):
            panel.plot(curve["epoch"], curve["loss"], ".-", color=f"C{colour}", label=train)
            panel.plot(curve["epoch"], curve["val_loss"], "x--", color=f"C{colour}")
        panel.set(title=f"{model}: training (solid), validation (dashed)", xlabel="epoch", ylabel="loss")
        losses = np.concatenate([curve[["loss", "val_loss"]] for curve in by_train.values()])
        if 0 < FAR_APART * losses.min() < losses.max():
            panel.set_yscale("log")
        panel.xaxis.set_major_locator(MaxNLocator(integer=True))
        panel.legend(fontsize="small")
    return figure


def draw_histograms(title: str, by_test: dict[str, pd.DataFrame], thresholds: list[float]) -> Figure:
    """One model's frame scores on each test set, over one axis."""
    figure, axes = _grid(len(by_test), 1, 4, max(1.1, 4 / len(by_test)))
    edges = np.histogram_bin_edges(np.concatenate([*(cell["score"] for cell in by_test.values()), thresholds]), 40)
    for (panel,), (test, cell) in zip(axes, by_test.items(), strict=True):
        for label, (name, colour) in enumerate((("real", REAL_COLOUR), ("fake", FAKE_COLOUR))):
            counts = np.histogram(cell.loc[cell["label"] == label, "score"], edges)[0]
            panel.stairs(counts / max(1, int(counts.sum())), edges, fill=True, alpha=0.55, color=colour, label=name)
        for threshold in thresholds:
            panel.axvline(threshold, color="0.2", linestyle=":")
        panel.set_yticks([])
        panel.set_title(f"on {test}", loc="left", fontsize="small", pad=2)
    axes[0, 0].legend(fontsize="x-small")
    axes[-1, 0].set_xlabel("score; dotted lines are the thresholds")
    figure.suptitle(title)
    return figure


def render(figure: Figure) -> dict[str, bytes]:
    """As PNG and as PDF, by their suffixes. The PDF has no date, and has the TrueType fonts that publishers ask for."""
    figure.savefig(png := BytesIO(), format="png")
    figure.set_layout_engine("none")  # it is laid out now, which takes most of the time
    with rc_context({"pdf.fonttype": 42}):
        figure.savefig(pdf := BytesIO(), format="pdf", metadata={"CreationDate": None})
    return {".png": png.getvalue(), ".pdf": pdf.getvalue()}


def line_style(number: int) -> dict[str, Any]:
    return {"color": f"C{number % 10}", "linestyle": ("-", "--", "-.")[number // 10 % 3]}


def add_legend(figure: Figure, panels: list[Axes]) -> None:
    """One for all the panels, below them."""
    lines = {str(line.get_label()): line for panel in panels for line in panel.get_legend_handles_labels()[0]}
    figure.legend(lines.values(), lines, loc="outside lower center", ncols=2 * min(3, len(panels)), fontsize="small")


def panels_for(count: int, width: float, height: float) -> tuple[Figure, list[Axes]]:
    """In rows of up to three."""
    figure, axes = _grid(max(1, -(-count // 3)), min(3, max(1, count)), width, height)
    for panel in axes.flat[count:]:
        panel.remove()
    return figure, list(axes.flat[:count])


def ink(auc: float) -> str:
    """The colour of text on a cell of a heat map."""
    return "white" if abs(auc - 0.5) > 0.3 else "black"


def _heat_map(panel: Axes, by_train: dict[str, dict[str, Cell]], figure: str) -> None:
    aucs = np.array([[cell[figure] for cell in row.values()] for row in by_train.values()], float)
    panel.imshow(aucs, cmap=HEAT, vmin=0, vmax=1, aspect="auto")
    for y, (train, row) in enumerate(by_train.items()):
        for x, (test, cell) in enumerate(row.items()):
            text = f"{number(cell[figure])}\n{interval(cell, figure)}".strip()
            weight = "bold" if is_matched(train, test, cell) else "normal"
            panel.text(x, y, text, ha="center", va="center", color=ink(aucs[y, x]), weight=weight, fontsize=9)
    tests = list(next(iter(by_train.values())))
    panel.set_xticks(range(len(tests)), tests, rotation=20, ha="right")
    panel.set_yticks(range(len(by_train)), list(by_train))
    panel.set(xlabel="tested on", ylabel="trained on")


def _grid(rows: int, columns: int, width: float, height: float) -> tuple[Figure, np.ndarray]:
    figure = Figure(figsize=(columns * width, rows * height), dpi=120, layout="constrained")
    return figure, figure.subplots(rows, columns, squeeze=False)
