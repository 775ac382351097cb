from collections import Counter
from functools import partial

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import mannwhitneyu, norm

from crossfake.evaluation.verdicts import (
    describe_coverage,
    describe_thresholds,
    judge_videos,
    tells_apart,
    thresholds,
    upper_bound,
)
from crossfake.training.known import Known

EXACT = {"real_margin": 0, "fake_margin": 0, "has_user_fakes": True}


def shares(videos, gap, test_mean, tracks=1):
    """Of the verdicts on new files, over many validation sets."""
    rng, counts = np.random.default_rng(0), Counter()
    for _ in range(400):
        limits = thresholds(
            Known(list(rng.normal(size=videos)), list(rng.normal(gap, size=videos)), has_user_fakes=True), tracks
        )
        counts.update(map(limits.verdict, rng.normal(test_mean, size=(40, tracks)).max(axis=1)))
    return {verdict: counts[verdict] / counts.total() for verdict in ("real", "unsure", "fake")}


@pytest.mark.parametrize("tracks", [1, 3])
@pytest.mark.parametrize("videos", [4, 19, 200])
def test_a_bound_is_passed_by_about_its_share_of_new_files(videos, tracks):
    rng = np.random.default_rng(0)
    limits = np.array([thresholds(Known(list(rng.normal(size=videos)), **EXACT), tracks)[1] for _ in range(500)])
    assert 0.025 < (rng.normal(size=(100, 500, tracks)).max(axis=2) > limits).mean() < 0.06


@pytest.mark.parametrize("videos", [4, 40])
def test_each_kind_of_wrong_verdict_stays_rare_when_the_footage_shifts_by_the_margin(videos):
    assert shares(videos, gap=2, test_mean=0.5)["fake"] < 0.06
    assert shares(videos, gap=2, test_mean=1.5)["real"] < 0.06


def test_classes_that_are_far_apart_get_the_right_verdict():
    assert shares(40, gap=5, test_mean=0)["real"] > 0.9 < shares(40, gap=5, test_mean=5)["fake"]


@pytest.mark.parametrize("shift", [-5, 0, 5])
@pytest.mark.parametrize("videos", [2, 4, 100])
def test_a_model_that_cannot_tell_its_classes_apart_is_unsure_on_any_footage(videos, shift):
    assert shares(videos, gap=0, test_mean=shift)["unsure"] > 0.9


def test_the_thresholds_worked_out_by_hand():
    assert upper_bound(range(99), 0.05) == 94  # of 100 videos that include the new one, five are above it
    assert upper_bound([0, 1], 0.05, 2) == pytest.approx(0.5 + (6.3138 * 1.5**0.5 + 2) * 0.5**0.5, abs=1e-3)
    assert thresholds(Known(list(range(99)), list(range(50, 149)), **EXACT)) == (54, 94)
    apart = thresholds(Known(list(range(99)), list(range(200, 299)), **EXACT))
    assert [apart.verdict(score) for score in (93, 150, 205)] == ["real", "unsure", "fake"]  # 150 is like neither


def test_a_model_that_knows_only_reals_calls_nothing_real():
    known = Known.read({"threshold": {"value": 3.0, "false_alarms": 0.05, "real_scores": [0.0, 1.0, 2.0]}})
    assert [thresholds(known).verdict(score) for score in (-1e9, 1, 1e9)] == ["unsure", "unsure", "fake"]
    assert "of fakes real" not in describe_thresholds(known)
    assert "rough" in describe_thresholds(Known(list(range(30)), [40.0, 41.0, 42.0], has_user_fakes=True))
    assert thresholds(Known([1.0])) == (None, None)


@given(seed=st.integers(0, 10_000), reals=st.integers(2, 30), fakes=st.integers(1, 30))
def test_telling_apart_is_scipys_mann_whitney_test(seed, reals, fakes):
    rng = np.random.default_rng(seed)
    known = Known(list(rng.normal(size=reals)), list(rng.normal(0.6, size=fakes)))
    test = mannwhitneyu(known.fake_scores, known.real_scores, False, "greater", method="asymptotic")
    assert tells_apart(known) == (test.pvalue < 0.05 and min(reals, fakes) > 2)


def test_a_video_is_judged_by_its_most_suspect_track_with_an_allowance_for_their_number():
    rows = [("one", 0, 0, 90), ("one", 0, 0, 100), ("two", 1, 0, 0), ("two", 1, 1, 95), ("low", 1, 0, 53)]
    scores = pd.DataFrame(rows, columns=["video", "label", "track", "score"])
    judged = judge_videos(scores, partial(thresholds, Known(list(range(99)), list(range(50, 149)), **EXACT)))
    assert dict(zip(judged["video"], judged["verdict"], strict=True)) == {"one": "fake", "two": "unsure", "low": "real"}


@pytest.mark.parametrize("correlation", [0, 0.5, 0.9])
@pytest.mark.parametrize(("identity_count", "clip_count"), [(2, 10), (5, 8), (19, 4), (60, 3)])
def test_the_false_positive_rate_holds_on_identities_that_were_left_out(identity_count, clip_count, correlation):
    rng, rates = np.random.default_rng(0), []
    identities = np.arange(identity_count).repeat(rng.integers(1, 2 * clip_count, identity_count))
    for _ in range(1500):
        scores = correlation**0.5 * rng.normal(size=identity_count)[identities]
        scores += (1 - correlation) ** 0.5 * rng.normal(size=len(identities))
        known = Known(scores.tolist(), real_identities=identities.tolist(), **EXACT)
        rates.append(norm.sf(thresholds(known).fake_above))
    assert 0.005 < np.mean(rates) < 0.055


def test_only_the_users_own_fakes_allow_the_verdict_real():
    stored = {"real_scores": list(range(99)), "fake_scores": list(range(200, 299))}
    trained = Known.read(
        {"threshold": stored | {"measured_on": "99 real videos of ff and 99 fakes (its validation set)"}}
    )
    assert [thresholds(trained).verdict(score) for score in (-1e9, 1e9)] == ["unsure", "fake"]
    assert "checked only on 99 real videos of ff and 99 fakes" in describe_coverage(trained)
    as_0_6_1_wrote_it = stored | {"measured_on": "99 real videos and 99 fakes that it was calibrated on"}
    calibrated = thresholds(Known.read({"threshold": as_0_6_1_wrote_it}))
    assert [calibrated.verdict(0, brief_scores) for brief_scores in ([], [150], [0, 250])] == ["real", "real", "unsure"]
