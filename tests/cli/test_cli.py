import json

import cv2
import pandas as pd
import pytest
import typer
from media_files import scene, touch, write_picture, write_video
from studies import ROOT, Study

from crossfake.cli.__main__ import STUDY_COMMANDS
from crossfake.cli.commands import app
from crossfake.core.errors import UserError
from crossfake.datasets.index import FrameSettings
from crossfake.datasets.settings import DatasetSettings
from crossfake.detectors import find_detector
from crossfake.detectors.classifier import ClassifierSettings
from crossfake.detectors.ganomaly import GanomalySettings
from crossfake.faces.finder import FaceSettings
from crossfake.splits.assign import SplitSettings
from crossfake.study.pipeline import read_stages

SECTIONS = {"frames": FrameSettings, "faces": FaceSettings, "split": SplitSettings} | {
    stage["params"][0]: find_detector(name.removeprefix("train_")).settings_type
    for name, stage in read_stages(ROOT).items()
    if name.startswith("train_")
}


def preset(name):
    return Study(ROOT).yaml(f"presets/{name}.yaml")


def settings_of(study):
    return {section: study.yaml("params.yaml")[section] for section in SECTIONS}


@pytest.fixture
def videos(tmp_path):
    return touch(tmp_path / "my videos, é", "real/a.mp4", "real/b.mp4", "fake/a_x.mp4")


@pytest.mark.parametrize("name", ["demo", "standard", "paper"])
def test_a_preset_sets_every_parameter_and_the_docs_explain_each(name):
    docs = (ROOT / "docs/parameters.md").read_text()
    for section, kind in SECTIONS.items():
        assert kind.parse(dict(preset(name)[section]), section).model_dump() == preset(name)[section]
        assert [key for key in kind.model_fields if f"`{key}`" not in docs] == []


@pytest.mark.parametrize(
    ("kind", "values", "message"),
    [
        (FrameSettings, {"per_video": 0}, "x.per_video cannot be 0"),
        (FrameSettings, {"per_video": True}, "x.per_video cannot be True"),
        (FrameSettings, None, "x must hold the keys per_video, store"),
        (SplitSettings, {"test": 20}, "such as 0.2"),
        (DatasetSettings, {"root": "a"}, "x.layout is missing"),
        (DatasetSettings, {"root": "a", "layout": "dfdc", "methods": ["A"]}, "only the faceforensics layout"),
        (GanomalySettings, {**preset("demo")["ganomaly"], "image_size": 224}, "power of two"),
        (ClassifierSettings, {**preset("demo")["train"], "backbone": "resnet51"}, "timm has no such model"),
        (ClassifierSettings, {**preset("demo")["train"], "backbone": "resnet50.x"}, "no weights with that tag"),
    ],
)
def test_a_wrong_value_is_named(kind, values, message):
    with pytest.raises(UserError, match=message):
        kind.parse(values, "x")


def test_the_first_real_dataset_replaces_the_demo(fresh, videos):
    assert settings_of(fresh) == preset("demo")
    output = fresh.run(f"crossfake add mine '{videos}'")
    assert "folders layout, 2 real and 1 fake clips" in output
    assert "standard preset" in output
    assert "fake/a_x.mp4: fake, made from a" in output
    params = fresh.yaml("params.yaml")
    assert (params["demo"], params["datasets"]) == ({}, {"mine": {"root": "remote://mine", "layout": "folders"}})
    assert params["train_on"] == {"resnet": ["mine"], "ganomaly": ["mine"], "selfblend": ["mine"]}
    assert settings_of(fresh) == preset("standard")
    assert fresh.run("git status --porcelain").split() == ["M", "params.yaml"]
    assert "of 3 clips" in fresh.run("dvc repro extract_frames")
    touch(videos, "fake/b_x.mp4")
    assert "4 clips" in fresh.run("dvc repro extract_frames")


