"""Means over runs that differ only in a seed, and differences whose interval covers both seeds and test subjects.

Over the test subjects alone, the interval is the report's, for the mean over seeds. Each side's spread over seeds then
widens it, by as much as it widens Student's interval with Welch's degrees of freedom. Resampling the seeds too would
give far too narrow an interval from the three that people usually run.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import combinations
from math import hypot, sqrt
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from crossfake.evaluation.differences import Resampler, difference, mean, pair_cells
from crossfake.evaluation.matrix import (
    KINDS,
    LEVELS,
    Cell,
    cells,
    compute_means,
    is_overlapping,
    kinds_of,
    rounded,
    training_of,
)
from crossfake.evaluation.resampling import Estimate, compute_interval


@dataclass
class Run:
    """One model's results in one experiment."""

    name: str
    by_train: dict[str, dict[str, Cell]]
    scores: dict[tuple[str, str], pd.DataFrame]  # the deciding faces, by training and test set
    test_sets: dict[str, str]  # a hash of each


@dataclass
class Group:
    model: str
    settings: dict[str, Any]  # those in which it differs from the model's other groups
    runs: list[Run] = field(default_factory=list)


def seed_interval(cells: list[tuple[list[Estimate], list[Estimate]]]) -> tuple[float, float] | None:
    """Of the mean difference over `cells`, each with both sides' runs. One run adds nothing for its seed."""
    gap = _estimate_gap(cells)
    if not (interval := compute_interval(gap)):
        return None
    subject_part = (float(np.nanvar(gap.resampled)) * gap.subjects / (gap.subjects - 1), gap.subjects - 1)
    sides = (np.array([[run.value for run in cell[side]] for cell in cells]).mean(axis=0) for side in (0, 1))
    seed_parts = [(runs.var(ddof=1) / len(runs), len(runs) - 1) for runs in sides if len(runs) > 1]
    excess = sqrt(
        max(0, _compute_welch_error([subject_part, *seed_parts]) ** 2 - _compute_welch_error([subject_part]) ** 2)
    )
    low = gap.value - hypot(gap.value - interval[0], excess)
    high = gap.value + hypot(interval[1] - gap.value, excess)
    return max(low, -1), min(high, 1)


def _estimate_gap(cells: list[tuple[list[Estimate], list[Estimate]]]) -> Estimate:
    return mean([difference(mean(ours), mean(theirs)) for ours, theirs in cells])


def _compute_welch_error(parts: list[tuple[float, int]]) -> float:
    """Return half of the 95% interval for a sum of variances, each with its degrees of freedom."""
    if not (variance := sum(part for part, _ in parts)):
        return 0
    return float(stdtrit(variance**2 / sum(part**2 / freedom for part, freedom in parts), 0.975)) * sqrt(variance)


def describe_group(group: Group) -> dict[str, Any]:
    """The mean and standard deviation over its runs of each cell's AUCs, and of their means."""
    found: dict[str, Any] = {"model": group.model, "settings": group.settings, "runs": [run.name for run in group.runs]}
    found["training"] = training_of(group.runs[0].by_train)
    summaries = [compute_means(run.by_train) for run in group.runs]
    found["summary"] = {key: _spread([summary[key] for summary in summaries]) for key in next(iter(summaries))}
    found["cells"] = {}
    for train, test, _ in cells(group.runs[0].by_train):
        aucs = {f"{level}_auc": [run.by_train[train][test][f"{level}_auc"] for run in group.runs] for level in LEVELS}
        found["cells"].setdefault(train, {})[test] = {key: _spread(values) for key, values in aucs.items()} | {
            "overlapping": any(is_overlapping(train, test, run.by_train[train][test]) for run in group.runs)
        }
    entries = (entry for run in group.runs for entry in cells(run.by_train))
    found["overlapping_means"] = sorted(
        {kind for entry in entries if is_overlapping(*entry) for kind in kinds_of(*entry)}
    )
    return found | {"test_sets_differ": _differing(group.runs)}


def compare_groups(groups: dict[str, Group]) -> Iterator[dict[str, Any]]:
    """For each two groups with a cell in common. A test set that differs between their runs is `refused`."""
    matrix = {name: group.runs[0].by_train for name, group in groups.items()}
    runs = {name: {f"{name} {run.name}": run for run in group.runs} for name, group in groups.items()}
    every = (pair for named in runs.values() for pair in named.items())
    resampler = Resampler({(name, *key): table for name, run in every for key, table in run.scores.items()})
    for other, group in combinations(groups, 2):
        if not (pairs := list(pair_cells(matrix, group, other))):
            continue
        refused, split = _differing(groups[group].runs + groups[other].runs), len(runs[group])
        entry: dict[str, Any] = {"group": group, "other": other, "refused": refused, "by_cell": {}}
        for level in LEVELS:
            paired = []
            for pair in (pair for pair in pairs if pair.test not in refused):
                keys = [
                    (name, train, pair.test)
                    for side, train in ((group, pair.ours), (other, pair.theirs))
                    for name in runs[side]
                ]
                if estimates := resampler.paired(keys, level):
                    sides = estimates[:split], estimates[split:]
                    paired.append((pair, sides))
                    entry["by_cell"].setdefault(pair.row, {}).setdefault(pair.test, {}).update(_gap(level, [sides]))
            for kind in KINDS:
                if chosen := [sides for pair, sides in paired if kind in pair.kinds]:
                    entry.setdefault(kind, {"cells": len(chosen)}).update(_gap(level, chosen))
                    overlapping = (pair.overlaps for pair, _ in paired if kind in pair.kinds)
                    entry[kind]["overlapping"] = any(overlapping)
        yield entry


def _gap(level: str, cells: list[tuple[list[Estimate], list[Estimate]]]) -> dict[str, float | None]:
    values = (_estimate_gap(cells).value, *(seed_interval(cells) or (None, None)))
    return {
        f"{level}_difference{end}": rounded(value) for end, value in zip(("", "_low", "_high"), values, strict=True)
    }


def _spread(values: list[Any]) -> dict[str, float | None]:
    if None in values:
        return {"mean": None, "sd": None}
    return {
        "mean": rounded(float(np.mean(values))),
        "sd": rounded(float(np.std(values, ddof=1))) if values[1:] else None,
    }


def _differing(runs: list[Run]) -> list[str]:
    hashes = {pair for run in runs for pair in run.test_sets.items()}
    return sorted({test for test, one in hashes for same, other in hashes if test == same and one != other})
