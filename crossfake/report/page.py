"""The report: one HTML page that holds its own pictures and runs no script."""

from base64 import b64encode
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from matplotlib.colors import to_hex
from matplotlib.figure import Figure

from crossfake.core.files import write_whole
from crossfake.datasets.clips import CLASSES
from crossfake.evaluation.matrix import KINDS, LEVELS, compute_means, find_common_cells, is_matched, training_of
from crossfake.evaluation.verdicts import thresholds_of
from crossfake.report import answer, figures, galleries, published, tables
from crossfake.report.methods import methods_paragraph
from crossfake.report.notes import describe_reversed_scores, matrix_notes, robustness_notes
from crossfake.report.results import Results
from crossfake.report.shortcuts import describe_audit
from crossfake.report.templates import TEMPLATES

LISTED = 200  # of a dataset's clips with a problem
FEW = 4  # with more models, each one's details are folded away, and only the leader is compared with the others


def render_report(results: Results, pdfs: Path) -> str:
    """Each figure is also written into the folder `pdfs`."""

    def inline(name: str, figure: Figure) -> str:
        rendered = figures.render(figure)
        write_whole(pdfs / f"{name}.pdf", rendered[".pdf"])
        return "data:image/png;base64," + b64encode(rendered[".png"]).decode()

    TEMPLATES.globals.update(lead=answer.lead, heat=_heat, is_matched=is_matched, training_of=training_of)
    TEMPLATES.globals.update(number=tables.number, interval=tables.interval, signed=tables.signed)
    matrix, datasets = results.matrix, results.datasets
    headline, behind, best = answer.answer(_fill_summary(results), results.differences, results.titles)
    is_few, leader = len(matrix) <= FEW, best or next(iter(matrix))
    pairs = [(model, other) for model, others in results.differences.items() for other in others]
    main_pairs = [pair for pair in pairs if is_few or leader in pair]
    return TEMPLATES.get_template("report.html").render(
        results=results,
        titles=results.titles,
        answer=(headline, behind),
        reversed_scores=list(describe_reversed_scores(matrix)),
        common_tests={
            (kind, level): list(next(iter(find_common_cells(matrix, kind, level).values()), []))
            for kind in KINDS
            for level in LEVELS
        },
        is_few=is_few,
        pairs=(main_pairs, [pair for pair in pairs if pair not in main_pairs]),
        side_by_side=list(zip(*map(results.build_paper_tables, LEVELS), strict=True)),
        notes=matrix_notes(matrix, results.versions),
        published={model: published.table_one(model, datasets) for model in matrix},
        protocols=list(published.standard_protocols(datasets, results.split)),
        curves={
            title: {name: inline(name, figure) for name, figure in drawn} for title, drawn in _curves(results).items()
        },
        sweeps={
            table.train: inline(
                f"robustness-{table.train}", figures.draw_robustness(table.rows, results.robustness, list(matrix))
            )
            for table in results.build_paper_tables("video")
            if any(model in results.robustness for model, _ in table.rows)
        },
        sweep_notes=robustness_notes(results.robustness),
        audits={name: describe_audit(name, dataset.audit) for name, dataset in datasets.items()},
        verdicts={key: _count_verdicts(videos) for key, videos in results.verdicts.items()},
        examples={name: galleries.examples(dataset) for name, dataset in datasets.items()},
        disagreements={
            matched: list(galleries.disagreements(results, matched, set(map(frozenset, main_pairs))))
            for matched in (True, False)
        },
        illustrations={trained: galleries.illustrations(results, *trained) for trained in results.models},
        heat_maps={model: galleries.heat_maps(results, model) for model in matrix},
        linked={name: galleries.linked_by_look(dataset) for name, dataset in datasets.items()},
        doubtful={name: galleries.least_confident(dataset) for name, dataset in datasets.items()},
        problems={name: _problems(dataset.store.clips) for name, dataset in datasets.items()},
        listed=LISTED,
        methods=methods_paragraph(results),
        versions={library: ", ".join(found) for library, found in results.versions.items()},
    )


def _fill_summary(results: Results) -> dict[str, dict[str, float | None]]:
    """A model without the common cells can still be ranked by paired differences, so it gets its own means."""
    return {
        model: compute_means(results.matrix[model]) | {key: mean for key, mean in means.items() if mean is not None}
        for model, means in results.summary.items()
    }


def _curves(results: Results) -> dict[str, Iterator[tuple[str, Figure]]]:
    """By their heading, each with its file's name. They are drawn one at a time."""

    def roc() -> Iterator[tuple[str, Figure]]:
        for table in results.build_paper_tables("frame"):
            figure = figures.draw_models_roc(table.rows, results.roc, list(results.matrix))
            figure.suptitle(f"Trained on {table.train}" if table.train in {*results.datasets, *results.pools} else "")
            yield f"roc-{table.train}", figure

    def histograms() -> Iterator[tuple[str, Figure]]:
        for (model, train), found in results.models.items():
            scores = {test: results.scores[model, train, test] for test in results.matrix[model][train]}
            limits = [at for at in thresholds_of(found.about)(1) if at is not None]
            yield f"scores-{model}-{train}", figures.draw_histograms(f"{model} trained on {train}", scores, limits)

    def losses() -> Iterator[tuple[str, Figure]]:
        for model, by_train in figures.loss_curves({key: found.about for key, found in results.models.items()}).items():
            yield f"losses-{model}", figures.draw_loss_curves({model: by_train})

    return {"ROC curves": roc(), "Score histograms": histograms(), "Training curves": losses()}


def _count_verdicts(videos: Any) -> dict[str, dict[str, int]]:
    """By class, and then by verdict."""
    counts = Counter(zip(videos["label"], videos["verdict"], strict=True))
    return {
        name: {verdict: counts[label, verdict] for verdict in ("unsure", "fake")} for label, name in CLASSES.items()
    }


def _heat(auc: float | None) -> str:
    return "" if auc is None else f"background:{to_hex(figures.HEAT(float(auc)))};color:{figures.ink(auc)}"


def _problems(clips: Any) -> list[tuple[str, str]]:
    why = ("skipped: " + clips["problem"].astype("string")).fillna(clips["note"].astype("string"))
    why = why.mask(why.isna() & (clips["faces"] == 0), "skipped: no face was found")
    return sorted(zip(clips["video"][why.notna()], why.dropna(), strict=True), key=lambda row: "no face" in row[1])
