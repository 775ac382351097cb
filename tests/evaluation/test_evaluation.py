from functools import partial

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest, norm, t
from sklearn.metrics import average_precision_score, roc_auc_score

from benchmarks.coverage import DESIGNS, simulate_auc_coverage, simulate_difference_coverage
from crossfake.evaluation.cell import evaluate_cell, roc_table
from crossfake.evaluation.differences import compare_models
from crossfake.evaluation.matrix import summarise
from crossfake.evaluation.resampling import RESAMPLES, _draws, auc_interval, eer_interval, estimate_auc, resampled_aucs
from crossfake.evaluation.seeds import Group, Run, compare_groups, seed_interval
from crossfake.evaluation.shared import compute_shared_aucs
from crossfake.evaluation.subgroups import evaluate_subgroups
from crossfake.evaluation.verdicts import thresholds_of
from crossfake.report.figures import draw_heat_maps, draw_roc_curves
from crossfake.report.paper import paper_tables
from crossfake.report.tables import print_matrix


def summarise_whole_cells(matrix):
    return summarise(matrix, lambda groups, level: {})


def scores_of(rows):
    scores = pd.DataFrame(rows, columns=["video", "label", "subject", "score"]).astype({"label": int, "score": float})
    scores.attrs["cell"] = {"dropped_videos": 0, "shared_people": 0, "test_split": "person-disjoint", "notes": []}
    return scores


def test_an_interval_holds_its_figure_when_each_fake_scores_just_under_its_original():
    rows = [(f"{at}-{label}", label, str(at), at - label / 10) for at in range(20) for label in (0, 1)]
    cell = evaluate_cell(scores_of(rows))
    assert cell["video_auc_low"] < cell["video_auc"] == 190 / 400 < cell["video_auc_high"]


def test_videos_of_one_class_have_no_interval_of_their_equal_error_rate():
    assert eer_interval(np.zeros(8, int), np.arange(8.0), np.arange(8)) is None


def test_a_cell_worked_out_by_hand():
    faces = {("a", 0): [1, 5], ("b", 0): [2, 3], ("c", 1): [4, 8], ("d", 1): [-2, 7]}
    cell = evaluate_cell(scores_of([(video, label, video, x) for (video, label), xs in faces.items() for x in xs]))
    assert cell["frame_auc"] == 11 / 16
    assert cell["video_auc"] == 2.5 / 4  # reals 3 and 2.5; fakes 6 and 2.5
    assert cell["frame_ap"] == pytest.approx((1 + 1 + 3 / 4 + 4 / 8) / 4, abs=1e-4)
    assert cell["frame_eer"] == 0.25
    assert (cell["frame_auc_low"], cell["video_auc_high"]) == (None, None)
    assert [cell[key] for key in ("real_frames", "fake_frames", "real_videos", "fake_videos")] == [4, 4, 2, 2]


def test_a_score_that_points_the_wrong_way_is_not_flipped():
    assert evaluate_cell(scores_of([("a", 0, "a", 2), ("b", 1, "b", 1)]))["frame_auc"] == 0


@given(seed=st.integers(0, 1000))
def test_a_resample_equals_scikit_learn_on_repeated_subjects(seed):
    rng = np.random.default_rng(seed)
    codes, labels, scores = np.arange(60) % 6, np.arange(60) // 30, rng.integers(0, 5, 60)  # with ties
    drawn = np.concatenate([np.flatnonzero(codes == code) for code in np.random.default_rng(0).integers(6, size=6)])
    assert resampled_aucs(labels, scores, codes, 6)[0] == pytest.approx(roc_auc_score(labels[drawn], scores[drawn]))


@given(seed=st.integers(0, 1000))
def test_a_cells_figures_equal_scikit_learns(seed):
    labels, scores = np.arange(40) % 3 // 2, np.random.default_rng(seed).integers(0, 12, 40)
    cell = evaluate_cell(scores_of(zip(range(40), labels, [0] * 40, scores, strict=True)))
    expected = roc_auc_score(labels, scores), average_precision_score(labels, scores)
    assert (cell["frame_auc"], cell["frame_ap"]) == pytest.approx(expected, abs=1e-4)


