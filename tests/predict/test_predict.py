import json

import cv2
import numpy as np
import pandas as pd
import pytest
import torch
from media_files import scene, touch, write_picture, write_video
from safetensors.torch import load_file, save_file
from sklearn.metrics import roc_auc_score
from studies import Study

from crossfake.core.errors import UserError
from crossfake.evaluation.verdicts import judge_videos, thresholds_of
from crossfake.predict import predict
from crossfake.training.known import Known
from crossfake.training.model_file import copy_model, load_model, read_about


@pytest.fixture
def model(finished):
    return finished.root / "models/resnet/one.safetensors"


@pytest.mark.parametrize(("name", "train"), [("resnet", "one"), ("ganomaly", "two")])
def test_a_test_video_gets_the_score_that_the_pipeline_gave_it(finished, name, train):
    scores = pd.read_parquet(finished.root / f"data/scores/{name}/{train}/one.parquet")
    expected = scores.groupby("video")["score"].mean()
    model = finished.root / f"models/{name}/{train}.safetensors"
    found = list(predict([finished.root / "data/demo/one" / video for video in expected.index], model))
    assert [result.score for result in found] == pytest.approx(list(expected), rel=1e-6)
    assert [result.verdict for result in found] == list(
        judge_videos(scores, thresholds_of(read_about(model)))["verdict"]
    )


def test_few_faces_of_a_track_are_the_same_ones_in_the_pipeline_and_in_predict(study):
    with study.params() as params:
        params["train_on"]["selfblend"] = ["one"]
        params["selfblend"].update(tune="none", track_faces=2, painted_faces=3)
    study.run("dvc repro score_selfblend@one-one")
    video, faces = next(iter(pd.read_parquet(study.root / "data/scores/selfblend/one/one.parquet").groupby("video")))
    (found,) = predict(study.root / "data/demo/one" / video, study.root / "models/selfblend/one.safetensors")
    assert found.tracks[0].frames == list(faces["frame"]) == [4, 11]
    assert found.tracks[0].scores == pytest.approx(list(faces["score"]), rel=1e-6)
    assert found.measured_on == "4 real videos of one and blends of them (out of fold)"
    study.run("crossfake clean")
    assert not list(study.root.glob(".resume/features/*/*/*"))


@pytest.mark.parametrize(("offset", "words"), [(100, "no sign of manipulation "), (0, "unsure "), (-100, "fake ")])
def test_the_text_gives_each_verdict_and_what_its_rates_were_measured_on(model, tmp_path, offset, words):
    reals = list(np.linspace(-60, 40, 40) + offset)
    known = Known(reals, [score + 20 for score in reals], "some clips", has_user_fakes=True)
    copy_model(model, tmp_path / "model", threshold=known.stored())
    write_picture(tmp_path / "a.png", scene((0, 10, 20, 200)))
    lines = Study(tmp_path).run("crossfake predict a.png --model model").splitlines()
    assert lines[1] == "It aims to call at most 5% of real videos fake and 5% of fakes real, as measured on some clips."
    assert lines[-1].startswith(words)


