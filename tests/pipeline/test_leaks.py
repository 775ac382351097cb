"""No cell tests a model on the footage or the identities that it was trained on, unless it is marked."""

import json
import shutil

import pandas as pd
import pytest
from media_files import write_pairs
from sklearn.metrics import roc_auc_score

MEMORISER = """
import hashlib, pathlib, numpy as np
from PIL import Image

def load(directory):
    key = lambda pixels: hashlib.md5(np.ascontiguousarray(pixels)).hexdigest()
    seen = {key(Image.open(file)): float(file.parent.name[0]) for file in pathlib.Path(directory).glob("*/*/*.png")}
    return lambda images: [seen.get(key(image.numpy()), 0.5) for image in images]
"""


def test_a_model_is_never_tested_on_its_export_when_the_split_moves(bare_study, tmp_path):
    study, dataset = bare_study, write_pairs(tmp_path / "a", range(12))
    study.run(f"crossfake add a {dataset} --no-looks")
    study.stop_training()
    with study.params() as params:
        params["split"]["test"] = 0.4
    study.run("dvc repro split@a")
    study.run(f"crossfake export a {tmp_path / 'faces'} --size 32 --side train --side val")
    shutil.copytree(tmp_path / "faces", tmp_path / "weights", ignore=shutil.ignore_patterns("*.csv"))
    (study.root / "memory.py").write_text(MEMORISER)
    command = "crossfake add-model {} --python memory.py:load -S image_size=32 --trained-on a --weights {} {}"
    study.run(command.format("named", tmp_path / "weights", f"--training-clips {tmp_path / 'faces'}"))
    study.run(command.format("inside", tmp_path / "faces", ""))
    assert "All of a counts as its training data" in study.run(command.format("unknown", tmp_path / "weights", ""))
    exported = set(pd.read_csv(tmp_path / "faces/faces.csv")["video"])

    with study.params() as params:
        params["split"]["seed"] = 1
    study.run("dvc repro evaluate_matrix")
    tested = set(pd.read_parquet(study.root / "data/splits/a.parquet").query("split == 'test'")["video"])
    assert tested & exported
    cells = {model: rows["a"]["a"] for model, rows in study.json("metrics/matrix.json").items()}
    for model in ("named", "inside"):
        assert (cells[model]["video_auc"], cells[model]["dropped_videos"]) == (0.5, len(tested & exported))
    assert (cells["unknown"]["video_auc"], cells["unknown"]["dropped_videos"]) == (None, len(tested))
    assert "--training-clips" in cells["unknown"]["caveats"][0]
    assert "All of a counts" in study.run(f"crossfake add-model named --weights {tmp_path / 'faces/train'}/0_real")


def test_the_headline_uses_unseen_identities_and_an_official_test_set_keeps_its_complete_metrics(study):
    with study.params() as params:
        params["demo"]["two"]["people"] = 10  # the first six are those of the dataset `one`
        params["datasets"]["two"]["test_only"] = True
        params["train_on"]["ganomaly"] = []
    study.run("dvc repro make_demo@two")
    root = shutil.copytree(study.root / "data/demo/two", study.root.parent / "listed")
    videos = sorted(path.relative_to(root).as_posix() for path in root.glob("*/*.mp4"))
    (root / "List_of_testing_videos.txt").write_text("".join(f"1 {video}\n" for video in videos))
    with study.params() as params:
        params["datasets"]["two"]["root"] = str(root)
        del params["demo"]["two"]
    study.run("dvc repro")

    trained = set(pd.read_parquet(study.root / "data/splits/one.parquet").query("split != 'test'")["subject"])
    scores = pd.read_parquet(study.root / "data/scores/resnet/one/two.parquet")
    unseen = scores[~scores["subject"].isin(trained)]
    cell = study.json("metrics/matrix.json")["resnet"]["one"]["two"]
    assert (cell["shared_people"], cell["seen_identity_videos"], cell["subjects"]) == (4, 8, 6)
    headline = study.json("metrics/summary.json")["resnet"]["unrelated_auc"]
    assert headline == cell["frame_auc"] == pytest.approx(roc_auc_score(unseen["label"], unseen["score"]), abs=1e-4)
    assert cell["complete"]["frame_auc"] == pytest.approx(roc_auc_score(scores["label"], scores["score"]), abs=1e-4)
    table = (study.root / "metrics/tables/one-frame.md").read_text()
    assert "two (complete)" in table
    assert f"{cell['frame_auc']:.3f}† | {cell['complete']['frame_auc']:.3f}§" in table
    study.commit()
    group = json.loads(study.run("crossfake compare --json"))["groups"]["resnet"]
    assert group["summary"]["unrelated_auc"]["mean"] == headline


def test_an_overlapping_cell_is_marked_in_every_format(study):
    study.run("dvc exp run evaluate_matrix -S split.by=frame -S train_on.ganomaly=[]")
    assert "§" in (study.root / "metrics/matrix.md").read_text()
    assert r"\S{}" in (study.root / "metrics/matrix.tex").read_text()
    assert pd.read_csv(study.root / "metrics/matrix.csv")["overlapping"].tolist() == [True, False]
    assert pd.read_csv(study.root / "metrics/tables/one-video.csv")["Overlapping on"].tolist() == ["one"]
    assert "§ matched" in study.run("crossfake matrix")
    study.commit()
    assert "§ Overlapping" in study.run("crossfake compare HEAD")


def write_named_pairs(directory, people, take):
    """Each person has a real and a fake picture, whose bytes differ from those of any other take."""
    for path in list(write_pairs(directory, people).glob("*/*.png")):
        person, _, kind = path.stem.partition("_")
        pixels = path.read_bytes() + take.encode()
        path.with_name(f"id{person}_{f'id{person}_' if kind else ''}{take}.png").write_bytes(pixels)
        path.unlink()


def test_the_unread_training_clips_of_a_test_only_dataset_count_as_seen(bare_study, tmp_path):
    write_named_pairs(tmp_path / "a/train", [0, 1, 2], "0000")
    write_named_pairs(tmp_path / "a/test", [2, 3], "0001")
    write_named_pairs(tmp_path / "b", [0, 4, 5], "0002")
    for name in "ab":
        bare_study.run(f"crossfake add {name} {tmp_path / name} --no-looks --test-only")
    (bare_study.root / "mean.py").write_text(
        "def load():\n    return lambda images: images.flatten(1).float().mean(1)\n"
    )
    bare_study.run("crossfake add-model mine --python mean.py:load --trained-on a --training-clips official")
    bare_study.run("dvc repro evaluate_matrix")
    cells = bare_study.json("metrics/matrix.json")["mine"]["a"]
    assert (cells["a"]["overlapping"], cells["a"]["shared_people"]) == (True, 1)
    assert (cells["b"]["seen_identity_videos"], cells["b"]["real_videos"]) == (2, 2)


def test_train_and_test_directories_keep_the_test_set_and_lose_its_identities(bare_study, tmp_path):
    root = tmp_path / "download"
    write_named_pairs(root / "test", [0, 1], "0001")
    write_named_pairs(root / "train", range(1, 8), "0000")
    assert "no identity of that set is trained on" in bare_study.run(f"crossfake add a {root} --no-looks")
    assert "2 of its 18 clips are left out" in bare_study.run("dvc repro split@a")
    split = pd.read_parquet(bare_study.root / "data/splits/a.parquet")
    assert set(split.query("split == 'test'")["video"]) == {
        f"test/{path.parent.name}/{path.name}" for path in root.glob("test/*/*")
    }
    assert set(split.query("split != 'test'")["subject"]) == {f"id{person}" for person in range(2, 8)}
