import shutil

import cv2
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from media_files import scene, touch, write_pairs, write_picture, write_video

from crossfake.core.errors import UnreadableError, UserError
from crossfake.datasets.index import FrameSettings, write_index
from crossfake.datasets.settings import DatasetSettings
from crossfake.datasets.tree import Tree
from crossfake.faces import finder, mtcnn, packs, store, tracks
from crossfake.faces.crops import ROW, Face, crop_face
from crossfake.faces.extract import count_losses, extract_faces
from crossfake.faces.finder import FaceSettings
from crossfake.faces.mtcnn import Mtcnn
from crossfake.splits.changed import UNKNOWN, changed_tracks


def find_tracks(frames, settings):
    return finder.find_tracks(frames, settings, lambda face: face)


def link_tracks(frames, min_confidence):
    return tracks.link_tracks(frames, min_confidence, lambda face: face)


def extract(root, folder, **settings):
    for name in ("index", "packs"):
        (folder / name).mkdir(parents=True, exist_ok=True)
    shutil.rmtree(folder / "faces", ignore_errors=True)
    write_index(
        Tree(root),
        DatasetSettings(root="", layout="folders"),
        None,
        FrameSettings(),
        folder / "frames",
        folder / "index",
    )
    return extract_faces(root, folder / "frames", FaceSettings(**settings), folder / "faces", folder / "packs")


def frames_of(tracks):
    return [[face.frame for face in track] for track in tracks]


def face(frame, x, side, confidence):
    return Face(
        frame, confidence, np.array([x, 0, x + side, side], float), scene(shape=(8, 8)), np.array([0, 0, 8, 8]), None
    )


@pytest.mark.parametrize("spacing", [1, 10])
@pytest.mark.parametrize("entry", [3, 21, 39])
def test_a_face_that_enters_is_found_from_its_entry(entry, spacing):
    alone, together = scene((0, 10, 20, 200)), scene((0, 10, 20, 200), (5, 340, 40, 100))
    frames = [(time * spacing, together if time >= entry else alone) for time in range(40)]
    indices = [index for index, _ in frames]
    assert frames_of(find_tracks(frames, FaceSettings())) == [indices, indices[entry:]]


def test_a_short_shot_between_two_cuts_is_searched():
    alone, other = scene((0, 10, 20, 200)), scene((0, 10, 20, 200), (5, 340, 40, 100), grey=200)
    frames = list(enumerate([alone] * 3 + [other] * 2 + [alone] * 3))
    assert frames_of(find_tracks(frames, FaceSettings())) == [list(range(8)), [3, 4]]


def test_a_moving_face_that_leaves_and_returns_is_one_track():
    frames = [(time, scene() if time in (4, 5) else scene((0, 25 * time, 20, 200))) for time in range(10)]
    assert frames_of(find_tracks(frames, FaceSettings())) == [[0, 1, 2, 3, 6, 7, 8, 9]]


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_cuda_finds_the_faces_that_the_cpu_finds():
    pixels = scene((0, 10, 20, 200), (5, 340, 40, 100))
    on_cpu, on_cuda = (np.sort(Mtcnn(40, device).search(pixels), axis=0) for device in ("cpu", "cuda"))
    assert len(on_cpu) == 2
    np.testing.assert_allclose(on_cuda, on_cpu, atol=1)


@pytest.mark.parametrize("shape", [(1, 1), (11, 300), (39, 39), (240, 480)])
def test_a_picture_without_a_face_has_no_track(shape):
    assert find_tracks([(0, scene(shape=shape))], FaceSettings()) == []


@pytest.mark.parametrize(
    ("frames", "side", "confidence"),
    [(32, 300, 0.95), (10, 300, 0.999), (32, 60, 0.999)],
    ids=["wall", "inset", "crowd"],
)
def test_the_main_track_is_the_subject(frames, side, confidence):
    rival = [[face(time, 900, side, confidence)] if time < frames else [] for time in range(32)]
    tracks = link_tracks([[*others, face(time, 0, 150, 0.985)] for time, others in enumerate(rival)], 0.9)
    assert [(len(track), track[0].box[0]) for track in tracks] == [(32, 0), (frames, 900)]


def test_a_track_goes_on_with_the_sure_face_after_a_jump():
    frames = [[face(0, 0, 100, 0.999)], [face(1, 10, 100, 0.85), face(1, 70, 100, 0.999)]]
    assert [[found.box[0] for found in track] for track in link_tracks(frames, 0.9)] == [[0, 70]]


