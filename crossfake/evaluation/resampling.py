"""95% intervals that resample subjects, since the frames and clips of one subject are not independent.

A resample can only repeat the errors that were observed, so near an AUC of 1 it gives too narrow an interval, and for a
perfect sample none at all. Each interval therefore also reaches as far as Wilson's score interval does.
"""

from collections.abc import Iterator
from functools import lru_cache
from itertools import chain
from math import hypot, sqrt
from typing import NamedTuple

import numpy as np
from scipy.sparse import coo_array
from scipy.special import betaincinv, ndtr, ndtri, stdtrit

RESAMPLES = 2000
MIN_SUBJECTS = 5  # in each class; with fewer, resampling says too little to report
BINS = 4096  # more distinct scores than this are resampled in bins of equal size, which moves an AUC by under 0.0002
CHUNK = 50
PRIOR_ERRORS = 1  # the weight of the largest possible variance against the resampled one, in misranked subjects


class Estimate(NamedTuple):
    value: float
    resampled: np.ndarray
    subjects: int  # of the class that has fewer
    # The error that resampling cannot see, below and above the value. It adds in quadrature to the resampled error.
    excess_below: float = 0
    excess_above: float = 0


def auc_interval(labels: np.ndarray, scores: np.ndarray, subjects: np.ndarray) -> tuple[float, float] | None:
    names, codes = np.unique(subjects, return_inverse=True)
    return compute_interval(estimate_auc(labels, scores, codes, len(names)))


def estimate_auc(labels: np.ndarray, scores: np.ndarray, codes: np.ndarray, subject_count: int) -> Estimate:
    """`codes` number the subjects, from 0 to below `subject_count`."""
    resampled = resampled_aucs(labels, scores, codes, subject_count)
    return _estimate_proportion(plain_auc(labels, scores), resampled, fewest_subjects(labels, codes))


def resampled_aucs(labels: np.ndarray, scores: np.ndarray, codes: np.ndarray, subjects: int) -> np.ndarray:
    """The AUC of each resample, or NaN where it lacks a class."""
    return np.concatenate([_auc(reals, fakes) for reals, fakes in _resamples(labels, scores, codes, subjects)])


def plain_auc(labels: np.ndarray, scores: np.ndarray) -> float:
    return float(_auc(*_counts(labels, scores)))


def eer_interval(labels: np.ndarray, scores: np.ndarray, subjects: np.ndarray) -> tuple[float, float] | None:
    names, codes = np.unique(subjects, return_inverse=True)
    rates = []
    for counts in chain([_counts(labels, scores)[..., None]], _resamples(labels, scores, codes, len(names))):
        with np.errstate(invalid="ignore"):
            false_alarms, hits = (np.pad(part[::-1].cumsum(0), [(1, 0), (0, 0)]) / part.sum(0) for part in counts)
        rates += [
            equal_error_rate(*curve) for curve in zip(false_alarms.T, hits.T, strict=True) if np.isfinite(curve).all()
        ]
    if not rates:
        return None
    return compute_interval(_estimate_proportion(rates[0], np.array(rates[1:]), fewest_subjects(labels, codes)))


def equal_error_rate(false_alarms: np.ndarray, hits: np.ndarray) -> float:
    return float(np.interp(1, false_alarms + hits, false_alarms))  # where the curve meets hits = 1 - alarms


def fewest_subjects(labels: np.ndarray, codes: np.ndarray) -> int:
    return min(len(np.unique(codes[labels == label])) for label in (0, 1))


def compute_interval(estimate: Estimate) -> tuple[float, float] | None:
    """Return the 95% interval of a proportion, or of a difference between proportions."""
    if estimate.subjects < MIN_SUBJECTS:
        return None
    below, above = _compute_percentile_errors(estimate)
    low = estimate.value - hypot(below, estimate.excess_below)
    high = estimate.value + hypot(above, estimate.excess_above)
    return max(low, -1), min(high, 1)


def _compute_percentile_errors(estimate: Estimate) -> tuple[float, float]:
    """Return how far the expanded percentile interval reaches below and above the value.

    It widens the plain percentile interval as Student's t widens the normal. It also holds the value: a subject that is
    drawn twice has its own reals and fakes compared four times, so where each fake scores just like its original,
    nearly every resample can fall to one side.
    """
    count = estimate.subjects
    tail = ndtr(sqrt(count / (count - 1)) * stdtrit(count - 1, 0.025))
    low, high = np.nanquantile(estimate.resampled, [tail, 1 - tail])
    return max(0, estimate.value - float(low)), max(0, float(high) - estimate.value)


