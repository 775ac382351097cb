"""The test sets, identities and methods that public datasets come with."""

import json
from dataclasses import asdict
from itertools import permutations, product

import pytest
from clip_tables import split
from media_files import read_dataset, touch

RACES, GENDERS = ("African", "Asian (East)", "Caucasian (European)"), ("men", "women")


def read_splits(listing):
    return {clip.video: listing.sides.get(clip.video) for clip in listing.clips}


def split_listing(listing, layout=None, **settings):
    rows = [asdict(clip) | {"public_source": layout and f"{layout}:{clip.source}"} for clip in listing.clips]
    return split([row | {"official": listing.sides.get(row["video"])} for row in rows], **settings)


@pytest.mark.parametrize(("training", "held_out"), [("train", "val"), ("rest", "test"), ("train", "test")])
def test_a_held_out_directory_is_the_test_set(tmp_path, training, held_out):
    names = [f"{part}/{label}/{part}{label}.mp4" for part in (training, held_out) for label in ("real", "fake")]
    touch(tmp_path, *names)
    assert read_splits(read_dataset(tmp_path)) == dict(zip(names, ["train", "train", "test", "test"], strict=True))
    assert sorted(read_splits(read_dataset(tmp_path, test_only=True))) == sorted(names[2:])


def test_dfdc_tests_on_its_test_set_and_not_on_its_training_parts(tmp_path):
    part = "train/dfdc_train_part_0"
    touch(tmp_path, f"{part}/a.mp4", f"{part}/b.mp4", "test/c.mp4", "test/d.mp4", "validation/e.mp4")
    metadata = {"a.mp4": {"label": "REAL"}, "b.mp4": {"label": "FAKE", "original": "a.mp4"}}
    (tmp_path / part / "metadata.json").write_text(json.dumps(metadata))
    (tmp_path / "test/labels.csv").write_text("filename,label\nc.mp4,1\nd.mp4,0\n")
    (tmp_path / "validation/labels.csv").write_text("filename,label\ne.mp4,0\n")
    clips = read_dataset(tmp_path, test_only=True).clips
    assert [(clip.video, clip.label) for clip in clips] == [("test/c.mp4", 1), ("test/d.mp4", 0)]
    assert sorted(read_splits(read_dataset(tmp_path)).values()) == ["test", "test", "train", "train", "val"]


def test_the_preview_of_dfdc_has_a_test_set_identities_and_methods(tmp_path):
    metadata = {}
    for target, name in (("1003254", "train"), ("2090100", "test")):
        metadata[f"original_videos/{target}/{target}_A_001.mp4"] = {"label": "real", "set": name}
        for method in ("method_A", "method_B"):
            video = f"{method}/{target}/{target}_A/1255229_{target}_A_001.mp4"
            metadata[video] = {"augmentations": [], "label": "fake", "set": name}
    touch(tmp_path, *metadata).joinpath("dataset.json").write_text(json.dumps(metadata))
    clips = read_dataset(tmp_path, test_only=True).clips
    assert [(clip.label, clip.method, clip.source, clip.target, clip.donor) for clip in clips] == [
        (1, "method_A", "2090100_A_001", "2090100", "1255229"),
        (1, "method_B", "2090100_A_001", "2090100", "1255229"),
        (0, None, "2090100_A_001", "2090100", None),
    ]


@pytest.mark.parametrize(("donor", "kind"), [("M{:03}", "person-disjoint"), ("actor{}x", "video-disjoint")])
def test_a_split_is_person_disjoint_only_if_every_name_was_parsed(tmp_path, donor, kind):
    reals = [f"original_sequences/youtube/c23/videos/{number:03}.mp4" for number in range(40)]
    fakes = [f"manipulated_videos/end_to_end/{number:03}_{donor.format(number % 10)}.mp4" for number in range(40)]
    result, record = split_listing(read_dataset(touch(tmp_path, *reals, *fakes)), "faceforensics")
    assert record["kind"] == kind
    if kind == "person-disjoint":
        assert result.groupby(result["video"].str.extract(r"(M\d+)")[0])["split"].nunique().tolist() == [1] * 10


@pytest.mark.parametrize("pattern", ["{label}_train/{number}/{label}/{part}/0.png", "{label}/{number}.mp4"])
def test_classes_that_are_numbered_apart_name_no_originals(tmp_path, pattern):
    counts = {"real": 6, "fake": 8}
    names = {
        pattern.format(label=label, number=n, part=part)
        for label in counts
        for n in range(counts[label])
        for part in (0, 1)
    }
    listing = read_dataset(touch(tmp_path, *names))
    reals, fakes = ([clip for clip in listing.clips if clip.label == label] for label in (0, 1))
    assert not any(clip.traced for clip in fakes)
    assert not {clip.source for clip in fakes} & {clip.source for clip in reals}
    assert split_listing(listing)[0]["group"].nunique() == 8  # in case they are pairs after all


def write_fakeavceleb(root, identity_count):
    lines = ["source,target1,target2,method,category,type,race,gender,path,"]

    def add_video(category, stratum, identity, name, method):
        directory = f"{category}/{'/'.join(stratum)}/{identity}"
        touch(root, f"{directory}/{name}")
        lines.append(f"{identity},-,-,{method},A,{category},{','.join(stratum)},{name},FakeAVCeleb/{directory}")

    for index, stratum in enumerate(product(RACES, GENDERS)):
        identities = [f"id{100 * index + number:05}" for number in range(identity_count)]
        for identity in identities:
            add_video("RealVideo-RealAudio", stratum, identity, "00109.mp4", "real")
            add_video("RealVideo-FakeAudio", stratum, identity, "00109_fake.mp4", "rtvc")
            add_video("FakeVideo-FakeAudio", stratum, identity, f"00109_2_{identities[0]}_wavtolip.mp4", "wav2lip")
        for identity, donor in permutations(identities, 2):
            add_video("FakeVideo-RealAudio", stratum, identity, f"00109_{donor}_UgdYVJ6xPYg.mp4", "faceswap")
    (root / "meta_data.csv").write_text("\n".join(lines))
    return read_dataset(root)


def test_fakeavceleb_is_split_within_each_race_and_gender(tmp_path):
    listing = write_fakeavceleb(tmp_path, identity_count=10)
    assert sum(clip.label == 0 for clip in listing.clips) == 60
    assert {clip.method for clip in listing.clips} == {None, "wav2lip", "faceswap"}
    assert {name: set(values.values()) for name, values in listing.subgroups.items()} == {
        "race": {*RACES},
        "gender": {*GENDERS},
    }
    result, record = split_listing(listing)
    assert (record["kind"], record["shared_people"]) == ("person-disjoint", 0)
    strata = result["video"].str.split("/").str[1:3].str.join(" ")
    assert strata.groupby([result["split"], result["label"]]).nunique().tolist() == [6] * 6
    assert record["sides"]["test"] == {"real_videos": 12, "fake_videos": 24, "faces": 36}


def test_strata_that_are_too_small_to_split_are_named(tmp_path):
    notes = split_listing(write_fakeavceleb(tmp_path, identity_count=3))[1]["notes"]
    assert any(note.startswith("Its test set holds only") and ", and no " in note for note in notes)


def test_a_test_directory_with_one_class_is_not_the_test_set(tmp_path):
    touch(tmp_path, "real/a.mp4", "real/b.mp4", "fake/c.mp4", "fake/test/d.mp4")
    assert not read_dataset(tmp_path).sides
    assert len(read_dataset(tmp_path, test_only=True).clips) == 4