@given(x=st.integers(-30, 90), y=st.integers(-30, 70), side=st.integers(35, 150))
def test_a_crop_is_a_part_of_the_picture_and_never_padded(x, y, side):
    pixels = np.dstack([*np.mgrid[:80, :100], np.ones((80, 100))]).astype(np.uint8)  # each pixel says where it is
    found = crop_face(0, pixels, np.array([x, y, x + side, y + side, 1, *[0] * 10], float), max_size=384)
    (top, left, _), (height, width, _) = found.pixels[0, 0].tolist(), found.pixels.shape
    assert np.array_equal(found.pixels, pixels[top : top + height, left : left + width])
    assert found.box.tolist() == [max(x, 0), max(y, 0), min(x + side, 100), min(y + side, 80)]
    assert (found.crop_box + np.array([left, top, left, top])).tolist() == found.box.tolist()


def test_a_large_crop_is_capped_with_its_box():
    found = crop_face(0, scene(shape=(900, 900)), np.array([200, 200, 600, 600, 1, *[400] * 10], float), max_size=300)
    assert found.pixels.shape == (300, 300, 3)
    assert (found.crop_box.tolist(), found.landmarks[0].tolist()) == ([50, 50, 250, 250], [150, 150])


def test_the_store_is_lossless_and_losses_are_counted_per_class(tmp_path, monkeypatch):
    monkeypatch.setattr(packs, "SHARD_BYTES", 1)
    root, portrait = touch(tmp_path / "set", "fake/broken.mp4", "real/broken.png"), scene((0, 10, 20, 200))
    write_video(root / "real/half.mp4", [portrait] * 3 + [scene()] * 2)
    write_video(root / "fake/nobody.mp4", [scene()] * 4)
    write_picture(root / "fake/still.png", portrait)
    with pytest.raises(UserError, match="1 of 2 real clips are unreadable"):
        extract(root, tmp_path)
    losses = count_losses(extract(root, tmp_path, max_unreadable=0.5))
    keys = ("clips", "clips_unreadable", "clips_without_face", "frames", "frames_without_face")
    assert {name: [counts[key] for key in keys] for name, counts in losses.items()} == {
        "real": [2, 1, 0, 5, 2],
        "fake": [3, 1, 1, 5, 4],
    }
    faces = store.FaceStore(tmp_path / "faces")
    assert faces.faces["video"].tolist() == ["real/half.mp4"] * 3 + ["fake/still.png"]
    pixels, box = faces.read(3)
    (x0, y0, x1, y1), (left, top, right, bottom) = map(int, box), map(int, faces.faces["box"][3])
    assert np.array_equal(pixels[y0:y1, x0:x1], portrait[top:bottom, left:right])


@pytest.mark.parametrize("other", [2, 5, 9, 13, 22])
def test_a_cut_to_another_person_in_the_same_place_starts_a_new_track(other):
    people = [0] * 4 + [other] * 3 + [0] * 2
    frames = list(enumerate(scene((person, 100, 20, 200)) for person in people))
    assert frames_of(find_tracks(frames, FaceSettings())) == [[0, 1, 2, 3, 7, 8], [4, 5, 6]]


def test_two_people_who_change_places_keep_their_tracks():
    frames = list(enumerate([scene((0, 0, 20, 150), (5, 150, 20, 150)), scene((5, 0, 20, 150), (0, 150, 20, 150))]))
    assert all(
        len({face.box[0] < 150 for face in track}) == len(track) for track in find_tracks(frames, FaceSettings())
    )


def test_a_fade_does_not_break_a_track():
    pixels = scene((0, 100, 20, 200))
    frames = [(time, (pixels * (1 - 0.05 * time)).astype(np.uint8)) for time in range(10)]
    assert frames_of(find_tracks(frames, FaceSettings())) == [list(range(10))]


def test_a_face_cut_by_the_edge_has_a_crop():
    (found,) = find_tracks([(0, np.ascontiguousarray(scene((0, 0, 20, 200))[:, 52:]))], FaceSettings())[0]
    assert found.box[0] == 0
    assert min(found.pixels.shape[:2]) > 60


def test_a_crowd_over_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr(mtcnn, "MOST_FACES", 1)
    with pytest.raises(UnreadableError, match="than the limit of 1"):
        find_tracks([(0, scene((0, 10, 20, 200), (5, 340, 40, 100)))], FaceSettings())


@pytest.mark.parametrize("seed", range(5))
def test_small_levels_on_one_sheet_give_what_each_gives_alone(seed):
    detector, rng = Mtcnn(40, "cpu"), np.random.default_rng(seed)
    sizes = 2 * np.round(rng.integers(24, 100, 2) * 0.709 ** np.arange(5)[:, None]).astype(int)
    levels = [rng.integers(0, 256, (*size, 3), np.uint8) for size in sizes]
    for level, grid in zip(levels, detector._on_one_sheet(levels), strict=True):
        np.testing.assert_allclose(grid, detector.pnet(level[None])[0], atol=1e-5)