def test_adding_keeps_what_the_user_chose(fresh, videos):
    with fresh.params() as params:
        params["train"]["epochs"] = 3
        params["train_on"]["ganomaly"] = []
    fresh.run(f"crossfake add first '{videos}'")
    fresh.run(f"crossfake add second '{videos}' --test-only")
    fresh.run(f"crossfake add second '{videos}'")
    params = fresh.yaml("params.yaml")
    assert (params["train"]["epochs"], params["train"]["image_size"]) == (3, 224)
    assert params["train_on"] == {"resnet": ["first"], "ganomaly": [], "selfblend": ["first"]}
    assert params["datasets"]["second"]["test_only"]
    assert "first has the folders layout" in fresh.fails(f"crossfake add first '{videos}/real'")


def test_a_preset_keeps_the_datasets_and_survives_add(fresh, videos):
    datasets = fresh.yaml("params.yaml")["datasets"]
    fresh.run("crossfake preset paper")
    assert fresh.yaml("params.yaml")["datasets"] == datasets
    fresh.run(f"crossfake add mine '{videos}'")
    assert settings_of(fresh) == preset("paper")


def test_the_first_real_dataset_brings_the_standard_preset_after_the_demo_was_removed(fresh, videos):
    for name in fresh.yaml("params.yaml")["demo"]:
        fresh.run(f"crossfake remove {name}")
    fresh.run(f"crossfake add mine '{videos}'")
    assert settings_of(fresh) == preset("standard")


def test_a_dataset_without_fakes_goes_only_to_one_class_models(fresh, tmp_path):
    fresh.run(f"crossfake add reals {touch(tmp_path / 'reals', 'real/a.mp4')}")
    assert fresh.yaml("params.yaml")["train_on"] == {"resnet": [], "ganomaly": ["reals"], "selfblend": ["reals"]}


@pytest.mark.parametrize("first", ["reals", "videos --test-only"])
def test_a_model_that_only_lacked_a_dataset_trains_on_the_next_and_one_turned_off_does_not(fresh, videos, first):
    touch(fresh.root, "reals/real/a.mp4", "videos/real/a.mp4", "videos/fake/b.mp4")
    with fresh.params() as params:
        params["train_on"]["ganomaly"] = []
    fresh.run(f"crossfake add first {first}")
    fresh.run("dvc repro fingerprint")
    fresh.run(f"crossfake add second '{videos}'")
    params = fresh.yaml("params.yaml")
    assert (params["train_on"]["resnet"], params["train_on"]["ganomaly"], "waiting" in params) == (
        ["second"],
        [],
        False,
    )


def test_videos_inside_the_study_stay_out_of_git(fresh):
    touch(fresh.root / "raw [1]", "real/a.mp4", "fake/b.mp4")
    assert "1 fakes name no original" in fresh.run("crossfake add mine 'raw [1]'")
    assert fresh.run("git status --porcelain").split() == ["M", ".gitignore", "M", "params.yaml"]


def test_a_failed_add_changes_nothing(fresh, videos, tmp_path):
    fresh.run(f"dvc remote add --local --default storage {tmp_path / 'storage'}")
    before = (fresh.root / ".dvc/config.local").read_text(), fresh.run("git status --porcelain")
    for arguments, message in (
        (f"my-data '{videos}'", "cannot name a dataset"),
        ("mine nowhere", "is not a folder"),
        ("mine .", "Move the dataset"),
        (f"mine '{videos}/real'", "no layout that crossfake knows"),
        (f"mine '{videos}' --layout celebdf", "holds no real clips"),
        (f"mine '{videos}' --lists .", "has no official lists"),
        (f"storage '{videos}'", "already names a DVC remote"),
    ):
        assert message in fresh.fails(f"crossfake add {arguments}")
    assert ((fresh.root / ".dvc/config.local").read_text(), fresh.run("git status --porcelain")) == before


