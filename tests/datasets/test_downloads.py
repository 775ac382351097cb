"""Datasets as people download them. Each kind of tree comes in several spellings and at several depths."""

import json
import shutil

import numpy as np
import pytest
from media_files import read_dataset, scene, touch, write_picture, write_video

from crossfake.core.errors import UserError
from crossfake.datasets.demo import load_portrait
from crossfake.video.reader import choose_frames

PEOPLE = range(12)


def names(*patterns, people=PEOPLE, **ranges):
    """Each pattern for each person `p`, whose partner is `q`, and for each value of `n`."""
    return list(
        dict.fromkeys(
            pattern.format(p=p, q=p ^ 1, n=n) for pattern in patterns for p in people for n in ranges.get("n", [0, 1])
        )
    )


def read(root, *patterns, **options):
    listing = read_dataset(touch(root, *names(*patterns)), **options)
    media = {path.relative_to(root).as_posix() for path in root.rglob("*") if path.suffix in (".mp4", ".png", ".jpg")}
    used = {file for file in media for clip in listing.clips if clip.video in (file, file.rpartition("/")[0])}
    assert (used | listing.ignored.keys(), used & listing.ignored.keys()) == (media, set())
    return listing


def counts(listing):
    return [sum(clip.label == label for clip in listing.clips) for label in (0, 1)]


def originals(listing):
    """How many recordings there are, if every fake has one among the reals."""
    reals, fakes = ({clip.source for clip in listing.clips if clip.label == label} for label in (0, 1))
    assert fakes <= reals
    return len(reals)


@pytest.mark.parametrize(
    ("real", "fake"),
    [
        ("0_real/{p}.mp4", "1_fake/{p}_fake.mp4"),
        ("set/v2/Real Videos/{p}.mp4", "set/v2/Fake Videos/{p}.mp4"),
        ("videos_real/a{p}.mp4", "videos_fake/a{p}_x.mp4"),
        ("pristine/a{p}.mp4", "Manipulated/deep/er/a{p}_x.mp4"),
        ("fake_videos/real/a{p}.mp4", "fake_videos/fake/a{p}_x.mp4"),
        ("real_and_fake_face/training_real/a{p}.jpg", "real_and_fake_face/training_fake/a{p}_x.jpg"),
        ("NonFake/a{p}.mp4", "DeepFake/a{p}_x.mp4"),
        ("a{p}_real.mp4", "a{p}_fake.mp4"),
        ("real/a{p}/00{n}.png", "fake/a{p}_fake/00{n}.png"),
        ("real/a{p}/frames/00{n}.png", "fake/a{p}_real_looking/frames/00{n}.png"),
        ("frames/real/a{p}/frame_{n}.jpg", "frames/fake/a{p}_x/frame_{n}.jpg"),
        ("a{p}/real/00{n}.png", "a{p}/fake/00{n}.png"),
        ("original/{p:03}.mp4", "MyNet/{p:03}_{q:03}.mp4"),
        ("Celeb-real/frames/id{p}_0000/00{n}.png", "Celeb-synthesis/frames/id{p}_id{q}_0000/00{n}.png"),
    ],
)
def test_the_class_and_the_clip_are_found_at_any_depth(tmp_path, real, fake):
    listing = read(tmp_path, real, fake)
    assert (counts(listing), originals(listing), listing.ignored) == ([12, 12], 12, {})


def test_folders_named_0_and_1_need_the_users_word(tmp_path):
    with pytest.raises(UserError, match="--fake-label"):
        read(tmp_path, "0/a{p}.mp4", "1/a{p}_x.mp4", "1/a{p}_y.mp4")
    assert counts(read(tmp_path, fake_label=1)) == counts(read(tmp_path, fake_label=0))[::-1] == [12, 24]


