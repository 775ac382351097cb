"""Write a table as Markdown, as LaTeX that needs no package, or as CSV. Whatever a cell holds stays text."""

import csv
import re
from collections.abc import Callable, Sequence
from io import StringIO
from pathlib import Path

from crossfake.core.files import write_whole
from crossfake.datasets.sheet import as_text

Row = Sequence[str]

LATEX = {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "†": r"\dag{}"}
LATEX |= {"‡": r"\ddag{}", "§": r"\S{}"}
LATEX |= {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"} | {sign: f"\\{sign}" for sign in "&%$#_{}"}


class Bold(str):
    pass


def write_csv(stem: Path, rows: Sequence[Sequence[object]]) -> None:
    cells = ([as_text(cell) if isinstance(cell, str) else cell for cell in row] for row in rows)
    csv.writer(text := StringIO(), lineterminator="\n").writerows(cells)
    write_whole(stem.with_suffix(".csv"), text.getvalue())


def write_markdown(stem: Path, rows: Sequence[Row], notes: Sequence[str] = ()) -> None:
    def escape(text: str) -> str:
        return re.sub(r"([\\`*_|<>&$~]|\](?=\())", r"\\\1", text)

    heading, *body = _styled(rows, escape, "**{}**")
    lines = [f"| {' | '.join(row)} |" for row in (heading, ["---"] * len(heading), *body)]
    write_whole(stem.with_suffix(".md"), "\n\n".join(["\n".join(lines), *map(escape, notes)]) + "\n")


def write_latex(stem: Path, rows: Sequence[Row], columns: str, notes: Sequence[str] = ()) -> None:
    def escape(text: str) -> str:
        return text.translate(str.maketrans(LATEX))

    heading, *body = (" & ".join(row) + r" \\" for row in _styled(rows, escape, r"\textbf{{{}}}"))
    below = [rf"\multicolumn{{{len(columns)}}}{{l}}{{\footnotesize {escape(note)}}} \\" for note in notes]
    lines = [
        rf"\begin{{tabular}}{{{columns}}}",
        r"\hline",
        heading,
        r"\hline",
        *body,
        r"\hline",
        *below,
        r"\end{tabular}",
    ]
    write_whole(stem.with_suffix(".tex"), "\n".join(lines) + "\n")


def _styled(rows: Sequence[Row], escape: Callable[[str], str], bold: str) -> list[list[str]]:
    return [[bold.format(escape(cell)) if isinstance(cell, Bold) else escape(cell) for cell in row] for row in rows]