def test_the_command_needs_only_the_model_and_goes_on_after_a_bad_file(model, tmp_path):
    copy_model(model, tmp_path / "model", threshold=Known([0.0, 1.0]).stored())
    write_video(tmp_path / "in/b/two.mp4", [scene((0, 10, 20, 200), (2, 300, 40, 120))] * 9)
    write_picture(tmp_path / "in/nobody.png", scene())
    touch(tmp_path, "in/a.mp4", "in/notes.txt")
    lines = Study(tmp_path).fails("crossfake predict in absent.mp4 --model model --json --out out").splitlines()
    assert lines.pop(0) == "Skipped 1 under in (not a video or an image): in/notes.txt"
    rows = [json.loads(line) for line in lines if not line.startswith(("ERROR: ", "Finding faces: ", "Scoring: "))]
    assert [row["file"] for row in rows] == ["in/a.mp4", "in/b/two.mp4", "in/nobody.png", "absent.mp4"]
    assert [(row["verdict"], row["score"]) for row in rows if row is not rows[1]] == [
        ("error", None),
        ("no_face", None),
        ("error", None),
    ]
    assert len(rows[1]["tracks"]) == 2
    assert rows[1]["score"] == max(track["score"] for track in rows[1]["tracks"])
    assert (rows[1]["trained_on"], rows[1]["threshold_videos"]) == ("one", 2)
    assert rows[1]["threshold"] == pytest.approx(11.857, abs=1e-3)  # two faces are two chances, so t is that of 2.5%
    drawn = {path.name: cv2.imread(str(path)) for path in (tmp_path / "out/two.mp4.verdict").iterdir()}
    heat = [name for name in sorted(drawn) if name.startswith("heat_track")]
    assert [drawn[name].shape for name in heat] == [(32, 64, 3)] * 2
    assert sorted(drawn) == [*(f"frame00000{frame}.jpg" for frame in (0, 3, 5, 8)), *heat, "scores.png"]
    assert (np.abs(drawn["frame000000.jpg"].astype(int) - (180, 119, 31)).max(axis=2) < 30).sum() > 200  # a blue box


def test_a_passer_by_is_scored_but_does_not_decide(model, tmp_path):
    copy_model(model, tmp_path / "model", frames={"per_video": "all"}, threshold=Known([-100.0, -99.0]).stored())
    for number in range(9):
        write_picture(tmp_path / f"clip/{number}.png", scene((0, 10, 20, 200), *[(2, 300, 40, 120)] * (number == 8)))
    (found,) = predict(tmp_path / "clip", tmp_path / "model", frame_folders=True)
    assert [(len(track.scores), track.lasting) for track in found.tracks] == [(9, True), (1, False)]
    assert (found.score, found.threshold) == (found.tracks[0].score, pytest.approx(-93.679, abs=1e-3))
    assert "leaves out 1 brief, small or doubtful face; it is in frame 8" in found.message
    assert "above the threshold" in found.message


def test_a_damaged_or_foreign_model_gets_a_clear_error(model, tmp_path):
    data, picture = model.read_bytes(), write_picture(tmp_path / "a.png", scene())
    (tmp_path / "cut").write_bytes(data[:-100])
    (tmp_path / "flipped").write_bytes(data[:-100] + bytes([data[-100] ^ 1]) + data[-99:])
    torch.save({}, tmp_path / "pickled")
    save_file({"weight": torch.zeros(1)}, tmp_path / "foreign")
    save_file({"weight": torch.zeros(1)}, tmp_path / "list", {"crossfake": "[]"})
    for name in ("cut", "flipped", "foreign", "list"):
        with pytest.raises(UserError, match="is damaged, or is not a crossfake model"):
            list(predict(picture, tmp_path / name))
    with pytest.raises(UserError, match="is a PyTorch checkpoint"):
        list(predict(picture, tmp_path / "pickled"))


def test_no_flipped_bit_in_a_models_settings_or_threshold_passes_unnoticed(finished, tmp_path):
    data, rng = (finished.root / "models/ganomaly/two.safetensors").read_bytes(), np.random.default_rng(0)
    for at in rng.integers(data.index(b"format"), data.index(b"seal") + 70, 300):
        (tmp_path / "model").write_bytes(data[:at] + bytes([data[at] ^ 1 << rng.integers(8)]) + data[at + 1 :])
        with pytest.raises(UserError):
            load_model(tmp_path / "model")


