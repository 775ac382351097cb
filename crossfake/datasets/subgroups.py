"""Turn a manifest's further columns, such as an age or a skin tone, into subgroups of its clips."""

import re
from bisect import bisect_right
from statistics import quantiles

from crossfake.datasets.clips import Columns
from crossfake.datasets.sheet import is_text
from crossfake.datasets.words import BLANKS, plain

MOST = 20  # different values. A column of words with more is one of names or notes
MOST_NUMBERS = 10  # as on the Monk scale of skin tones. With more, a column of numbers is cut at its quartiles


def find_subgroups(columns: Columns) -> Columns:
    """A clip whose cell is blank is in no subgroup of that column."""
    return {name: _subgroups(dict(sorted(columns[name].items()))) for name in sorted(columns) if is_text(name)}


def _subgroups(cells: dict[str, str]) -> dict[str, str]:
    # "none" can be a value here, as of a column of glasses.
    cells = {video: " ".join(cell.split()) for video, cell in cells.items() if plain(cell) not in {*BLANKS} - {"none"}}
    if cells and all(re.fullmatch(r"[-+]?\d*[.,]?\d+", cell) for cell in cells.values()):
        return _of_numbers({video: float(cell.replace(",", ".")) for video, cell in cells.items()})
    spellings = {plain(cell): cell for cell in reversed(cells.values())}
    usable = 2 <= len(spellings) <= MOST and all(map(is_text, spellings))
    return {video: spellings[plain(cell)] for video, cell in cells.items()} if usable else {}


def _of_numbers(numbers: dict[str, float]) -> dict[str, str]:
    if (count := len(set(numbers.values()))) <= MOST_NUMBERS:
        return {video: f"{number:.12g}" for video, number in numbers.items()} if count > 1 else {}
    cuts, parts = quantiles(numbers.values(), n=4), dict[int, list[float]]()
    for number in numbers.values():
        parts.setdefault(bisect_right(cuts, number), []).append(number)
    names = {at: f"{min(part):g} to {max(part):g}" for at, part in parts.items()}
    return {video: names[bisect_right(cuts, number)] for video, number in numbers.items()}