@pytest.mark.parametrize("second", ["fake_part2", "fake 2", "Fake-2", "fakes/more", "more_fakes", "fake (1)"])
def test_a_download_in_parts_is_whole(tmp_path, second):
    touch(tmp_path, *names(second + "/{p}_fake.mp4", people=range(8, 12)))
    listing = read(touch(tmp_path, *names("fake/{p}_fake.mp4", people=range(8))), "real/{p}.mp4")
    assert (counts(listing), originals(listing)) == ([12, 12], 12)


@pytest.mark.parametrize(
    ("real", "fakes", "named"),
    [
        ("FF++/original/{p:03}.mp4", "FF++/{method}/{p:03}_{q:03}.mp4", True),
        ("real/{p:03}.mp4", "fake/{method}/c23/{p:03}_{q:03}.mp4", True),
        (
            "original_sequences/youtube/c23/frames/{p:03}/0{n}.png",
            "manipulated_sequences/{method}/c23/frames/{p:03}_{q:03}/0{n}.png",
            True,
        ),
        ("Celeb-real/id{p}_0000.mp4", "Celeb-synthesis/FaceSwap/{method}/id{p}_id{q}_0000.mp4", True),
        ("real/{p}.mp4", "fake/{method}/{p}.mp4", False),
        ("{method}/0_real/a{p}.mp4", "{method}/1_fake/a{p}.mp4", False),
    ],
)
def test_methods_are_found_at_any_depth(tmp_path, real, fakes, named):
    patterns = [
        pattern.replace("{method}", method) for pattern in (real, fakes) for method in ("Deepfakes", "FaceShifter")
    ]
    for name in names(*patterns):
        touch(tmp_path, name).joinpath(name).write_text(name.partition("/")[2])
    listing = read_dataset(tmp_path)
    assert (counts(listing), originals(listing)) == ([12, 24], 12)
    assert {clip.method for clip in listing.clips} == {None, "Deepfakes", "FaceShifter"}
    assert all(bool(clip.target) == named and bool(clip.donor) == (named and clip.label) for clip in listing.clips)


@pytest.mark.parametrize(
    "frames",
    [
        "{c}/frames/{v}/00{n}.png",
        "{c}/{v}/{n}.jpg",
        "{c}/{v}_frames/{n}.jpg",
        "frames/{c}/{v}/{n}.png",
        "processed/{c}/frames_256/{v}/{n}.png",
        "{c}/{v}_00{n}.png",
        "{c}/masks/{v}/{n}.png",
    ],
)
def test_frames_beside_their_videos_are_not_counted_twice(tmp_path, frames):
    both = [("real", "{p:04}"), ("fake", "{p:04}_fake")]
    patterns = [pattern.replace("{c}", c).replace("{v}", v) for pattern in ("{c}/{v}.mp4", frames) for c, v in both]
    listing = read(tmp_path, *patterns)
    assert (counts(listing), len(listing.ignored)) == ([12, 12], 48)
    assert all(clip.video.endswith(".mp4") for clip in listing.clips)


@pytest.mark.parametrize(
    "pattern", ["{s}/{c}/{c}_{p}.jpg", "{c}/{s}/{p}.jpg", "Dataset/{c}_{s}/{p:05}.png", "{s}/{c}/{p}/{n}.png"]
)
def test_a_dataset_that_is_already_split_keeps_its_sides_and_its_numbers_link_nothing_across_them(tmp_path, pattern):
    sides = {"Train": "train", "valid": "val", "test": "test"}
    listing = read(tmp_path, *(pattern.replace("{s}", s).replace("{c}", c) for s in sides for c in ("real", "fake")))
    assert counts(listing) == [36, 36]
    assert all(
        sides[next(s for s in sides if s in clip.video.replace("Dataset", ""))] == listing.sides[clip.video]
        for clip in listing.clips
    )
    assert len({(clip.source, listing.sides[clip.video]) for clip in listing.clips}) == len(
        {clip.source for clip in listing.clips}
    )


