"""The audit for shortcuts."""

import numpy as np
import pandas as pd
import pytest
from media_files import scene, write_video

from crossfake.datasets.index import FrameSettings, write_index
from crossfake.datasets.settings import DatasetSettings
from crossfake.datasets.tree import Tree
from crossfake.evaluation.audit import audit, clip_properties
from crossfake.faces.backdrop import measure_backdrop
from crossfake.faces.extract import extract_faces
from crossfake.faces.finder import FaceSettings
from crossfake.faces.store import FaceStore


def dataset(rng, labels, groups):
    """Properties that belong mostly to a clip's group, and so say nothing of a label that is drawn apart from them."""
    clips = pd.DataFrame(
        {"video": range(len(labels)), "label": labels, "group": groups, "source": groups, "subject": groups}
    )
    values = {name: rng.normal(size=len(labels))[groups] + rng.normal(0, 0.2, len(labels)) for name in "abcd"}
    return clips, pd.DataFrame(values | {"codec": rng.choice(["x", "y"], len(labels))[groups]})


@pytest.mark.parametrize("shuffled", ["clips", "groups", "within pairs"])
def test_shuffled_labels_raise_at_most_one_false_alarm_in_twenty(shuffled, monkeypatch):
    monkeypatch.setattr("crossfake.evaluation.audit.auc_interval", lambda *arrays: None)
    rng, groups, alarms = np.random.default_rng(0), np.arange(48) // (2 if shuffled == "within pairs" else 4), 0
    for _ in range(80):
        labels = {
            "clips": rng.permutation(48) % 2,
            "groups": rng.permutation(12)[groups % 12] % 2,
            "within pairs": (rng.integers(2, size=24)[groups] + np.arange(48)) % 2,
        }[shuffled]
        alarms += audit(*dataset(rng, labels, groups))["shortcut"]
    assert alarms <= 4


@pytest.mark.parametrize("paired", [True, False])
def test_a_codec_that_only_half_the_reals_have_is_found_and_named(paired):
    labels = np.arange(90) % 2
    clips, properties = dataset(np.random.default_rng(0), labels, np.arange(90) // (1 + paired))
    found = audit(clips, properties.assign(codec=np.where(np.arange(90) % 4 == 0, "h264", "mpeg4")))
    assert (found["shortcut"], found["properties"]) == (True, ["codec"])
    assert found["auc_low"] < found["auc"] < found["auc_high"]
    shown = found["by_class"]["codec"]
    assert (shown["real"], shown["fake"]) == ({"h264": 23, "mpeg4": 22}, {"h264": 0, "mpeg4": 45})


def test_a_difference_too_small_to_use_is_no_shortcut():
    rng, labels = np.random.default_rng(0), np.arange(4000) % 2
    clips, properties = dataset(rng, labels, np.arange(4000))
    found = audit(clips, properties.assign(a=properties["a"] + 0.25 * labels))
    assert (found["shortcut"], found["p_value"]) == (False, 0.0025)


def test_the_background_is_measured_without_the_face():
    pixels = np.full((200, 200, 3), 100, np.uint8)
    pixels[:, ::2], pixels[70:130, 70:130] = 110, 255
    found = measure_backdrop(pixels, np.array([[80, 80, 120, 120.0]]))
    assert (found.brightness, found.sharpness) == (pytest.approx(105, abs=0.2), pytest.approx(20, abs=3))


@pytest.mark.parametrize("reencode", [None, 23])
def test_videos_of_two_codecs_are_flagged_until_they_are_encoded_alike(tmp_path, reencode):
    for person in range(10):
        frames = [scene((person, 20, 20, 120), shape=(160, 160))] * 3
        write_video(tmp_path / f"set/real/{person}.mp4", frames)
        write_video(tmp_path / f"set/fake/{person}_fake.avi", frames, "mpeg4", b="2000000")
    (side := tmp_path / "side").mkdir()
    settings = DatasetSettings(root="", layout="folders", reencode=reencode)
    write_index(Tree(tmp_path / "set"), settings, None, FrameSettings(per_video=2), tmp_path / "frames", side)
    clips = extract_faces(tmp_path / "set", tmp_path / "frames", FaceSettings(), tmp_path / "faces", side)
    properties = clip_properties(FaceStore(tmp_path / "faces"))
    assert properties[["frame rate", "length", "resolution"]].drop_duplicates().values.tolist() == [[25, 3, 160]]
    found = audit(clips.assign(group=clips["source"], subject=clips["source"]), properties)
    assert ({"codec", "container"} <= set(found["properties"])) == found["shortcut"] == (not reencode)