def _estimate_proportion(value: float, resampled: np.ndarray, subjects: int) -> Estimate:
    """Add the excess error by which Wilson's interval exceeds the percentile interval.

    The variance of a proportion p is at most p (1 - p) / subjects. Its dispersion, the share of that bound which it
    has, is known only as well as errors were observed, so it is shrunk towards 1.
    """
    estimate = Estimate(value, resampled, subjects)
    if subjects < MIN_SUBJECTS:
        return estimate
    error_count = subjects * min(value, 1 - value)
    observed = subjects * float(np.nanvar(resampled)) / (value * (1 - value)) if error_count else 0
    dispersion = (error_count * observed + PRIOR_ERRORS) / (error_count + PRIOR_ERRORS)
    weight = float(ndtri(0.975)) ** 2 * dispersion / subjects
    centre = (value + weight / 2) / (1 + weight)
    half_width = sqrt(weight * value * (1 - value) + weight**2 / 4) / (1 + weight)
    below, above = _compute_percentile_errors(estimate)
    return estimate._replace(
        excess_below=sqrt(max(0, (value - centre + half_width) ** 2 - below**2)),
        excess_above=sqrt(max(0, (centre + half_width - value) ** 2 - above**2)),
    )


def share_interval(count: float, total: float) -> tuple[float, float]:
    """The exact 95% interval of Clopper and Pearson."""
    low = betaincinv(count, total - count + 1, 0.025) if count else 0
    return float(low), float(betaincinv(count + 1, total - count, 0.975) if count < total else 1)


def rate_interval(wrong: np.ndarray, subjects: np.ndarray) -> tuple[float, float]:
    """That interval, for as many independent videos as these are worth. Resampling would give a rate of 0 no width."""
    codes, rate = np.unique(subjects, return_inverse=True)[1], float(wrong.mean())
    count = worth = int(codes.max()) + 1
    if count > 1 and (variance := np.square(np.bincount(codes, wrong - rate) / len(wrong)).sum() * count / (count - 1)):
        worth = np.clip(rate * (1 - rate) / variance, count, len(wrong))
    return share_interval(rate * worth, worth)


def _counts(labels: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """Of each class at each score, the lowest first."""
    ranks = np.unique(scores, return_inverse=True)[1]
    return np.stack([np.bincount(ranks, labels == label) for label in (0, 1)])


def _auc(reals: np.ndarray, fakes: np.ndarray) -> np.ndarray:
    """From the weight of each class at each score."""
    with np.errstate(invalid="ignore"):
        return (fakes * (reals.cumsum(axis=0) - reals / 2)).sum(axis=0) / (reals.sum(axis=0) * fakes.sum(axis=0))


def _resamples(labels: np.ndarray, scores: np.ndarray, codes: np.ndarray, subjects: int) -> Iterator[np.ndarray]:
    """Chunks of (class, score, resample) weights. A resample weights each face by how often its subject is drawn.

    The draws depend only on the number of `subjects`, so the resamples of two models are paired.
    """
    bins = _bins(labels, scores)
    size = bins.max() + 1
    faces = coo_array((np.ones(len(bins)), (labels * size + bins, codes)), (2 * size, subjects)).tocsr()
    for draws in _draws(subjects, RESAMPLES):
        yield (faces @ draws.astype(float)).reshape(2, size, -1)


def _bins(labels: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """Of each score, the lowest first. Neighbours of one class share a bin, since their order moves no ROC curve."""
    distinct, ranks, counts = np.unique(scores, return_inverse=True, return_counts=True)
    if len(distinct) > BINS:
        ranks = np.unique((np.cumsum(counts) - counts) * BINS // len(scores), return_inverse=True)[1][ranks]
    has_real, has_fake = (np.bincount(ranks, labels == label) > 0 for label in (0, 1))
    starts = (has_real[:-1] & has_fake[1:]) | (has_fake[:-1] & has_real[1:])
    return np.asarray(np.r_[0, starts.cumsum()][ranks])


@lru_cache(maxsize=2)
def _draws(subjects: int, resamples: int) -> list[np.ndarray]:
    """How often each subject is drawn, in chunks of (subjects, CHUNK)."""
    rng = np.random.default_rng(0)

    def draw() -> np.ndarray:
        return np.bincount(rng.integers(subjects, size=subjects), minlength=subjects).astype(np.uint8)

    return [np.stack([draw() for _ in range(CHUNK)], axis=1) for _ in range(resamples // CHUNK)]
