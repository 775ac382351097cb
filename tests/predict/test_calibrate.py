import shutil
from collections import Counter

import numpy as np
import pytest
from media_files import scene, write_picture
from safetensors.torch import load_file
from scipy.stats import binomtest
from studies import ROOT, Study

from crossfake.core.errors import UserError
from crossfake.core.files import write_whole
from crossfake.evaluation.resampling import share_interval
from crossfake.faces.looks import MODEL
from crossfake.predict import Prediction, ScoredTrack, calibration, predict
from crossfake.predict.calibration import calibrate
from crossfake.training.model_file import read_about

OLD = ROOT / "tests/released/0.1.0/ganomaly.safetensors"


@pytest.fixture
def scored(monkeypatch, tmp_path):
    """Calibrates on files whose names are their scores."""

    def predict_clips(clips, *_):
        tracks = ([ScoredTrack(True, [0], [], [float(clip.stem)])] for clip in clips)
        return (Prediction("", None, "", "", score=found[0].score, tracks=found) for found in tracks)

    def run(model, *classes):
        for label, scores in enumerate(classes):
            for score in scores:
                write_whole(tmp_path / f"{label}/{score}.mp4", f"{label} {score}")
        folders = {label: tmp_path / str(label) for label in range(len(classes))}
        return calibrate(model, folders, tmp_path / "out", None, False, use_embeddings=False)

    monkeypatch.setattr(calibration, "predict_clips", predict_clips)
    return run


def test_each_video_is_judged_by_thresholds_that_were_set_without_it(scored):
    # Of 39 others, the second highest real and the second lowest fake are the thresholds.
    outcomes = scored(OLD, range(40), range(30, 70)).outcomes
    verdicts = {label: Counter(verdict for _, verdict in pairs) for label, pairs in outcomes.items()}
    assert verdicts == {0: {"real": 31, "unsure": 7, "fake": 2}, 1: {"real": 2, "unsure": 7, "fake": 31}}


def test_without_fakes_the_known_ones_move_with_the_reals(scored, finished):
    model = finished.root / "models/resnet/one.safetensors"
    before, after = read_about(model)["threshold"], scored(model, range(100, 105)).known
    assert after.real_scores == list(range(100, 105))
    assert np.subtract(after.fake_scores, 102) == pytest.approx(before["fake_scores"] - np.mean(before["real_scores"]))


def test_the_command_writes_a_model_with_the_same_scores_and_new_thresholds(tmp_path):
    for person in range(6):
        write_picture(tmp_path / f"mine/{person}.png", scene((person, 10, 20, 200)))
    write_picture(tmp_path / "mine/nobody.png", scene())
    output = Study(tmp_path).run(f"crossfake calibrate {OLD} --real mine --out out --no-looks")
    assert "Of 6 real videos" in output
    assert "Left out mine/nobody.png: no face was found" in output
    before, after = (list(predict(tmp_path / "mine", model))[:6] for model in (OLD, tmp_path / "out"))
    assert [found.score for found in before] == [found.score for found in after]
    assert read_about(tmp_path / "out")["threshold"]["real_scores"] == pytest.approx(sorted(f.score for f in before))
    assert {(found.verdict, found.measured_on) for found in after} == {
        ("unsure", "6 real videos that it was calibrated on")
    }
    assert load_file(OLD).keys() == load_file(tmp_path / "out").keys()


def test_one_persons_videos_count_as_one_identity(tmp_path, clip_weights):
    clip_weights(MODEL)
    for person in (0, 3, 7):
        for take in range(3):
            write_picture(tmp_path / f"mine/{take}{person}.png", scene((person, 10 + 40 * take, 20, 200 - 10 * take)))
    output = Study(tmp_path).run(f"crossfake calibrate {OLD} --real mine --out out")
    assert "Of 9 real videos, of 3 identities" in output
    assert sorted(Counter(read_about(tmp_path / "out")["threshold"]["real_identities"]).values()) == [3, 3, 3]


def test_calibrating_again_without_fakes_withdraws_the_verdict_real(scored, tmp_path):
    assert scored(OLD, range(20), range(30, 50)).known.has_user_fakes
    assert not scored(shutil.copy(tmp_path / "out", tmp_path / "first"), range(20)).known.has_user_fakes


def test_bad_input_is_refused_and_no_file_is_lost(scored, tmp_path):
    with pytest.raises(UserError, match="needs at least 5"):
        scored(OLD, range(4))
    shutil.copy(tmp_path / "0/0.mp4", tmp_path / "0/9.mp4")
    with pytest.raises(UserError, match="4 videos or pictures that differ"):
        scored(OLD, range(4))
    scored(OLD, range(5))
    scored(OLD, range(6))  # an earlier calibration may be replaced
    with pytest.raises(UserError, match="among both the reals and the fakes"):
        calibrate(OLD, {0: tmp_path / "0", 1: tmp_path}, tmp_path / "new", None, False)
    (tmp_path / "notes").write_text("mine")
    for out in (tmp_path / "out", tmp_path / "notes", tmp_path / "0", shutil.copy(OLD, tmp_path / "trained")):
        with pytest.raises(UserError, match="exists already"):
            calibrate(tmp_path / "out", {0: tmp_path / "0"}, out, None, False)


@pytest.mark.parametrize(("count", "total"), [(0, 5), (3, 40), (7, 7)])
def test_the_interval_is_scipys(count, total):
    assert share_interval(count, total) == pytest.approx(tuple(binomtest(count, total).proportion_ci()))