def test_frames_of_one_video_on_two_given_sides_stay_linked(tmp_path):
    listing = read(tmp_path, "train/real/v{p}_00{n}.png", "test/real/v{p}_01{n}.png", "train/fake/v{p}_x_00{n}.png")
    assert originals(listing) == 12


@pytest.mark.parametrize(
    "name", ["batch{b}/{h}.jpg", "{b:05}/{p:05}.png", "progan/car{b}/seed{p:04}.png", "images/{p}.png"]
)
def test_a_folder_of_strangers_is_not_one_clip(tmp_path, name):
    for label in ("real", "fake"):
        for p in range(20):
            path = name.format(b=p // 10, p=p, h=f"{label[0]}{p * 2654435761 % 2**32:x}")
            write_picture(tmp_path / label / path, load_portrait(p)[0][:, :: 1 if label == "real" else -1])
    listing = read(tmp_path)
    assert (counts(listing), len({clip.source for clip in listing.clips if not clip.label})) == ([20, 20], 20)


def test_a_folder_of_real_frames_is_one_clip(tmp_path):
    for p in range(3):
        for frame in range(6):
            write_picture(tmp_path / f"real/{p}/{frame}.png", np.roll(load_portrait(p)[0], 2 * frame, axis=1))
    assert counts(read(tmp_path)) == [3, 0]


@pytest.mark.parametrize(
    ("real", "fake"),
    [
        ("real/vid{p}/{n}/0.png", "fake/vid{p}_fake/{n}/0.png"),
        ("real/vid{p}/seg_{n}.mp4", "fake/vid{p}_fake/seg_{n}.mp4"),
        ("real/rec{p}/video{n}.mp4", "fake/rec{p}/video{n}.mp4"),
        ("real/vid{p}_seg{n}.mp4", "fake/vid{p}_fake_seg{n}.mp4"),
        ("real/vid{p}.mp4", "fake/vid{p}_x/{n}/0.png"),
    ],
)
def test_the_segments_of_a_video_stay_together(tmp_path, real, fake):
    listing = read(tmp_path, real, fake)
    assert (counts(listing)[1], originals(listing)) == (24, 12)
    assert len({clip.source for clip in listing.clips if clip.label}) == 12


@pytest.mark.parametrize("fake", ["p{q}_on_p{p}", "p{q}-to-p{p}", "p{p}_p{q}", "swap_p{p}_with_p{q}", "p{q} onto p{p}"])
def test_a_fake_is_linked_to_both_reals_that_it_names(tmp_path, fake):
    fakes = [clip for clip in read(tmp_path, "real/p{p}.mp4", f"fake/{fake}.mp4").clips if clip.label]
    assert {(clip.video, clip.source, clip.donor_source) for clip in fakes} == {
        (f"fake/{fake.format(p=p, q=p ^ 1)}.mp4", f"p{p}", f"p{p ^ 1}") for p in PEOPLE
    }


@pytest.mark.parametrize("fake", ["0_{p}", "{p}_0"])
def test_a_name_that_is_in_every_fake_links_nothing(tmp_path, fake):
    fakes = [clip for clip in read(tmp_path, "real/{p}.mp4", f"fake/{fake}.mp4").clips if clip.label]
    assert sorted((int(clip.source), clip.donor_source) for clip in fakes) == [(p, None) for p in PEOPLE]


@pytest.mark.parametrize(
    ("header", "row"), [("filename,label", "{}.mp4"), ("Video;Class", "{}"), ("file,label", "clips/{}.mp4")]
)
def test_a_file_of_labels_beside_the_clips(tmp_path, header, row):
    rows = [f"{row.format(name)}{header.strip('filenamVdobCs')}{label}" for label, name in enumerate("ab")]
    touch(tmp_path, "clips/a.mp4", "clips/b.mp4", "clips/c.mp4", "notes.csv")
    (tmp_path / "labels.csv").write_text("\n".join([header, *rows]))
    listing = read(tmp_path, fake_label=1)
    assert [(clip.video, clip.label) for clip in listing.clips] == [("clips/a.mp4", 0), ("clips/b.mp4", 1)]
    assert listing.ignored == {"clips/c.mp4": "the file of labels does not list them"}


@pytest.mark.parametrize("name", ["dfdc_train_part_3/a.mp4", "aagfhgtpmv.mp4"])
def test_a_part_of_dfdc_says_that_it_lacks_its_metadata(tmp_path, name):
    with pytest.raises(UserError, match=r"metadata\.json, which holds the labels, is missing"):
        read(tmp_path, name)


def test_dfdc_as_frames(tmp_path):
    touch(tmp_path, "test/metadata.json").joinpath("test/metadata.json").write_text(
        json.dumps({f"v{p}.mp4": {"is_fake": p % 3 == 0} for p in PEOPLE})
    )
    assert counts(read(tmp_path, "test/frames/v{p}/00{n}.png")) == [8, 4]


def test_the_actors_videos_name_both_people_and_are_not_mixed_in_unasked(tmp_path):
    actors = "original_sequences/actors/c23/videos/{p:02}__walk_down_hall.mp4"
    swaps = "manipulated_sequences/DeepFakeDetection/c23/videos/{p:02}_{q:02}__walk_down_hall__YVGY8LOK.mp4"
    alone = read(tmp_path, actors, swaps)
    assert (counts(alone), originals(alone)) == ([12, 12], 12)
    assert (alone.clips[-1].target, alone.clips[-1].donor) == ("actor11", "actor10")
    both = read(
        tmp_path,
        "original_sequences/youtube/c23/videos/{p:03}.mp4",
        "manipulated_sequences/Deepfakes/c23/videos/{p:03}_{q:03}.mp4",
    )
    assert set(both.ignored) == {clip.video for clip in alone.clips}
    assert read(tmp_path, methods=["DeepFakeDetection"]).clips == alone.clips


def test_originals_cut_from_one_recording_are_one_person(tmp_path):
    clips = read(tmp_path, "original/685.mp4", "original/687.mp4", "original/688.mp4", "Deepfakes/688_686.mp4").clips
    assert [(clip.source, clip.target, clip.donor) for clip in clips] == [
        ("685", "685", None),
        ("687", "685", None),
        ("688", "688", None),
        ("688", "688", "685"),
    ]


def test_a_real_face_with_a_fake_voice_is_real(tmp_path):
    folders = {"RealVideo-RealAudio": 0, "RealVideo-FakeAudio": 0, "FakeVideo-RealAudio": 1, "FakeVideo-FakeAudio": 1}
    patterns = [
        f"{folder}/African/men/id{{p:05}}/00109{'_id{q:05}_wavtolip' * label}.mp4" for folder, label in folders.items()
    ]
    listing = read(touch(tmp_path, "fake_audio/a.mp4"), *patterns)
    assert (counts(listing), originals(listing), len(listing.ignored)) == ([12, 24], 12, 13)  # each real counts once
    assert all(clip.label == folders[clip.video.split("/")[0]] and clip.target in clip.video for clip in listing.clips)
    assert {clip.method for clip in listing.clips} == {None}
    shutil.rmtree(tmp_path / "RealVideo-RealAudio")
    assert counts(read_dataset(tmp_path)) == [12, 24]


def test_of_a_partly_fake_video_only_the_fake_seconds_are_used(tmp_path):
    entries = [
        {"file": "train/0.mp4", "modify_video": False, "fake_periods": [], "original": None},
        {"file": "train/1.mp4", "modify_video": False, "fake_periods": [[0.4, 0.6]], "original": "train/0.mp4"},
        {
            "file": "test/2.mp4",
            "modify_video": True,
            "fake_periods": [[0.4, 0.6], [1.01, 1.1]],
            "original": "test/3.mp4",
        },
    ]
    touch(tmp_path, *(entry["file"] for entry in entries))
    (tmp_path / "metadata.min.json").write_text(
        json.dumps([entry | {"split": entry["file"].split("/")[0]} for entry in entries])
    )
    listing = read(tmp_path)
    assert [(clip.label, clip.source, len(clip.periods)) for clip in listing.clips] == [
        (0, "train/0.mp4", 0),
        (0, "train/0.mp4", 0),
        (1, "test/3.mp4", 2),
    ]
    assert list(listing.sides.values()) == ["train", "train", "test"]
    for name in ("a.mp4", "a.ts"):  # at 25 frames a second; the second has no index, and does not start at zero
        video = write_video(tmp_path / name, [scene(shape=(32, 32))] * 40)
        assert choose_frames(video, "all", periods=listing.clips[2].periods) == [10, 11, 12, 13, 14, 26]
        assert choose_frames(video, 2, periods=listing.clips[2].periods) == [10, 26]


def test_what_has_no_class_or_is_excluded_is_listed_with_the_reason(tmp_path):
    listing = read(tmp_path, "real/a{p}.mp4", "fake/a{p}_x.mp4", "unsorted/b.mp4", exclude=["real/a3.mp4"])
    assert "real or fake" in listing.ignored.pop("unsorted/b.mp4")
    assert "`exclude`" in listing.ignored.pop("real/a3.mp4")
    assert (counts(listing), listing.ignored) == ([11, 12], {})


@pytest.mark.parametrize("folder", ["african", "SomeMethod"])
def test_a_few_large_folders_of_numbered_clips_are_not_recordings(tmp_path, folder):
    listing = read(
        tmp_path, *(f"{label}/{folder}{letter}/{{p:03}}.mp4" for label in ("real", "fake") for letter in "abc")
    )
    assert originals(listing) == 12


@pytest.mark.parametrize(
    "doubtful",
    [
        "fake_rejected/a{p}.mp4",
        "original_backup/a{p}.mp4",
        "fake/audio_only/a{p}.mp4",
        "faceswap/source/a{p}.mp4",
        "deepfake_set/more/a{p}.mp4",
    ],
)
def test_a_clip_whose_class_is_in_doubt_is_listed_and_not_guessed(tmp_path, doubtful):
    inner = "deepfake_set/" * doubtful.startswith("deepfake_set")
    listing = read(touch(tmp_path, "notes/a.txt"), inner + "real/a{p}.mp4", inner + "fake/a{p}_x.mp4", doubtful)
    assert (counts(listing), set(listing.ignored)) == ([12, 12], set(names(doubtful)))


def test_people_who_wear_masks_and_pictures_that_share_a_number_with_a_video_are_clips(tmp_path):
    assert counts(
        read(tmp_path, "real/mask/m{p}.mp4", "real/videos/{p}.mp4", "real/images/a/b{p}.mp4", "real/{p}.jpg")
    ) == [48, 0]


def test_written_labels_come_before_the_names_of_folders(tmp_path):
    touch(tmp_path, "deepfake/part/a.mp4", "deepfake/part/b.mp4", "faces/real/c.png", "faces/fake/d.png")
    (tmp_path / "deepfake/part/metadata.json").write_text('{"a.mp4": {"label": "REAL"}, "b.mp4": {"label": "FAKE"}}')
    assert [(clip.video[-5], clip.label) for clip in read(tmp_path).clips] == [("a", 0), ("b", 1)]


def test_a_download_inside_itself_is_read_once(tmp_path):
    for name in names("set/real/a{p}.mp4", "set/fake/a{p}_x.mp4", "set/set/real/a{p}.mp4", "set/set/fake/a{p}_x.mp4"):
        touch(tmp_path, name).joinpath(name).write_text(name.rpartition("/")[2])
    assert counts(read(tmp_path)) == [12, 12]