def test_the_same_pictures_in_another_file_are_the_same_content(tmp_path):
    pixels = scene((0, 10, 20, 200))
    for name, picture in (("real/a.png", pixels), ("real/b.bmp", pixels), ("fake/c.png", pixels[::, ::-1])):
        write_picture(tmp_path / "set" / name, picture)
    first, second, third = extract(tmp_path / "set", tmp_path)["content"]
    assert first == second != third


def test_only_new_changed_or_damaged_work_is_done_again_and_nothing_is_stored_twice(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(packs, "SHARD_BYTES", 200_000)
    root, kept = write_pairs(tmp_path / "set", range(6)), tmp_path / "kept"

    def stored(folder):
        return {path.name: path.read_bytes() for path in (folder / "faces").iterdir()}

    extract(root, kept)
    before = stored(kept)
    write_picture(root / "real/00.png", scene((7, 10, 20, 200)))
    write_picture(root / "fake/3_fake.png", scene((8, 10, 20, 200)))
    (root / "real/5.png").rename(root / "real/55.png")
    extract(root, kept)
    assert "in 2 clips; 11 were done" in capsys.readouterr().out
    assert set(before.values()) & set(stored(kept).values())
    assert sorted(path.stat().st_ino for path in (kept / "packs").iterdir()) == sorted(
        path.stat().st_ino for path in (kept / "faces").glob("*.bin")
    )
    extract(root, tmp_path / "anew")
    assert stored(kept) == stored(tmp_path / "anew")
    with (kept / "faces/shard-00000.bin").open("r+b") as shard:
        shard.write(b"damage")
    extract(root, kept)
    assert stored(kept) == stored(tmp_path / "anew")


@pytest.mark.parametrize(
    ("frames", "side", "confidences", "counts"),
    [
        (32, 60, [0.999], True),
        (32, 110, [0.95], True),
        (10, 110, [0.92, 0.93, 0.99], True),
        (9, 215, [0.85, 0.93, 0.95], False),
        (31, 52, [0.95, 0.95, 0.99], False),
        (7, 110, [0.999], False),
    ],
    ids=["second person", "swapped", "swapped and brief", "wall", "picture on the wall", "passer-by"],
)
def test_who_counts_as_a_person_in_the_video(frames, side, confidences, counts):
    main, other = np.zeros(32, ROW), np.zeros(frames, ROW)
    main["box"], main["confidence"] = (0, 0, 150, 150), 0.8
    other["box"], other["confidence"] = (0, 0, side, side), np.resize(confidences, frames)
    assert tracks.lasting([main, other], 32) == [True, counts]


def test_every_person_is_stored_and_the_changed_one_is_found_from_the_original(tmp_path):
    both = scene((0, 10, 20, 200), (5, 300, 40, 150))
    second = both.copy()
    second[90:150, 345:405] = cv2.blur(both, (7, 7))[90:150, 345:405]
    for name, pixels in (
        ("real/a", both),
        ("fake/a_x", second),
        ("fake/b_x", second[:, ::-1]),
        ("fake/a_y", both // 4 * 4),
    ):
        write_video(tmp_path / f"set/{name}.mp4", [pixels] * 3, crf="18")
    assert extract(tmp_path / "set", tmp_path)[["faces", "main_faces"]].values.tolist() == [[6, 3]] * 4
    faces = store.FaceStore(tmp_path / "faces")
    assert faces.faces["track"].tolist() == [0, 0, 0, 1, 1, 1] * 4
    found = changed_tracks(faces.clips_with_faces(), faces.crops)
    assert found.to_dict() == {"fake/a_x.mp4": 1, "fake/a_y.mp4": UNKNOWN, "fake/b_x.mp4": UNKNOWN}


def test_a_video_whose_size_changes_midway_keeps_its_track(tmp_path):
    pixels = scene((0, 250, 20, 200))
    halves = (
        write_video(tmp_path / f"{size}.ts", [cv2.resize(pixels, None, fx=size, fy=size)] * 5) for size in (1, 0.5)
    )
    (tmp_path / "set/real").mkdir(parents=True)
    (tmp_path / "set/real/a.ts").write_bytes(b"".join(half.read_bytes() for half in halves))
    assert extract(tmp_path / "set", tmp_path)[["frames", "faces", "main_faces"]].values.tolist() == [[10, 10, 10]]


def test_no_flipped_bit_in_a_stored_face_passes_unnoticed(tmp_path):
    extract(write_pairs(tmp_path / "set", [0]), tmp_path)
    crops, rng = store.FaceStore(tmp_path / "faces").crops, np.random.default_rng(0)
    whole = crops.shards[0].read_bytes()
    for at in rng.integers(crops.rows["length"][0], size=200):
        crops.shards[0].write_bytes(whole[:at] + bytes([whole[at] ^ 1 << rng.integers(8)]) + whole[at + 1 :])
        with pytest.raises(UserError, match="is damaged"):
            crops[0]
