import json

import pytest
from media_files import read_dataset, touch

from crossfake.core.errors import UserError
from crossfake.datasets.layouts import recognise
from crossfake.datasets.links import walk
from crossfake.datasets.tree import Tree


def read(root, **options):
    listing = read_dataset(root, **options)
    return {clip.video: (clip.label, clip.source, clip.target, clip.donor) for clip in listing.clips}, listing.sides


@pytest.mark.parametrize("under", ["", "fake_videos/"])
def test_uadfv(tmp_path, under):
    real, fake = f"{under}real/0007.mp4", f"{under}fake/0007_fake.mp4"
    assert recognise(Tree(touch(tmp_path, real, fake))) == "uadfv"
    assert read(tmp_path)[0] == {real: (0, "0007", None, None), fake: (1, "0007", None, None)}


def test_celebdf_takes_labels_from_folders_and_sides_from_the_list(tmp_path):
    expected = {
        "Celeb-real/id0_0003.mp4": (0, "id0_0003", "id0", None),
        "YouTube-real/00001.mp4": (0, "00001", None, None),
        "Celeb-synthesis/id0_id12_0003.mp4": (1, "id0_0003", "id0", "id12"),
    }
    assert read(touch(tmp_path, *expected), test_only=True) == (expected, {})
    lines = "\ufeff1 YouTube-real\\00001.mp4 \r\n\r\n0 Celeb-synthesis/id0_id12_0003.mp4\r\n"
    (tmp_path / "List_of_testing_videos.txt").write_bytes(lines.encode())
    assert read(tmp_path) == (expected, dict(zip(expected, ["train", "test", "test"], strict=True)))
    assert list(read(tmp_path, test_only=True)[0]) == list(expected)[1:]
    (tmp_path / "List_of_testing_videos.txt").write_text("1,YouTube-real/00001.mp4")
    with pytest.raises(UserError, match="line 1"):
        read(tmp_path)


def test_faceforensics_methods_compression_and_lists(tmp_path):
    reals = {level: f"original_sequences/youtube/{level}/videos/001.mp4" for level in ("c23", "c40")}
    fake = "manipulated_sequences/{}/{}/videos/001_002.mp4".format
    others = [
        "original_sequences/actors/c23/videos/01__walk.mp4",
        "manipulated_sequences/DeepFakeDetection/c23/videos/01_02__walk__AB.mp4",
        fake("Deepfakes", "masks"),
    ]
    fakes = [fake("Deepfakes", "c23"), fake("FaceShifter", "c23"), fake("Deepfakes", "c40")]
    touch(tmp_path, *reals.values(), *fakes, *others)
    assert list(read(tmp_path)[0]) == [reals["c23"], *fakes[:2]]
    assert list(read(tmp_path, compression="c40")[0]) == [reals["c40"], fakes[2]]
    chosen = {reals["c23"]: (0, "001", "001", None), fakes[1]: (1, "001", "001", "002")}
    assert read(tmp_path, methods=["FaceShifter"]) == (chosen, {})
    with pytest.raises(UserError, match="Choose methods from: Deepfakes"):
        read(tmp_path, methods=["FaceShifter"], compression="c40")

    (tmp_path / "splits").mkdir()
    for side, pairs in (("train", [["003", "004"]]), ("val", [["002", "001"]]), ("test", [])):
        (tmp_path / "splits" / f"{side}.json").write_text(json.dumps(pairs))
    assert set(read(tmp_path)[1].values()) == {"val"}
    (tmp_path / "splits/test.json").write_text('[["001", "009"]]')
    with pytest.raises(UserError, match="lists 001, and so does val"):
        read(tmp_path)


def test_dfdc_reads_the_parts_on_disk(tmp_path):
    touch(tmp_path, "dfdc_train_part_0/a.mp4", "dfdc_train_part_1/b.mp4")
    parts = [
        {"a.mp4": {"label": "REAL"}},
        {name: {"label": "FAKE", "original": "a.mp4"} for name in ("b.mp4", "c.mp4")},
    ]
    for number, metadata in enumerate(parts):
        (tmp_path / f"dfdc_train_part_{number}/metadata.json").write_text(json.dumps(metadata))
    assert list(read(tmp_path)[0].values()) == [(0, "a", None, None), (1, "a", None, None)]
    with pytest.raises(UserError, match=r"d\.mp4 has no label"):
        read(touch(tmp_path, "dfdc_train_part_1/d.mp4"))


