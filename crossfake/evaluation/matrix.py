"""The matrix and its means. This imports no library, so that `crossfake matrix` starts at once."""

from collections.abc import Callable, Iterator
from itertools import product
from statistics import fmean
from typing import Any

Cell = dict[str, Any]
Matrix = dict[str, dict[str, dict[str, Cell]]]  # model, training dataset, test dataset
Key = tuple[str, str, str]  # the same three
SharedAucs = Callable[[list[list[Key]], str], dict[Key, float | None]]  # `compute_shared_aucs`, given its scores

KINDS = ("matched", "cross", "unrelated")
LEVELS = ("frame", "video")
DECIMALS = 4


def cells(by_train: dict[str, dict[str, Cell]]) -> Iterator[tuple[str, str, Cell]]:
    return ((train, test, cell) for train, row in by_train.items() for test, cell in row.items())


def kinds_of(train: str, test: str, cell: Cell) -> list[str]:
    """The means that a cell counts in. Two datasets can differ and yet share footage, as two methods' fakes do."""
    if is_matched(train, test, cell):
        return ["matched"]
    return ["cross"] if cell.get("related") or cell.get("training") == "unknown" else ["cross", "unrelated"]


def is_matched(train: str, test: str, cell: Cell) -> bool:
    return train == test or cell.get("matched", False)


def is_overlapping(train: str, test: str, cell: Cell) -> bool:
    """Return whether the cell tests identities or footage that its model saw. Earlier releases did not record that."""
    has_shared_footage = is_matched(train, test, cell) and cell.get("test_split") == "overlapping"
    return bool(cell.get("overlapping", cell.get("shared_people") or has_shared_footage))


def levels_of(cell: Cell) -> tuple[str, ...]:
    """Scores that were made elsewhere may be only for whole videos."""
    return LEVELS if cell.get("has_frames", True) else ("video",)


def training_of(by_train: dict[str, dict[str, Cell]]) -> str:
    """Where a model was trained: `here`, `elsewhere` on a dataset of the study, on `public` data, or `unknown`."""
    return next(cells(by_train))[2].get("training", "here")


def compute_means(by_train: dict[str, dict[str, Cell]]) -> dict[str, float | None]:
    """Return one model's mean AUCs over all its cells. They are not comparable with another model's."""
    return {
        mean_key(kind, level): _mean(list(_select_aucs(by_train, kind, level).values()))
        for level in LEVELS
        for kind in KINDS
    }


def summarise(matrix: Matrix, get_shared_aucs: SharedAucs) -> dict[str, dict[str, float | None]]:
    """Return each model's mean AUCs over the cells and the videos that the models have in common."""
    summary: dict[str, dict[str, float | None]] = {model: {} for model in matrix}
    for level, kind in product(LEVELS, KINDS):
        common = find_common_cells(matrix, kind, level)
        weighted: dict[str, list[tuple[float, int]]] = {model: [] for model in matrix}
        for test in next(iter(common.values()), {}):
            groups = {model: [(model, train, test) for train in common[model][test][0]] for model in common}
            aucs = select_comparable_aucs(matrix, list(groups.values()), level, get_shared_aucs)
            for model, keys in groups.items() if aucs else ():
                weighted[model].append((fmean(aucs[key] for key in keys), common[model][test][1]))
        for model, pairs in weighted.items():
            summary[model][mean_key(kind, level)] = rounded(fmean(*zip(*pairs, strict=True))) if pairs else None
    for model, by_train in matrix.items():
        if any(is_matched(*entry) and is_overlapping(*entry) for entry in cells(by_train)):
            summary[model]["matched_overlapping"] = True
    return summary


def select_comparable_aucs(
    matrix: Matrix, groups: list[list[Key]], level: str, get_shared_aucs: SharedAucs
) -> dict[Key, float]:
    """Return the AUCs by which `groups` of cells of one test set compare, or nothing if they share too few videos."""
    aucs: dict[Key, Any] = get_shared_aucs(groups, level) or {
        (model, train, test): matrix[model][train][test][f"{level}_auc"]
        for group in groups
        for model, train, test in group
    }
    return {} if None in aucs.values() else aucs


def find_common_cells(matrix: Matrix, kind: str, level: str) -> dict[str, dict[str, tuple[list[str], int]]]:
    """Return the training sets and the weight of each test set that counts in a mean, by model.

    The models are the most that have one test set in common, and the test sets are those that they all have. On each,
    the models that were trained here count the training sets that they share, or else all their own.
    """
    rows: dict[str, dict[str, list[str]]] = {}  # the training sets, by test set and model
    for model, by_train in matrix.items():
        for train, test in _select_aucs(by_train, kind, level):
            rows.setdefault(test, {}).setdefault(model, []).append(train)
    models = max(rows.values(), key=len, default={}).keys()
    if len(models) == 1 and len({model for by_model in rows.values() for model in by_model}) > 1:
        return {}
    common: dict[str, dict[str, tuple[list[str], int]]] = {model: {} for model in models}
    for test, by_model in rows.items():
        if by_model.keys() == models:
            trained_here = [set(trains) for model, trains in by_model.items() if training_of(matrix[model]) == "here"]
            shared = set.intersection(*trained_here) if trained_here else set()
            for model, trains in by_model.items():
                common[model][test] = [train for train in trains if train in shared] or trains, len(shared) or 1
    return common


def _select_aucs(by_train: dict[str, dict[str, Cell]], kind: str, level: str) -> dict[tuple[str, str], float]:
    return {
        (train, test): cell[f"{level}_auc"]
        for train, test, cell in cells(by_train)
        if kind in kinds_of(train, test, cell) and cell[f"{level}_auc"] is not None
    }


def mean_key(kind: str, level: str) -> str:
    return f"{kind}_auc" if level == "frame" else f"{kind}_video_auc"


def frame_aucs(matrix: Matrix) -> dict[str, dict[str, dict[str, float | None]]]:
    """One number per cell, which is as much as `dvc metrics diff` can show readably."""
    return {
        model: {train: {test: cell["frame_auc"] for test, cell in row.items()} for train, row in by_train.items()}
        for model, by_train in matrix.items()
    }


def _mean(values: list[float]) -> float | None:
    return rounded(fmean(values)) if values else None


def rounded(value: float | None) -> float | None:
    return None if value is None else round(value, DECIMALS) + 0.0  # never -0.0