def test_a_video_of_two_people_gets_one_score_from_the_matrix_and_from_predict(study, tmp_path):
    for name, people in (("real/a", (1, 2)), ("real/b", (2, 1)), ("fake/c", (8, 9)), ("fake/d", (12, 13))):
        write_video(tmp_path / f"set/{name}.mp4", [scene((people[0], 10, 20, 200), (people[1], 300, 40, 150))] * 4)
    with study.params() as params:
        params["datasets"]["set"] = {
            "root": str(tmp_path / "set"),
            "layout": "folders",
            "test_only": True,
            "looks": False,
        }
        params["train_on"]["resnet"] = []
    study.run("dvc repro evaluate_matrix")
    scores = pd.read_parquet(study.root / "data/scores/ganomaly/two/set.parquet")
    means = scores.groupby(["video", "track"])["score"].mean().unstack()
    assert set(means.idxmax(axis=1)) == {0, 1}
    found = [
        result.score
        for result in predict(
            [tmp_path / "set" / video for video in means.index], study.root / "models/ganomaly/two.safetensors"
        )
    ]
    assert found == pytest.approx(list(means.max(axis=1)), rel=1e-6)
    cell = study.json("metrics/matrix.json")["ganomaly"]["two"]["set"]
    assert (cell["video_auc"], cell["real_frames"]) == (roc_auc_score([1, 1, 0, 0], found), 8)


@pytest.mark.parametrize("name", ["base", "absent", "..core.errors", "resnet.os", ""])
def test_a_model_file_can_ask_only_for_a_detector(model, tmp_path, name):
    save_file(
        load_file(model), tmp_path / "model", {"crossfake": json.dumps({"format": 1, "model": name, "settings": {}})}
    )
    with pytest.raises(UserError, match="There is no detector named"):
        load_model(tmp_path / "model")


def test_a_one_class_model_knows_the_validation_fakes_and_no_test_video(finished):
    path, split = finished.root / "models/ganomaly/two.safetensors", finished.root / "data/splits/two.parquet"
    known, videos = (
        Known.read(read_about(path)),
        pd.read_parquet(split).query("split == 'val'").groupby("label")["video"],
    )
    for label, scores in enumerate((known.real_scores, known.fake_scores)):
        found = predict([finished.root / "data/demo/two" / video for video in videos.unique()[label]], path)
        assert scores == pytest.approx(sorted(result.score for result in found), rel=1e-6)


def test_thresholds_come_from_the_faces_that_predict_scores_and_know_their_identities(study):
    with study.params() as params:
        params["demo"]["one"]["clips"] = 2
        params["train_on"]["selfblend"] = ["one"]
        params["selfblend"]["track_faces"] = 2
    study.run("dvc repro train_selfblend@one")
    path = study.root / "models/selfblend/one.safetensors"
    known = Known.read(read_about(path))
    videos = pd.read_parquet(study.root / "data/splits/one.parquet").query("split == 'val' and label == 0")["video"]
    found = predict([study.root / "data/demo/one" / video for video in videos.unique()], path)
    assert known.real_scores == pytest.approx(sorted(result.score for result in found), rel=1e-4)
    assert (len(known.real_scores), known.real_identity_count) == (4, 2)


def test_every_file_of_a_directory_gets_a_result_or_is_counted(model, tmp_path, caplog):
    pixels = scene((0, 10, 20, 200))
    write_picture(tmp_path / "in/image.png", pixels).rename(tmp_path / "in/image")
    write_video(tmp_path / "in/video.mp4", [pixels]).rename(tmp_path / "in/video.download")
    write_picture(tmp_path / "in/sideways.png", np.rot90(pixels))
    touch(tmp_path, "in/.hidden.png", "in/a.txt", "in/b.txt")
    image, sideways, video = predict(tmp_path / "in", model)
    assert (image.verdict, video.verdict, sideways.verdict) == ("unsure", "unsure", "no_face")
    assert "rotated by 90 degrees clockwise" in sideways.message
    assert [message.split(" under ")[0] for message in caplog.messages] == ["Skipped 1", "Skipped 2"]


def test_a_long_name_does_not_stop_the_drawing_and_deep_nesting_names_the_limit(model, tmp_path):
    for name in ("é" * 125, "é" * 124 + "x", "z"):
        write_picture(tmp_path / f"in/{name}.png", scene((0, 10, 20, 200)))
    Study(tmp_path).run(f"crossfake predict in --model {model} --out out")
    assert len(list(tmp_path.glob("out/*.verdict/scores.png"))) == 3
    (tmp_path / "deep" / ("d/" * 101)).mkdir(parents=True)
    with pytest.raises(UserError, match="deep has directories nested deeper than the limit of 100"):
        predict(tmp_path / "deep", model)