def test_folders_pair_a_fake_with_the_longest_real_stem(tmp_path):
    touch(tmp_path, "Real/7/1.png", "Real/7/2.png", "Real/7_b.JPG", "Real/more/70.mp4", "Real/._7.mp4", "Real/a.txt")
    touch(tmp_path, "fake/7_fake/1.png", "fake/7_b_c.jpg", "fake/70_x_y.mp4", "fake/77.mp4")
    assert {video: clip[:2] for video, clip in read(tmp_path)[0].items()} == {
        "Real/7": (0, "7"),
        "Real/7_b.JPG": (0, "7_b"),
        "Real/more/70.mp4": (0, "70"),
        "fake/7_fake": (1, "7"),
        "fake/7_b_c.jpg": (1, "7_b"),
        "fake/70_x_y.mp4": (1, "70"),
        "fake/77.mp4": (1, "77"),
    }


@pytest.mark.parametrize(
    ("real", "fake"),
    [
        ("{}_real.mp4", "{}_fake.mp4"),
        ("id{}_0003.mp4", "id{}_id9_0003.mp4"),
        ("v{}_00{frame}.png", "v{}_x_01{frame}.png"),
        ("v{}_Frame{frame}.png", "v{}_x {frame}.png"),
        ("v{}_{frame}_0.png", "v{}_{frame}_face.png"),
        ("real_00{}_{frame}.png", "real_00{}_x_{frame}.png"),
        ("v{}/video.mp4", "v{}_x/video.mp4"),
        ("v{}-frame{frame}.jpg", "v{}_xframe{frame}.jpg"),
    ],
)
def test_folders_link_the_clips_of_one_recording(tmp_path, real, fake):
    names = [
        {name.format(number, frame=frame) for name in (f"real/{real}", f"fake/{fake}") for frame in (1, 2)}
        for number in range(3)
    ]
    clips = read(touch(tmp_path, *set().union(*names)))[0]
    assert [len({clips[name][1] for name in recording}) for recording in names] == [1, 1, 1]
    assert len({clip[1] for clip in clips.values()}) == 3


def test_numbered_pictures_stay_apart(tmp_path):
    touch(tmp_path, *(f"{label}/{label}_{number}.jpg" for label in ("real", "fake") for number in range(5)))
    assert len({clip[1] for clip in read(tmp_path)[0].values()}) == 10


def test_a_linked_folder_is_refused_because_dvc_cannot_see_into_it(tmp_path):
    touch(tmp_path, "set/real/a.mp4", "set/fake/b.mp4", "elsewhere/c.mp4")
    (tmp_path / "set/fake/more").symlink_to(tmp_path / "elsewhere")
    with pytest.raises(UserError, match="DVC cannot see"):
        read(tmp_path / "set")


def test_wrapping_folders_and_litter_change_nothing(tmp_path):
    names = ["REAL/é 1.MP4", "Fake/é 1_x.mp4"]
    clean = read(touch(tmp_path / "clean", *names))[0]
    litter = ["__MACOSX/set/REAL/._a.mp4", "README.txt", "zip/set/REAL/@eaDir/1.jpg", "zip/set/Fake/.DS_Store"]
    root = touch(tmp_path / "wrapped", *(f"zip/set/{name}" for name in names), *litter)
    assert Tree(root).top == root / "zip/set"
    clips = read_dataset(root).clips
    assert [(clip.video, clip.source) for clip in clips] == [(f"zip/set/{name}", clean[name][1]) for name in names]
    assert len(read(touch(tmp_path / "doubled", "real/real/a.png", "real/real/b.png", "fake/c.png"))[0]) == 3


def test_a_partial_download_says_how_much_is_missing(tmp_path):
    touch(tmp_path, "A.MP4")
    (tmp_path / "metadata.json").write_text(json.dumps({f"{name}.mp4": {"label": "REAL"} for name in "abc"}))
    listing = read_dataset(tmp_path)
    assert (len(listing.clips), listing.absent) == (1, 2)


def test_a_ring_of_links_is_named(tmp_path):
    (touch(tmp_path, "real/a.mp4") / "real/up").symlink_to(tmp_path)
    with pytest.raises(UserError, match="link to a folder that holds it"):
        list(walk(tmp_path / "real"))