def test_more_frames_of_the_same_people_do_not_narrow_the_interval():
    rng = np.random.default_rng(0)
    arrays = (np.arange(40) % 2, rng.normal(size=40), np.arange(40) // 2)
    assert auc_interval(*(np.repeat(array, 30) for array in arrays)) == auc_interval(*arrays)


def test_intervals_cover_the_true_auc_about_95_times_in_100(monkeypatch):
    monkeypatch.setattr("crossfake.evaluation.resampling.RESAMPLES", 400)
    rng, truth = np.random.default_rng(0), norm.cdf(1 / 2)  # a shift of 1, over differences of variance 4
    labels, subjects = np.repeat(np.arange(24) % 2, 8), np.repeat(np.arange(12), 16)
    covered = 0
    for _ in range(200):
        scores = labels + np.repeat(rng.normal(size=24), 8) + rng.normal(size=len(labels))
        low, high = auc_interval(labels, scores, subjects)
        covered += low <= truth <= high
    assert 180 <= covered <= 198


def test_means_leave_out_cells_without_an_auc_and_those_still_draw(tmp_path, capsys):
    def scores(fake):
        return scores_of([("a", 0, "a", 0), ("b", 0, "b", 2), ("c", 1, "c", fake)])

    tests = {"own": scores(3), "half": scores(1), "none": scores(-1), "empty": scores_of([]), "one": scores(0).head(2)}
    matrix = {"model": {"own": {name: evaluate_cell(cell) for name, cell in tests.items()}}}
    summary = summarise_whole_cells(matrix)
    assert (summary["model"]["matched_auc"], summary["model"]["cross_auc"]) == (1, 0.25)
    roc = roc_table({("model", "own", name): cell for name, cell in tests.items()})
    assert roc.query("test == 'half'")[["fpr", "tpr"]].values.tolist() == [[0, 0], [0.5, 0], [0.5, 1], [1, 1]]
    draw_heat_maps(matrix).savefig(tmp_path / "heat.png")
    draw_roc_curves(matrix, roc).savefig(tmp_path / "roc.png")
    print_matrix(matrix, summary, {})
    assert ["own", "empty", "-", "-", "0+0"] in [line.split() for line in capsys.readouterr().out.splitlines()]


def test_a_resample_of_more_scores_than_bins_is_close_to_scikit_learns():
    rng = np.random.default_rng(0)
    labels, codes = (rng.random(50_000) < 0.9).astype(int), np.arange(50_000) % 40
    scores, draws = (
        labels + rng.normal(size=50_000),
        np.bincount(np.random.default_rng(0).integers(40, size=40), minlength=40),
    )
    expected = roc_auc_score(labels, scores, sample_weight=draws[codes])
    assert resampled_aucs(labels, scores, codes, 40)[0] == pytest.approx(expected, abs=2e-4)


def test_each_method_is_ranked_against_all_the_reals():
    scores = scores_of([("a", 0, "a", 0), ("b", 0, "b", 2), ("c", 1, "c", 1), ("d", 1, "d", 3)])
    methods = evaluate_cell(scores.assign(method=[None, None, "swap", "puppet"]))["methods"]
    assert {name: cell["video_auc"] for name, cell in methods.items()} == {"swap": 0.5, "puppet": 1}


def test_a_paired_difference_is_that_of_one_resample_of_people_for_both_models_and_every_cell(monkeypatch):
    monkeypatch.setattr("crossfake.evaluation.resampling.RESAMPLES", 50)
    monkeypatch.setattr("crossfake.evaluation.resampling.ndtri", lambda _: 0)  # so Wilson's interval adds nothing
    rng, people, labels = np.random.default_rng(1), np.arange(16) // 2, np.arange(16) % 2
    keys = [(model, "own", test) for model in ("old", "new") for test in ("own", "x", "y")] + [("new", "x", "y")]
    scores = {key: scores_of(zip(range(16), labels, people, labels + rng.normal(size=16), strict=True)) for key in keys}
    matrix = {}
    for (model, train, test), cell in scores.items():
        matrix.setdefault(model, {}).setdefault(train, {})[test] = evaluate_cell(cell)

    def gap(weights):
        auc = {key: roc_auc_score(labels, cell["score"], sample_weight=weights[people]) for key, cell in scores.items()}
        return np.mean([auc["new", "own", test] - auc["old", "own", test] for test in "xy"])

    draws = np.random.default_rng(0)
    gaps = np.array([gap(np.bincount(draws.integers(8, size=8), minlength=8)) for _ in range(50)])
    cross = compare_models(scores, matrix)["new"]["old"]["cross"]
    assert cross["cells"] == 2
    found = [cross[f"frame_difference{end}"] for end in ("", "_low", "_high")]
    tail = norm.cdf((8 / 7) ** 0.5 * t.ppf(0.025, 7))
    assert found == pytest.approx([gap(np.ones(8)), *np.quantile(gaps, [tail, 1 - tail])], abs=2e-4)


def test_cells_that_share_footage_count_across_datasets_but_not_as_unrelated():
    def cell(fake, related):
        return evaluate_cell(scores_of([("a", 0, "a", 0), ("b", 0, "b", 2), ("c", 1, "c", fake)])) | {
            "related": related
        }

    means = summarise_whole_cells(
        {"model": {"own": {"own": cell(-1, True), "sister": cell(3, True), "other": cell(1, False)}}}
    )["model"]
    assert [means[f"{kind}_auc"] for kind in ("matched", "cross", "unrelated")] == [0, 0.75, 0.5]


def test_true_positive_rates_need_enough_real_videos():
    reals = [(f"r{at}", 0, at, at) for at in range(100)]
    fakes = [(f"f{score}", 1, 0, score) for score in (90, 94, 94.5, 98.5)]
    cell = evaluate_cell(scores_of(reals + fakes))
    assert (cell["video_tpr_at_1"], cell["frame_tpr_at_5"]) == (0.25, 0.5)  # above 98 and above 94
    cell = evaluate_cell(scores_of(reals[80:] * 10 + fakes))
    assert (cell["frame_tpr_at_1"], cell["frame_tpr_at_5"]) == (None, 0.25)


def test_scores_of_whole_videos_give_no_frame_figures_and_pair_on_the_videos_that_both_have():
    ours = scores_of([("a", 0, "a", 0), ("b", 0, "b", 2), ("c", 1, "c", 1)])
    theirs = scores_of([("a", 0, "a", 0), ("b", 0, "b", 0), ("c", 1, "c", 1), ("seen", 1, "d", -1)])
    theirs.attrs["cell"] |= {"has_frames": False, "training": "unknown"}
    scores = {("ours", "own", "x"): ours, ("theirs", "unknown-data", "x"): theirs}
    matrix = {model: {train: {"x": evaluate_cell(cell)}} for (model, train, _), cell in scores.items()}
    cell = matrix["theirs"]["unknown-data"]["x"]
    assert (cell["frame_auc"], cell["video_auc"], summarise_whole_cells(matrix)["theirs"]["unrelated_video_auc"]) == (
        None,
        0.5,
        None,
    )
    gap = compare_models(scores, matrix)["theirs"]["ours"]["unrelated"]
    assert (gap["frame_difference"], gap["video_difference"]) == (None, 1 - 0.5)


def test_subgroups_have_their_own_auc_and_error_rates_at_one_threshold():
    rng, labels = np.random.default_rng(0), np.arange(80) % 2
    videos, old = [f"v{at}" for at in range(80)], np.arange(80) >= 40
    values = rng.normal(size=80) + np.where(old, 1, 3) * labels
    scores = scores_of(zip(videos, labels, np.arange(80) // 2, values, strict=True)).assign(track=0)
    columns = {"age": dict(zip(videos, np.where(old, "old", "young"), strict=True)), "tool": {"v1": "x", "v3": "y"}}
    found = evaluate_subgroups(scores, columns, thresholds_of({"settings": {"threshold": 1.0}}))
    cell, misses = found["age"]["old"], (values[old & (labels == 1)] <= 1).sum()
    assert cell["video_auc"] == pytest.approx(roc_auc_score(labels[old], values[old]), abs=1e-4)
    assert (cell["video_fpr"], cell["video_fnr"]) == ((values[old & (labels == 0)] > 1).mean(), misses / 20)
    exact = binomtest(misses, 20).proportion_ci()
    assert (cell["video_fnr_low"], cell["video_fnr_high"]) == pytest.approx(tuple(exact), abs=1e-4)
    assert cell["video_eer_low"] < cell["video_eer"] < cell["video_eer_high"]
    assert (found["tool"]["x"]["real_videos"], found["tool"]["x"]["fake_videos"]) == (40, 1)


@pytest.mark.parametrize(("subjects", "spread"), [(12, 0.05), (40, 0.5)])
def test_an_interval_over_three_seeds_covers_the_true_difference(monkeypatch, subjects, spread):
    monkeypatch.setattr("crossfake.evaluation.resampling.RESAMPLES", 100)
    assert 0.92 <= simulate_difference_coverage(subjects, 3, spread, trials=300) <= 0.995


@pytest.mark.parametrize(("faces", "decimals", "tolerance"), [(60, 0, 1e-12), (300, 9, 1e-12), (20_000, 9, 2e-4)])
def test_each_resample_has_the_auc_of_its_weighted_faces(faces, decimals, tolerance):
    rng = np.random.default_rng(faces)
    labels, codes = rng.integers(2, size=faces), rng.integers(12, size=faces)
    scores = (labels + rng.normal(size=faces)).round(decimals)
    scores[(labels == 0) & (np.abs(scores) < 0.5)] = 0  # one large tie, which leaves bins empty
    scores[(labels == 1) & (np.abs(scores) < 0.5)] = 0.25
    draws = _draws(12, RESAMPLES)[0].T
    expected = [roc_auc_score(labels, scores, sample_weight=draw[codes].astype(float)) for draw in draws]
    np.testing.assert_allclose(resampled_aucs(labels, scores, codes, 12)[: len(draws)], expected, atol=tolerance)


@pytest.mark.parametrize("count", [5, 40])
def test_a_perfect_sample_gets_wilsons_interval(count):
    labels, subjects = np.arange(2 * count) % 2, np.arange(2 * count)
    wilson = binomtest(count, count).proportion_ci(method="wilson")
    assert auc_interval(labels, labels + 0.0, subjects) == pytest.approx(tuple(wilson))
    assert auc_interval(labels, 0.0 - labels, subjects) == pytest.approx((0, 1 - wilson.low))
    assert eer_interval(labels, labels + 0.0, subjects) == pytest.approx((0, 1 - wilson.low))


@pytest.mark.parametrize("design", DESIGNS)
@pytest.mark.parametrize(("subjects", "auc"), [(5, 0.9), (10, 0.95), (30, 0.99)])
def test_an_interval_keeps_its_coverage_near_1(monkeypatch, design, subjects, auc):
    monkeypatch.setattr("crossfake.evaluation.resampling.RESAMPLES", 200)
    assert simulate_auc_coverage(subjects, auc, design, trials=150) >= 0.94


@given(seed=st.integers(0, 1000), run_count=st.integers(1, 3))
def test_an_interval_over_seeds_is_never_empty_and_stays_within_what_a_difference_can_be(seed, run_count):
    rng, labels, codes = np.random.default_rng(seed), np.arange(12) % 2, np.arange(12) // 2
    sides = [
        [estimate_auc(labels, labels * rng.normal(shift, 3) + rng.normal(size=12), codes, 6) for _ in range(run_count)]
        for shift in (6, rng.choice([-6, 6]))
    ]
    low, high = seed_interval([sides])
    assert -1 <= low < high <= 1


def test_compare_gives_the_reports_interval_for_single_runs():
    rng, labels = np.random.default_rng(0), np.arange(16) % 2
    scores, matrix = {}, {}
    for model, shift in (("old", 1), ("new", 3)):
        for test in "xy":
            rows = zip(range(16), labels, np.arange(16) // 2, shift * labels + rng.normal(size=16), strict=True)
            scores[model, "own", test] = table = scores_of(rows)
            matrix.setdefault(model, {}).setdefault("own", {})[test] = evaluate_cell(table)
    runs = {
        model: Run("HEAD", matrix[model], {("own", test): scores[model, "own", test] for test in "xy"}, {})
        for model in matrix
    }
    (compared,) = compare_groups({model: Group(model, {}, [run]) for model, run in runs.items()})
    reported = compare_models(scores, matrix)["new"]["old"]
    assert (compared["by_cell"], compared["cross"]) == (reported["by_cell"], reported["cross"] | {"overlapping": False})


def test_means_are_over_the_cells_that_the_models_have_in_common():
    def row(training="here", **aucs):
        return {test: {"frame_auc": auc, "video_auc": auc, "training": training} for test, auc in aucs.items()}

    def cross_means(**matrix):
        return [means["cross_auc"] for means in summarise_whole_cells(matrix).values()]

    resnet = {"a": row(a=1, b=0.528, c=0.4, d=0.395)}
    assert cross_means(resnet=resnet) == [0.441]
    assert cross_means(resnet=resnet, theirs={"unknown-data": row("unknown", a=0.9, b=0.694, c=None)}) == [0.528, 0.694]
    assert cross_means(resnet=resnet | {"e": row(b=0.9)}, other={"a": row(b=0.6)}) == [0.528, 0.6]
    assert cross_means(resnet=resnet, one_class={"reals": row(c=0.6, d=0.7)}) == [0.3975, 0.65]
    assert cross_means(resnet=resnet, other={"b": row(a=0.6)}) == [None, None]


def test_means_and_the_best_of_a_table_are_on_the_videos_that_the_models_share():
    rows = [("r0", 0, "a", 0), ("r1", 0, "b", 2), ("f0", 1, "a", 1), ("f1", 1, "b", 3), ("f2", 1, "c", -1)]
    scores = {("whole", "own", "x"): scores_of(rows), ("reduced", "own", "x"): scores_of(rows[:4])}
    matrix = {model: {"own": {"x": evaluate_cell(table)}} for (model, *_), table in scores.items()}
    assert [by_train["own"]["x"]["video_auc"] for by_train in matrix.values()] == [0.5, 0.75]
    get_shared_aucs = partial(compute_shared_aucs, scores)
    assert [means["cross_video_auc"] for means in summarise(matrix, get_shared_aucs).values()] == [0.75, 0.75]
    (table,) = paper_tables(matrix, "video", get_shared_aucs)
    assert [table.is_best(key, "x") for key in table.rows] == [True, True]
