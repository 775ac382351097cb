"""The field's usual table: one training set, a row for each model, a column for each test set, the best in bold."""

from dataclasses import dataclass
from functools import cached_property
from itertools import compress
from pathlib import Path
from statistics import fmean

from crossfake.evaluation.matrix import (
    LEVELS,
    Cell,
    Matrix,
    SharedAucs,
    is_matched,
    is_overlapping,
    rounded,
    select_comparable_aucs,
    training_of,
)
from crossfake.report.formats import Bold, write_csv, write_latex, write_markdown
from crossfake.report.tables import OVERLAP_MARK, OVERLAP_NOTE, number

MEAN = "Cross mean"  # no dataset can have this name
COMPLETE = " (complete)"  # after the name of an official test set, for its column with the seen identities
MARKS = {
    "†": "Without the test videos whose footage or identities it was trained on. The best is judged on shared videos.",
    "‡": "The classes of its test or training set can be told apart without the face.",
    OVERLAP_MARK: f"{OVERLAP_NOTE} Such a cell is never the best.",
    "?": "Its training data is unknown, and may hold these very videos.",
}

RowKey = tuple[str, str]  # a model and its training set


@dataclass
class PaperTable:
    train: str
    level: str
    rows: dict[RowKey, dict[str, Cell]]  # and then by test set
    matrix: Matrix
    get_shared_aucs: SharedAucs

    @property
    def tests(self) -> list[str]:
        return list(next(iter(self.rows.values())))

    @cached_property
    def columns(self) -> dict[str, dict[RowKey, Cell]]:
        """A column for each test set, and a second one where some row left identities out of an official test set."""
        columns = {}
        for test in self.tests:
            columns[test] = column = {key: row[test] for key, row in self.rows.items()}
            if any("complete" in cell and cell["official_test"] for cell in column.values()):
                columns[test + COMPLETE] = {key: _select_complete(cell) for key, cell in column.items()}
        return columns

    @cached_property
    def cross_tests(self) -> list[str]:
        """The test sets that are matched for no row."""
        return [
            test
            for test in self.tests
            if not any(is_matched(key[1], test, row[test]) for key, row in self.rows.items())
        ]

    @cached_property
    def values(self) -> dict[RowKey, dict[str, float | None]]:
        """With the mean over `cross_tests`, if there are several."""
        values = {
            key: {name: cells[key][f"{self.level}_auc"] for name, cells in self.columns.items()} for key in self.rows
        }
        for row in values.values() if len(self.cross_tests) > 1 else ():
            aucs = [row[test] for test in self.cross_tests]
            row[MEAN] = None if None in aucs else rounded(fmean(aucs))
        return values

    def is_overlapping(self, key: RowKey, column: str) -> bool:
        return column != MEAN and is_overlapping(key[1], column, self.columns[column][key])

    def is_best(self, key: RowKey, column: str) -> bool:
        return key in self._best_rows[column]

    @cached_property
    def _best_rows(self) -> dict[str, list[RowKey]]:
        return {column: self._find_best_rows(column) for column in next(iter(self.values.values()))}

    def _find_best_rows(self, column: str) -> list[RowKey]:
        """Return those with the highest AUC, to three decimals, on the videos that the eligible rows share."""
        known = [key for key, row in self.values.items() if row[column] is not None]
        eligible = [key for key in known if not self.is_overlapping(key, column)]
        by_test = {
            test: select_comparable_aucs(
                self.matrix, [[(*key, test)] for key in eligible], self.level, self.get_shared_aucs
            )
            for test in (self.cross_tests if column == MEAN else [column.removesuffix(COMPLETE)])
        }
        if len(known) < 2 or not all(by_test.values()):
            return []
        means = {key: fmean(aucs[*key, test] for test, aucs in by_test.items()) for key in eligible}
        return [key for key, mean in means.items() if number(mean) == number(max(means.values()))]

    def is_partial(self, cell: Cell, column: str) -> bool:
        """Whether it left out some of the test set."""
        is_reduced = cell.get("dropped_videos") or cell.get("seen_identity_videos")
        return bool(is_reduced) or 0 < _videos(cell) < _videos(self.fullest(column))

    def marks(self, key: RowKey, column: str) -> str:
        if column == MEAN:
            return ""
        cell = self.columns[column][key]
        conditions = (
            self.is_partial(cell, column),
            cell.get("shortcut"),
            self.is_overlapping(key, column),
            cell.get("training") == "unknown",
        )
        return "".join(compress(MARKS, conditions))

    def fullest(self, column: str) -> Cell:
        return max(self.columns[column].values(), key=_videos)


def paper_tables(matrix: Matrix, level: str, get_shared_aucs: SharedAucs) -> list[PaperTable]:
    """One for each training set. A model that was not trained here is in them all."""
    here = [model for model, by_train in matrix.items() if training_of(by_train) == "here"]
    trains = dict.fromkeys(train for model in here for train in matrix[model]) or ["all-models"]
    every = [(model, train) for model, by_train in matrix.items() for train in by_train]
    return [
        PaperTable(
            train,
            level,
            {key: matrix[key[0]][key[1]] for key in every if key[1] == train or key[0] not in here},
            matrix,
            get_shared_aucs,
        )
        for train in trains
    ]


def write_paper_tables(matrix: Matrix, get_shared_aucs: SharedAucs, folder: Path) -> None:
    for table in (table for level in LEVELS for table in paper_tables(matrix, level, get_shared_aucs)):
        stem, values = folder / f"{table.train}-{table.level}", table.values
        columns = list(next(iter(values.values())))
        numbers: list[list[object]] = [["Model", "Trained on", *columns, "Overlapping on", "Best on"]]
        texts = [["Model", "Trained on", *columns]]
        for key, row in values.items():
            best = [name for name in columns if table.is_best(key, name)]
            overlapping = [name for name in columns if table.is_overlapping(key, name)]
            numbers.append([*key, *row.values(), "; ".join(overlapping), "; ".join(best)])
            cells = {name: number(row[name]) + table.marks(key, name) for name in columns}
            texts.append([*key, *(Bold(text) if name in best else text for name, text in cells.items())])
        write_csv(stem, numbers)
        notes = [f"{table.level.capitalize()} AUC. The best in each column is in bold."]
        notes += [f"{mark} {meaning}" for mark, meaning in MARKS.items() if mark in str(texts)]
        counts = [f"{cell['real_videos']} + {cell['fake_videos']}" for cell in map(table.fullest, table.columns)]
        texts.append(["Videos", "real + fake", *counts, *[""] * (MEAN in columns)])
        write_markdown(stem, texts, notes)
        write_latex(stem, texts, "ll" + "c" * len(columns), notes)


def _select_complete(cell: Cell) -> Cell:
    return cell | cell["complete"] | {"overlapping": True, "seen_identity_videos": 0} if "complete" in cell else cell


def _videos(cell: Cell) -> int:
    return int(cell["real_videos"] + cell["fake_videos"])
