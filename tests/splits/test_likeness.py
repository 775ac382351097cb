"""Linking and comparing clips by look. Most looks here are made up, so that who is who is known."""

import re

import numpy as np
import pandas as pd
import pytest
from clip_tables import clip_table, split
from numpy.random import default_rng

from crossfake.faces.looks import Looks, unit
from crossfake.splits import likeness
from crossfake.splits.likeness import cluster_identities
from crossfake.splits.overlap import Footage, are_related, drop_seen, shared_people

WIDTH = 96


def vector(*seed):
    return unit(default_rng([int.from_bytes(str(part).encode()) for part in seed]).normal(size=WIDTH))


def clip(person, take, donor=None, copy=0):
    """All faces share most of their look. Then come the person, the recording, and a little noise."""
    name = f"{person}-{take}-{donor}-{copy}"
    face = (
        1.5 * vector("face")
        + vector(person if donor is None else donor)
        + 0.5 * vector(person, take)
        + 0.1 * vector(name)
    )
    scene = 0.5 * vector("scene") + vector("scene", person, take) + 0.2 * vector("scene", name)
    row = {"video": name, "label": int(donor is not None), "source": name, "traced": donor is None}
    return row | {"face": unit(face), "scene": unit(scene), "person": person}


def looks_of(rows):
    return Looks(
        pd.DataFrame(
            [
                {"video": row["video"], **{part: row[part].astype("<f2").tobytes() for part in Looks.PARTS}}
                for row in rows
            ]
        )
    )


def split_by_look(rows, **settings):
    plain = [{key: value for key, value in row.items() if key not in Looks.PARTS} for row in rows]
    return split(plain, looks=looks_of(rows), **settings)


def people(first, count, takes=2, donor="cage", copy=0):
    return [
        clip(p, take, swap, copy)
        for p in range(first, first + count)
        for take in range(takes)
        for swap in (None, donor)
    ]


@pytest.mark.parametrize("seed", range(3))
def test_people_and_their_fakes_stay_together_and_one_donor_chains_nothing(seed):
    rows = people(0, 30) + [clip(0, take) for take in range(2, 40)]  # one person has most of the clips
    result, record = split_by_look(rows, seed=seed)
    result["person"] = result["video"].map({row["video"]: row["person"] for row in rows})
    assert result.groupby("person")[["split", "group", "subject"]].nunique().max().tolist() == [1, 1, 1]
    assert result["group"].nunique() == result["subject"].nunique() == record["linked_by_look"]["identities"] == 30
    assert (record["shared_people"], record["fakes_of_unknown_original"]) == (0, 0)
    assert record["sides"]["test"]["fake_videos"] == 12
    assert len(record["linked_by_look"]["largest"][0]) == 42


def test_names_overrule_looks_and_unnamed_clips_join_the_named():
    rows = [*people(0, 8, takes=1), clip(0, 1) | {"target": "twin"}, clip(1, 1)]
    rows[:16] = [row | {"target": f"p{row['person']}"} for row in rows[:16]]
    subjects = split_by_look(rows)[0].set_index("video")["subject"]
    assert subjects[[row["video"] for row in (rows[0], *rows[-2:])]].tolist() == ["p0", "twin", "p1"]


def test_a_name_that_matches_by_chance_gives_way_to_the_scene():
    rows = people(0, 12, takes=1)
    for at in range(1, 24, 2):  # each fake has the number of the next real, which would link them all in a ring
        rows[at] |= {"source": rows[(at + 1) % 24]["source"], "traced": True}
    assert split_by_look(rows)[0]["group"].nunique() == 12


def test_two_fakes_of_one_absent_original_stay_together():
    result = split_by_look([*people(0, 8, takes=1), clip(50, 0, "a"), clip(50, 0, "b")])[0]
    assert (result["group"].nunique(), result["group"].tail(2).nunique()) == (9, 1)


def test_a_given_split_is_kept_and_says_who_is_on_two_sides():
    rows = [row | {"official": "train"} for row in people(0, 10, takes=1)]
    rows += [clip(p, 1, swap) | {"official": "test"} for p in (0, 1, 20) for swap in (None, "cage")]
    assert split_by_look(rows, by="official")[1]["shared_people"] == 2


def test_chance_matches_do_not_chain_many_strangers(monkeypatch):
    """In so few dimensions nearly everyone has a match over the threshold, and plain linking leaves one group."""
    monkeypatch.setattr(likeness, "BLOCK", 1 << 18)
    faces = unit(default_rng(0).normal(size=(5000, 16)).astype(np.float32))
    assert (
        likeness.nearest(faces, faces, np.arange(5000))[1] > likeness.threshold(likeness.SAME_PERSON, 5000)
    ).mean() > 0.9
    groups = likeness._merge(faces, np.zeros(5000, bool), likeness.threshold(likeness.SAME_PERSON, 5000))
    assert np.bincount(groups).max() < 50


