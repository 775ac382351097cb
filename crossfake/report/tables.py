"""The matrix as a table with a row for each cell: in the terminal, and as Markdown, CSV and LaTeX."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table

from crossfake.evaluation.matrix import (
    KINDS,
    LEVELS,
    Cell,
    Matrix,
    cells,
    is_matched,
    is_overlapping,
    levels_of,
    mean_key,
)
from crossfake.report.formats import Row, write_csv, write_latex, write_markdown
from crossfake.report.notes import matrix_notes, robustness_notes

FIGURES = [f"{level}_{name}" for level in LEVELS for name in ("auc", "auc_low", "auc_high", "ap", "eer")]
COUNTS = ["real_videos", "fake_videos", "real_frames", "fake_frames", "subjects"]
RATES = [f"{level}_tpr_at_{percent}" for level in LEVELS for percent in (1, 5)]
OVERLAP_MARK = "§"
OVERLAP_NOTE = "Overlapping: the model was trained on identities or videos of this test set."
HEADINGS = ["Model", "Trained on", "Tested on", "Frame AUC", "Video AUC", "Videos (real + fake)"]


def new_console() -> Console:
    console = Console(highlight=False, markup=False)
    if not console.is_terminal:
        console.width = 200  # a log has no edge to wrap at
    return console


def new_table(title: str | None, *headings: str) -> Table:
    table = Table(title=title, title_justify="left", box=box.SIMPLE_HEAD, show_edge=False, padding=(0, 1, 0, 0))
    for heading in headings:
        table.add_column(heading, overflow="fold")
    return table


def print_matrix(matrix: Matrix, summary: dict[str, Any], versions: dict[str, Any]) -> None:
    console = new_console()
    for model, by_train in matrix.items():
        others = sorted({key for *_, cell in cells(by_train) for key in cell if key.endswith("_frame_auc")})
        flagged = any(cell.get("shortcut") for *_, cell in cells(by_train))
        headings = (key.removesuffix("_frame_auc") for key in others)
        table = new_table(model, "train", "test", "frame AUC", "video AUC", "videos", *headings, *["audit"] * flagged)
        for train, test, cell in cells(by_train):
            aucs = _format_aucs(train, test, cell)
            videos, extra = f"{cell['real_videos']}+{cell['fake_videos']}", (number(cell.get(key)) for key in others)
            words = [cell.get("shortcut") or ""] * flagged
            table.add_row(
                train, test, *aucs, videos, *extra, *words, style="bold" if is_matched(train, test, cell) else None
            )
        level = "frame" if all("frame" in levels_of(cell) for *_, cell in cells(by_train)) else "video"
        matched, cross, unrelated = (number(summary[model][mean_key(kind, level)]) for kind in KINDS)
        matched += f" {OVERLAP_MARK}" if summary[model].get("matched_overlapping") else ""
        console.print(table)
        console.print(
            f"Mean {level} AUC: {matched} matched, {cross} across datasets, {unrelated} on unrelated footage.\n"
        )
    console.print("Video counts are real+fake. Brackets hold 95% intervals, which need five subjects in each class.")
    if len(matrix) > 1:
        console.print("Each mean is over the cells and videos that the models have in common.")
    for note in [*_explain_marks(matrix), *matrix_notes(matrix, versions)]:
        console.print(note, soft_wrap=True)


def print_robustness(robustness: dict[str, Any]) -> None:
    console = new_console()
    for model, by_train in robustness.items():
        table = new_table(f"{model}, degraded", "train", "test", "condition", "video AUC", "drop", "FPR", "clean FPR")
        for train, test, conditions in cells(by_train):
            for condition, cell in conditions.items():
                drop = signed([cell[f"video_drop{end}"] for end in ("", "_low", "_high")])
                rates = (number(cell[key]) for key in ("video_fpr", "clean_video_fpr"))
                table.add_row(train, test, condition, with_interval(cell, "video_auc"), drop, *rates)
        console.print(table, "")
    for note in robustness_notes(robustness):
        console.print(note, soft_wrap=True)


def signed(found: Sequence[Any] | None) -> str:
    """A difference, and the ends of its interval."""
    if found is None or found[0] is None:
        return "-"
    return f"{found[0]:+.3f}" + ("" if found[1] is None else f" [{found[1]:+.3f}, {found[2]:+.3f}]")


def number(value: float | None) -> str:
    return "-" if value is None else f"{value:.3f}"


def interval(cell: dict[str, Any], figure: str) -> str:
    low, high = cell[f"{figure}_low"], cell[f"{figure}_high"]
    return "" if low is None else f"[{low:.2f}, {high:.2f}]"


def with_interval(cell: dict[str, Any], figure: str) -> str:
    return f"{number(cell[figure])} {interval(cell, figure)}".strip()


def write_exports(matrix: Matrix, stem: Path) -> None:
    keys = [*FIGURES, *COUNTS, *RATES, "shortcut"]
    numbers: list[list[object]] = [["model", "train", "test", *keys, "overlapping"]]
    texts: list[Row] = [HEADINGS]
    for model, by_train in matrix.items():
        for train, test, cell in cells(by_train):
            numbers.append([model, train, test, *map(cell.get, keys), is_overlapping(train, test, cell)])
            counts = f"{cell['real_videos']} + {cell['fake_videos']}"
            texts.append([model, train, test, *_format_aucs(train, test, cell), counts])
    write_csv(stem, numbers)
    write_markdown(stem, texts, _explain_marks(matrix))
    write_latex(stem, texts, "lllllr", _explain_marks(matrix))


def _format_aucs(train: str, test: str, cell: Cell) -> list[str]:
    mark = f" {OVERLAP_MARK}" if is_overlapping(train, test, cell) else ""
    return [with_interval(cell, f"{level}_auc") + mark for level in LEVELS]


def _explain_marks(matrix: Matrix) -> list[str]:
    has_overlap = any(is_overlapping(*entry) for by_train in matrix.values() for entry in cells(by_train))
    return [f"{OVERLAP_MARK} {OVERLAP_NOTE}"] if has_overlap else []
