"""How much better one model is than another on the same videos, with a paired interval.

One resample of subjects serves every model and cell. A subject's name means the same person in every dataset
here: that keeps the interval honest where datasets share people, and costs nothing where names only coincide.
"""

from collections.abc import Iterator
from itertools import combinations, product
from math import hypot, sqrt
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from crossfake.evaluation.cell import by_video
from crossfake.evaluation.matrix import (
    KINDS,
    LEVELS,
    Key,
    Matrix,
    is_overlapping,
    kinds_of,
    levels_of,
    rounded,
    training_of,
)
from crossfake.evaluation.resampling import Estimate, compute_interval, estimate_auc


class Pair(NamedTuple):
    """A cell of each of two models, by its training set."""

    ours: str
    theirs: str
    test: str
    row: str  # the one of those training sets that names the pair
    kinds: set[str]
    overlaps: bool  # if either cell is overlapping


class Resampler:
    """Estimates AUCs from tables of deciding faces, all with the same resamples."""

    def __init__(self, scores: dict[Any, pd.DataFrame]) -> None:
        self.scores = scores
        self.videos = {key: frozenset(cell["video"].unique()) for key, cell in scores.items()}
        self.names = pd.Index(sorted({name for cell in scores.values() for name in cell["subject"].unique()}))
        self.known: dict[object, Estimate | None] = {}

    def paired(self, keys: list[Any], level: str) -> list[Estimate]:
        """Each cell's AUC on the videos that they all have. It is empty if one of them has no such AUC."""
        videos = frozenset.intersection(*(self.videos[key] for key in keys))
        for key in keys:
            if (key, level, videos) not in self.known:
                self.known[key, level, videos] = self._estimate(self.scores[key], level, videos)
        found = [estimate for key in keys if (estimate := self.known[key, level, videos])]
        return found if len(found) == len(keys) else []

    def _estimate(self, cell: pd.DataFrame, level: str, videos: frozenset[str]) -> Estimate | None:
        rows = cell[cell["video"].isin(videos)]
        if rows["label"].nunique() < 2 or level not in levels_of(cell.attrs.get("cell", {})):
            return None
        rows = by_video(rows) if level == "video" else rows
        codes = self.names.get_indexer(rows["subject"])
        return estimate_auc(rows["label"].to_numpy(), rows["score"].to_numpy(), codes, len(self.names))


def difference(ours: Estimate, theirs: Estimate) -> Estimate:
    """The excess errors cancel as far as the resampled ones are correlated."""
    is_valid = np.isfinite(ours.resampled + theirs.resampled)
    pair = np.stack([ours.resampled[is_valid], theirs.resampled[is_valid]])
    varies = is_valid.any() and np.ptp(pair, axis=1).min() > 1e-12
    scale = sqrt(1 - max(0, np.corrcoef(pair)[0, 1])) if varies else 1
    return Estimate(
        ours.value - theirs.value,
        ours.resampled - theirs.resampled,
        min(ours.subjects, theirs.subjects),
        excess_below=scale * hypot(ours.excess_below, theirs.excess_above),
        excess_above=scale * hypot(ours.excess_above, theirs.excess_below),
    )


def mean(estimates: list[Estimate]) -> Estimate:
    """The excess errors are taken to be fully correlated, since cells and seeds share their subjects."""
    values, resampled, subjects, *excesses = zip(*estimates, strict=True)
    return Estimate(float(np.mean(values)), np.mean(resampled, axis=0), min(subjects), *np.mean(excesses, axis=1))


def with_ends(name: str, estimate: Estimate | None) -> dict[str, float | None]:
    low, high = (estimate and compute_interval(estimate)) or (None, None)
    return {
        name: rounded(estimate.value if estimate else None),
        f"{name}_low": rounded(low),
        f"{name}_high": rounded(high),
    }


def pair_cells(matrix: Matrix, model: str, other: str) -> Iterator[Pair]:
    """Cells with the same training set. If there are none, a model that was not trained here pairs with every row."""
    ours, theirs = matrix[model], matrix[other]
    trainings = training_of(ours), training_of(theirs)
    rows = [(train, train) for train in theirs if train in ours]
    for trains in rows if rows or {*trainings} == {"here"} else product(ours, theirs):
        # A row that is none of the study's datasets says nothing of how its cell relates to the test set.
        telling = [at for at in (1, 0) if trainings[at] in ("here", "elsewhere")] or [1, 0]
        row = trains[0 if trainings[0] == "here" else telling[0]]
        for test in (test for test in theirs[trains[1]] if test in ours[trains[0]]):
            kinds = ({*kinds_of(trains[at], test, (ours, theirs)[at][trains[at]][test])} for at in telling)
            overlaps = any(
                is_overlapping(train, test, side[train][test])
                for train, side in zip(trains, (ours, theirs), strict=True)
            )
            yield Pair(*trains, test, row, set.intersection(*kinds), overlaps)


def compare_models(scores: dict[Key, pd.DataFrame], matrix: Matrix) -> dict[str, Any]:
    """`{model: {other: ...}}`, where each difference is the model's AUC less the other's, on the cells both have."""
    resampler, differences = Resampler(scores), dict[str, Any]()

    def figures(chosen: list[dict[str, Estimate]]) -> dict[str, float | None]:
        found: dict[str, float | None] = {}
        for level in LEVELS if chosen else ():
            has_level = all(level in gaps for gaps in chosen)
            found |= with_ends(f"{level}_difference", mean([gaps[level] for gaps in chosen]) if has_level else None)
        return found

    for other, model in combinations(matrix, 2):
        paired = []
        for pair in pair_cells(matrix, model, other):
            keys = [(model, pair.ours, pair.test), (other, pair.theirs, pair.test)]
            if gaps := {level: difference(*both) for level in LEVELS if (both := resampler.paired(keys, level))}:
                paired.append((pair, gaps))
        entry = differences.setdefault(model, {})[other] = dict[str, Any](by_cell={})
        for kind in KINDS:
            chosen = [gaps for pair, gaps in paired if kind in pair.kinds]
            entry[kind] = {"cells": len(chosen), **figures(chosen)}
        for pair, gaps in paired:
            entry["by_cell"].setdefault(pair.row, {})[pair.test] = figures([gaps])
    return differences