def test_the_blocks_find_what_the_whole_table_does(monkeypatch):
    monkeypatch.setattr(likeness, "BLOCK", 70)
    first, second = default_rng(0).normal(size=(2, 30, 4))
    assert likeness.nearest(first, second)[0].tolist() == (first @ second.T).argmax(axis=1).tolist()


def test_a_cell_drops_copies_and_counts_people_by_two_thresholds():
    rows = people(0, 20, takes=1)
    trained = split_by_look(rows)[0]
    used = sorted({int(video.split("-")[0]) for video in trained.query("split != 'test'")["video"]})
    copies = [clip(p, 0, swap, copy=1) for p in used[:3] for swap in (None, "other")]
    again = [clip(p, 1, swap) for p in used[3:7] for swap in (None, "other")]
    strangers = people(100, 10, takes=1)  # with the same donor as in training
    training = Footage.of(trained, looks_of(rows))

    def footage(rows):
        return Footage.of(split_by_look(rows, test_only=True)[0], looks_of(rows))

    kept = drop_seen(footage(copies + again + strangers), training)
    assert set(kept.clips["video"]) == {row["video"] for row in again + strangers}
    assert len(shared_people(kept, training)) == 4
    assert are_related(footage(copies + again + strangers), training)
    assert not are_related(footage(again + strangers), training)


def test_without_looks_nothing_is_linked():
    clips = clip_table([{"video": "a", "label": 0, "source": "a"}])
    assert likeness.link_by_look(clips, None)["look"].isna().all()


def test_clip_finds_the_demos_people_and_originals_under_names_that_say_nothing(study, tmp_path, clip_weights):
    from crossfake.faces.looks import MODEL

    clip_weights(MODEL)
    people = {}
    for number, video in enumerate(
        sorted(study.root.glob("data/demo/*/*/id[0-4]_*.mp4"), key=lambda path: path.stat().st_size)
    ):
        name = f"{'real' if video.parent.name == 'Celeb-real' else 'fake'}/{chr(97 + number)}.mp4"
        (tmp_path / "set" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "set" / name).write_bytes(video.read_bytes())
        people[name] = video.name.partition("_")[0]
    with study.params() as params:
        params["datasets"]["set"] = {"root": str(tmp_path / "set"), "layout": "folders"}
        params["frames"]["per_video"] = 1
        params["train_on"]["resnet"] = []
    study.run("dvc repro")
    result = pd.read_parquet(study.root / "data/splits/set.parquet")
    assert len(set(zip(result["video"].map(people), result["group"], strict=True))) == result["group"].nunique() == 5
    assert re.search(r"Clips linked by look: \d+, in 5 identities", (study.root / "plots/report.html").read_text())
    assert "of 0 clips" in study.run("dvc repro --force --single-item embed_faces@set")


def test_a_fake_whose_original_is_missing_joins_the_person_that_it_shows():
    subjects = split_by_look([*people(0, 8, takes=1), clip(3, 9, donor=3)])[0].set_index("video")["subject"]
    assert subjects["3-9-3-0"] == subjects["3-0-None-0"]


def test_looks_alone_never_make_a_split_person_disjoint():
    rows = [row | {"public_source": f"dfdc:{row['source']}"} for row in people(0, 8)]
    assert split_by_look(rows)[1]["kind"] == "video-disjoint"


def test_a_faint_likeness_of_scenes_keeps_a_fake_beside_a_real_without_calling_them_one_person():
    real, stranger = clip(3, 0), clip(50, 0, "a")
    stranger["scene"] = unit(stranger["scene"] + 0.8 * real["scene"])
    result, record = split_by_look([*people(0, 8, takes=1), stranger])
    pair = result.set_index("video").loc[[real["video"], stranger["video"]]]
    assert (pair["group"].nunique(), pair["subject"].nunique(), record["fakes_of_unknown_original"]) == (1, 2, 1)
    assert not any(stranger["video"] in videos for videos in record["linked_by_look"]["largest"])


@pytest.mark.parametrize("identity_count", [1, 2, 10])
def test_embeddings_of_any_number_of_identities_form_that_many_clusters(identity_count):
    rng = np.random.default_rng(0)
    common, identities = unit(rng.normal(size=(1, 768))), unit(rng.normal(size=(identity_count, 768)))
    expected = np.arange(20) % identity_count
    embeddings = unit(common + identities[expected] + 0.45 * unit(rng.normal(size=(20, 768))))
    assert cluster_identities(embeddings).tolist() == expected.tolist()
