"""A cell's figures for each subgroup of its test videos, such as each age group."""

import re
from collections.abc import Callable

import pandas as pd

from crossfake.datasets.clips import FAKE, REAL, Columns
from crossfake.evaluation.cell import by_video, deciding_faces, figures
from crossfake.evaluation.matrix import Cell, levels_of, rounded
from crossfake.evaluation.resampling import eer_interval, rate_interval
from crossfake.evaluation.verdicts import Thresholds, judge_videos


def evaluate_subgroups(
    scores: pd.DataFrame, columns: Columns, limits: Callable[[int], Thresholds]
) -> dict[str, dict[str, Cell]]:
    """By column, and then by value. A class that a column says nothing of is in each of its subgroups."""
    found: dict[str, dict[str, Cell]] = {}
    scores = scores[["video", "track", "label", "subject", "score"]]
    for column, by_clip in columns.items():
        values = scores["video"].map(by_clip)
        unsaid = ~scores["label"].isin(set(scores.loc[values.notna(), "label"]))
        for value in sorted(values.dropna().unique(), key=_in_order):
            rows = scores[(values == value) | unsaid]
            deciding = deciding_faces(rows)
            cell = figures(deciding, levels_of(scores.attrs["cell"])) | _eer_ends(by_video(deciding))
            found.setdefault(column, {})[value] = cell | error_rates(rows, limits)
    return found


def error_rates(scores: pd.DataFrame, limits: Callable[[int], Thresholds]) -> Cell:
    """Of videos, at the model's own threshold: `fpr` of the reals are called fake, and `fnr` of the fakes are not."""
    videos, rates = judge_videos(scores, limits), Cell()
    subjects = videos["video"].map(scores.groupby("video")["subject"].first())
    for name, label in (("fpr", REAL), ("fnr", FAKE)):
        found: tuple[float | None, ...] = (None, None, None)
        if (chosen := videos["label"] == label).any() and limits(1).fake_above is not None:
            wrong = ((videos.loc[chosen, "verdict"] == "fake") != (label == FAKE)).to_numpy()
            found = float(wrong.mean()), *rate_interval(wrong, subjects[chosen].to_numpy())
        rates |= dict(zip((f"video_{name}{end}" for end in ("", "_low", "_high")), map(rounded, found), strict=True))
    return rates


def _eer_ends(videos: pd.DataFrame) -> Cell:
    low, high = eer_interval(*(videos[name].to_numpy() for name in ("label", "score", "subject"))) or (None, None)
    return {"video_eer_low": rounded(low), "video_eer_high": rounded(high)}


def _in_order(value: str) -> tuple[float, str]:
    number = re.match(r"-?\d+(\.\d+)?", value)
    return float(number[0]) if number else float("inf"), value
