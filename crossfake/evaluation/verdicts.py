"""Turn a score into a verdict, from the scores of videos whose class is known.

- `fake` needs a score that the known reals rarely reach.
- `real` needs one that the known fakes rarely fall to, and those must be the user's own. A model's own fakes are of
  one kind, and say nothing of how often it misses any other. Every other score is `unsure`.
- Each bound allows for how few the identities are, since one person's videos score alike. It then moves outwards by a
  margin, since other footage shifts all scores.
- A model that cannot tell its known classes apart says only `unsure`.
"""

from collections.abc import Callable, Sequence
from functools import cache, partial
from math import ceil, sqrt
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import numpy as np
from scipy.special import stdtrit

from crossfake.training.known import Known

if TYPE_CHECKING:
    import pandas as pd

MISSES = 0.05  # the share of known fakes that may be called real
SIGNIFICANT = 1.645  # the z of a one-sided test at 5%
FEWEST = 3  # videos of each class. With fewer, that test is passed by chance too often

Verdict = Literal["real", "unsure", "fake"]
VERDICTS: tuple[Verdict, ...] = ("real", "unsure", "fake")


class Thresholds(NamedTuple):
    real_below: float | None = None
    fake_above: float | None = None

    def verdict(self, score: float, brief_scores: Sequence[float] = ()) -> Verdict:
        """`brief_scores` are those of the tracks that do not decide. One that scores as a fake rules out `real`."""
        if self.fake_above is None:
            return "unsure"
        if score > self.fake_above:
            return "fake"
        is_low = self.real_below is not None and score < self.real_below
        return "real" if is_low and max(brief_scores, default=score) <= self.fake_above else "unsure"


def thresholds(known: Known, tracks: int = 1) -> Thresholds:
    """A file is judged by the most suspect of its `tracks`, so each of them gets a part of the false alarms."""
    if known.real_identity_count < 2 or (known.fake_scores and not tells_apart(known)):
        return Thresholds()
    real_bound = upper_bound(known.real_scores, known.false_alarms / tracks, known.real_margin, known.real_identities)
    if known.fake_identity_count < 2:
        return Thresholds(None, real_bound)
    negated = [-score for score in known.fake_scores]
    fake_bound = -upper_bound(negated, MISSES, known.fake_margin, known.fake_identities)
    return Thresholds(min(real_bound, fake_bound) if known.has_user_fakes else None, max(real_bound, fake_bound))


def tells_apart(known: Known) -> bool:
    """Whether the fakes score significantly higher than the reals, by the Mann-Whitney test."""
    reals, fakes = np.sort(known.real_scores), known.fake_scores
    wins = (reals.searchsorted(fakes, "left") + reals.searchsorted(fakes, "right")).sum() / 2
    pairs = len(reals) * len(fakes)
    return min(len(reals), len(fakes)) >= FEWEST and bool(
        wins - pairs / 2 > SIGNIFICANT * sqrt(pairs * (len(reals) + len(fakes) + 1) / 12)
    )


def upper_bound(scores: Sequence[float], rate: float, margin: float = 0, identities: Sequence[int] = ()) -> float:
    """Without the margin, a video of a new identity exceeds this with a probability of about `rate`.

    `identities` number the two or more identities behind `scores`. By default each score has its own.
    """
    values = np.array(scores, float)
    _, codes, sizes = np.unique(identities or range(len(values)), return_inverse=True, return_counts=True)
    count = len(sizes)
    if count >= count_identities_needed(rate):
        # A conformal quantile in which each identity has the same weight. It holds whatever the distribution.
        order = np.argsort(values)
        cumulative_weights = np.cumsum(1 / sizes[codes[order]])
        bound = values[order][cumulative_weights.searchsorted((count + 1) * (1 - rate) - 1e-9)]
    else:
        # The prediction bound of a normal distribution, from the variances between and within identities.
        means = np.bincount(codes, values) / sizes
        squared_error = stdtrit(count - 1, 1 - rate) ** 2 * means.var(ddof=1) * (1 + 1 / count)
        if freedom := len(values) - count:
            within = np.square(values - means[codes]).sum() / freedom
            squared_error += stdtrit(freedom, 1 - rate) ** 2 * within * (1 - np.mean(1 / sizes))
        bound = max(values.max(), means.mean() + sqrt(squared_error))
    return float(bound + margin * values.std(ddof=1))


def count_identities_needed(rate: float) -> int:
    """With fewer, a bound is an extrapolation."""
    return ceil(1 / rate - 1 - 1e-9)


def is_rough(known: Known, tracks: int = 1) -> bool:
    few_fakes = known.has_user_fakes and known.fake_identity_count < count_identities_needed(MISSES)
    few_reals = known.real_identity_count < count_identities_needed(known.false_alarms / tracks)
    return not known.held_out or few_fakes or few_reals


def describe_thresholds(known: Known) -> str:
    """One line with the error rates, and what they were measured on."""
    limits, aim = thresholds(known), f"It aims to call at most {100 * known.false_alarms:g}% of real videos fake"
    if known.real_identity_count < 2:
        return "It is unsure of every file, since the real videos that it knows show only one identity."
    if limits.fake_above is None:
        return f"It is unsure of every file, since it was not shown to tell the classes apart on {known.measured_on}."
    text = aim if limits.real_below is None else f"{aim} and {MISSES:.0%} of fakes real"
    text += f", as measured on {known.measured_on}."
    if known.real_identity_count < len(known.real_scores):
        text += f" The real videos show {known.real_identity_count} identities."
    if not known.held_out:
        return f"{text} A split of frames put those videos in every set, so the thresholds are rough."
    if is_rough(known):
        return f"{text} Those are too few for that, so the thresholds are rough."
    return text


def describe_coverage(known: Known) -> str:
    """One line on which fakes the model was checked against, and so on what a low score means."""
    if thresholds(known).real_below is not None:
        return '"No sign of manipulation" covers only the kinds of fake that it was calibrated on.'
    return (
        f"It was checked only on {known.measured_on}. Other kinds of fake, such as generated faces and talking heads, "
        "can score as low as real videos, so a low score is unsure until `crossfake calibrate --fake` has measured "
        "how many of yours it misses."
    )


def thresholds_of(about: dict[str, Any]) -> Callable[[int], Thresholds]:
    """A model's thresholds, by a video's number of tracks. A model from elsewhere has the one that its user gave."""
    if (given := about["settings"].get("threshold")) is not None and "threshold" not in about:
        return lambda tracks: Thresholds(None, given)
    return cache(partial(thresholds, Known.read(about) or Known([])))


def judge_videos(scores: pd.DataFrame, limits: Callable[[int], Thresholds]) -> pd.DataFrame:
    """A row per video of a cell, with its `label` and the `verdict` that `predict` would give it."""
    tracks = scores.groupby(["video", "label", "track"])["score"].mean()
    videos = tracks.groupby(["video", "label"]).agg(["max", "size"])
    verdicts = [limits(count).verdict(score) for score, count in videos.itertuples(index=False)]
    return videos.index.to_frame(index=False).assign(verdict=verdicts)
