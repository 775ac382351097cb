"""Read the rows of a CSV file, as spreadsheets save it and people type it."""

import csv
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from io import StringIO
from pathlib import Path

from crossfake.core.errors import UserError

DELIMITERS = ",;\t|"
FILE_WORDS = ("filepath", "file_path", "file path", "filename", "file_name", "file name", "file")
FORMULA = ("=", "+", "-", "@", "\t", "\r", "'")  # a spreadsheet would run a cell that starts so, or drop the last


@dataclass
class Sheet:
    """A kind of CSV file."""

    required: tuple[str, ...]
    optional: tuple[str, ...]
    synonyms: dict[str, tuple[str, ...]]  # each counts only in a file without the column itself

    def read_rows(self, path: Path) -> Iterator[tuple[str, dict[str, str]]]:
        """Each row's place, for messages, and its values by column. An optional column that is not there is empty."""
        text, known = path.read_text("utf-8-sig", "replace"), self.required + self.optional
        delimiter, first, header = self._find_header(path, text)
        if twice := [name for name in known if header.count(name) > 1]:
            raise UserError(f"{path} has two `{twice[0]}` columns. Remove one.")
        reader = csv.reader(StringIO("\n".join(text.split("\n")[first:])), delimiter=delimiter, skipinitialspace=True)
        try:
            for cells in ([cell.strip() for cell in row] for row in reader):
                where = f"{path}, line {first + reader.line_num}"
                row = dict.fromkeys(known, "") | dict(zip(header, cells, strict=False))
                read = "".join(row[name] for name in known)
                if any(cells[len(header) :]):
                    raise UserError(
                        f"{where} has more cells than the header. Put quotes around a cell with {delimiter!r} in it."
                    )
                if not is_text(read):
                    raise UserError(f"{where} is not UTF-8 text. Save the file as CSV UTF-8.")
                if "\n" in read or any(delimiter in cell.partition("\n")[2] for cell in cells):
                    raise UserError(f"{where} ends a cell that began on an earlier line. Close its quotes.")
                if read and not self._is_header(self._named(cells)):  # not a repeated header
                    yield where, row
        except csv.Error as error:
            raise UserError(f"{path}, line {first + reader.line_num}: {error}. Check its quotes.") from None

    def read_header(self, path: Path) -> list[str]:
        with path.open(encoding="utf-8-sig", errors="replace") as file, suppress(UserError):
            return self._find_header(path, file.read(100_000))[2]
        return []

    def _named(self, cells: list[str]) -> list[str]:
        header = [cell.strip().lower() for cell in cells]
        for name, others in self.synonyms.items():
            if found := next(filter(header.__contains__, (name, *others)), None):
                header[header.index(found)] = name
        return header

    def _is_header(self, names: list[str]) -> bool:
        return set(self.required) <= set(names)

    def _find_header(self, path: Path, text: str) -> tuple[str, int, list[str]]:
        """The delimiter, the header's line number, and its names."""
        for number, line in enumerate(text.split("\n", 100)[:100], start=1):
            for delimiter in DELIMITERS:
                cells = next(csv.reader([line[:10_000]], delimiter=delimiter, skipinitialspace=True), [])
                if self._is_header(header := self._named(cells)):
                    return delimiter, number, header
        names = " and ".join(
            filter(None, [", ".join(f"`{name}`" for name in self.required[:-1]), f"`{self.required[-1]}`"])
        )
        raise UserError(f"{path} has no header row with {names}, or is not UTF-8. Save it as CSV UTF-8 with one.")


def is_text(cell: str) -> bool:
    return "\ufffd" not in cell and "\0" not in cell


def as_text(cell: str) -> str:
    """What to write so that a spreadsheet shows `cell`, and does not run it."""
    return f"'{cell}" if cell.startswith(FORMULA) else cell


def unguard_text(cell: str) -> str:
    """Undo `as_text`."""
    return cell[1:] if cell.startswith("'") and cell[1:].startswith(FORMULA) else cell