def test_supplied_lists_choose_the_test_clips_and_dvc_sees_a_new_list(fresh, tmp_path):
    names = ["Celeb-real/id0_0000.mp4", "Celeb-real/id1_0000.mp4", "Celeb-synthesis/id0_id1_0000.mp4"]
    root, lists = touch(tmp_path / "celeb", *names), touch(tmp_path / "lists", "List_of_testing_videos.txt")
    for real in names[:2]:
        (lists / "List_of_testing_videos.txt").write_text(f"1 {real}\n0 {names[2]}\n1 YouTube-real/00001.mp4\n")
        assert "2 of its 3 clips" in fresh.run(f"crossfake add celeb {root} --test-only --lists {lists}")
        fresh.run("dvc repro extract_frames")
        index = pd.read_parquet(fresh.root / "data/frames/celeb/index.parquet")
        assert index[["video", "label"]].values.tolist() == [[real, 0], [names[2], 1]]
    copy = fresh.root / fresh.yaml("params.yaml")["datasets"]["celeb"]["lists"]
    (copy / "List_of_testing_videos.txt").write_text(f"1 {names[0]}\n")
    assert "is not as `crossfake add --lists` left it" in fresh.fails("dvc repro --force extract_frames")


def test_faces_prints_each_face_and_goes_on_after_a_bad_file(tmp_path):
    write_video(tmp_path / "two.mp4", [scene((0, 10, 20, 200), (2, 300, 40, 120))] * 9)
    write_picture(tmp_path / "empty.png", scene())
    touch(tmp_path, "bad.mp4")
    lines = Study(tmp_path).fails("crossfake faces bad.mp4 two.mp4 empty.png --frames 3 --json --out o").splitlines()
    assert lines[0].startswith("ERROR: bad.mp4: it does not open as a video")
    rows = [json.loads(line) for line in lines[1:]]
    expected = [("two.mp4", frame, track) for frame in (0, 4, 8) for track in (0, 1)]
    assert [(row["file"], row["frame"], row["track"]) for row in rows] == expected
    assert all((row["box"][2] < 210) == (row["track"] == 0) for row in rows)
    crops = list((tmp_path / "o").rglob("*.png"))
    assert len(crops) == 6
    assert all(cv2.imread(str(crop)).size for crop in crops)


def test_a_manifest_is_added_by_its_file_and_its_split_is_used(fresh, videos):
    (videos / "labels.csv").write_text("path,label,split\nreal/a.mp4,1,train\nreal/b.mp4,1,test\nfake/a_x.mp4,0,test\n")
    assert "--fake-label" in fresh.fails(f"crossfake add mine '{videos}/labels.csv'")
    output = fresh.run(f"crossfake add mine '{videos}/labels.csv' --fake-label 0")
    assert "2 real and 1 fake" in output
    assert "Its own test set is not used" in output  # its only fake is a test clip
    fresh.run(f"crossfake add tested '{videos}/labels.csv' --fake-label 0 --test-only")
    assert fresh.yaml("params.yaml")["datasets"]["tested"]["split"] == {"by": "official_test"}


def test_only_the_commands_on_a_study_run_its_code():
    commands = set(typer.main.get_command(app).commands)
    assert commands - set(STUDY_COMMANDS) == {"init", "upgrade", "predict", "calibrate", "faces"}
    assert set(STUDY_COMMANDS) <= commands


def test_dvc_sees_every_change_behind_a_link_to_a_folder(fresh, tmp_path):
    root, elsewhere = tmp_path / "set", tmp_path / "elsewhere"
    write_picture(root / "wrapped/real/a.png", scene(grey=1))
    fake = write_picture(elsewhere / "b.png", scene(grey=2))
    (root / "wrapped/fake").symlink_to(elsewhere)
    (elsewhere / "broken.png").symlink_to(tmp_path / "nothing")
    mode = fake.stat().st_mode
    fresh.run(f"crossfake add mine {root}")

    def contents():
        fresh.run("dvc repro extract_frames")
        return pd.read_parquet(fresh.root / "data/frames/mine/index.parquet").set_index("video")["content"].fillna("")

    first = contents()
    assert first.map(bool).to_dict() == {"real/a.png": True, "fake/b.png": True, "fake/broken.png": False}
    assert fresh.stages_run("dvc repro extract_frames") == {"mirror_links@mine"}
    write_picture(fake, scene(grey=3))
    write_picture(elsewhere / "c.png", scene(grey=4))
    second = contents()
    assert (second["real/a.png"] == first["real/a.png"], second["fake/b.png"] == first["fake/b.png"]) == (True, False)
    assert "fake/c.png" in second
    assert fake.stat().st_mode == mode
    assert str(tmp_path) not in (fresh.root / "dvc.lock").read_text()
