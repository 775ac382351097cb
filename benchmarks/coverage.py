"""How often the 95% intervals hold the true value, by simulation: `python -m benchmarks.coverage [TRIALS]`."""

import sys
from itertools import product

import numpy as np
from scipy.special import ndtr, ndtri

from crossfake.evaluation.resampling import compute_interval, estimate_auc
from crossfake.evaluation.seeds import seed_interval

DESIGNS = ("independent", "paired", "clustered", "outliers")


def simulate_auc_coverage(subjects: int, auc: float, design: str, trials: int) -> float:
    """Each class has `subjects`, and scores are normal with variance 1.

    In the paired design a subject has a real and a fake, and in the clustered one four of each. In both, half of the
    variance is the subject's. With outliers, the classes lie far apart, but some fakes score below every real.
    """
    rng = np.random.default_rng(0)
    video_count = 2 * subjects * (4 if design == "clustered" else 1)
    labels = np.arange(video_count) % 2
    is_paired = design in ("paired", "clustered")
    codes = np.arange(video_count) // 2 % subjects if is_paired else np.arange(video_count)
    covered = 0
    for _ in range(trials):
        scores = (rng.normal(size=codes.max() + 1)[codes] + rng.normal(size=video_count)) / np.sqrt(2)
        if design == "outliers":
            scores += labels * np.where(rng.random(video_count) < auc, 100, -100)
        else:
            scores += labels * np.sqrt(2) * ndtri(auc)
        low, high = compute_interval(estimate_auc(labels, scores, codes, int(codes.max()) + 1)) or (0, 0)
        covered += low <= auc <= high
    return covered / trials


def simulate_difference_coverage(
    subjects: int, seeds: int, seed_spread: float, trials: int, shifts: tuple[float, float] = (1.6, 1.0)
) -> float:
    """A subject has a real and a fake video. Scores vary by video, by model and by run, with variance 1 in all.

    Each of two models scores fakes higher by one of `shifts`, on average over its seeds.
    """
    rng, labels, codes = np.random.default_rng(0), np.arange(2 * subjects) % 2, np.arange(2 * subjects) // 2
    aucs = ndtr(np.array(shifts) / np.sqrt(2 + seed_spread**2))
    covered = 0
    for _ in range(trials):
        of_video, sides = rng.normal(0, np.sqrt(0.5), len(labels)), []
        for shift in shifts:
            of_model = rng.normal(0, np.sqrt(0.3), len(labels))
            runs = labels * rng.normal(shift, seed_spread, (seeds, 1)) + of_video + of_model
            runs += rng.normal(0, np.sqrt(0.2), (seeds, len(labels)))
            sides.append([estimate_auc(labels, run, codes, subjects) for run in runs])
        low, high = seed_interval([(sides[0], sides[1])]) or (0, 0)
        covered += low <= aucs[0] - aucs[1] <= high
    return covered / trials


def main(trials: int = 400) -> None:
    aucs = (0.6, 0.8, 0.9, 0.95, 0.99)
    for design, subjects in product(DESIGNS, (5, 10, 30, 100)):
        shares = (f"{simulate_auc_coverage(subjects, auc, design, trials):.1%} at {auc}" for auc in aucs)
        print(f"AUC, {design}, {subjects} subjects: {', '.join(shares)}", flush=True)
    for subjects, shifts in product((5, 10, 60), ((1.6, 1.0), (4.0, 2.3))):
        share = simulate_difference_coverage(subjects, 1, 0, trials, shifts)
        print(f"Difference, {subjects} subjects, one run, shifts of {shifts}: {share:.1%}", flush=True)
    for subjects, seeds, spread in product((10, 60), (2, 3, 5), (0.05, 0.5)):
        share = simulate_difference_coverage(subjects, seeds, spread, trials)
        print(
            f"Difference, {subjects} subjects, {seeds} seeds, a spread over seeds of {spread}: {share:.1%}", flush=True
        )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
