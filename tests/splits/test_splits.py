import pandas as pd
import pytest
from clip_tables import split
from hypothesis import given
from hypothesis import strategies as st

from crossfake.core.errors import UserError
from crossfake.splits.overlap import Footage, are_related, drop_seen, shared_people


def real(person, take=0, **more):
    source = f"{person}-{take}"
    return {"video": f"real/{source}", "label": 0, "source": source, "target": str(person), **more}


def fake(person, donor, take=0, **more):
    return real(person, take) | {"video": f"fake/{person}-{take}-{donor}", "label": 1, "donor": str(donor), **more}


def pairs(count, **more):
    return [clip for person in range(2 * count) for clip in (real(person, **more), fake(person, person ^ 1, **more))]


def counts(record):
    return {side: (count["real_videos"], count["fake_videos"]) for side, count in record["sides"].items()}


people = st.integers(0, 30)


@given(
    reals=st.sets(people, min_size=1), swaps=st.sets(st.tuples(people, people), min_size=1, max_size=15), seed=people
)
def test_no_person_is_on_two_sides_and_a_split_is_found_whenever_one_exists(reals, swaps, seed):
    groups = [{person} for person in range(31)]
    for swap in map(set, swaps):
        groups = [group for group in groups if not group & swap] + [set().union(*filter(swap.intersection, groups))]
    possible = all(sum(bool(group & has) for group in groups) >= 3 for has in (reals, {swap[0] for swap in swaps}))
    rows = [*map(real, reals), *(fake(*swap) for swap in swaps)]
    if not possible:
        with pytest.raises(UserError, match="Too few clips to split"):
            split(rows, seed=seed)
        return
    result, record = split(rows, seed=seed)
    side_of = dict(zip(result["video"], result["split"], strict=True))
    for group in groups:
        assert len({side_of[row["video"]] for row in rows if int(row["target"]) in group}) <= 1
    assert result.groupby("split")["label"].nunique().to_dict() == {"train": 2, "val": 2, "test": 2}
    assert (record["kind"], record["shared_people"]) == ("person-disjoint", 0)


def test_shares_seeds_and_order():
    rows = pairs(500)
    result, record = split(rows)
    assert counts(record) == {"train": (720, 720), "val": (80, 80), "test": (200, 200)}
    sides = result.set_index("video")["split"].to_dict()
    assert split(rows[::-1])[0].set_index("video")["split"].to_dict() == sides
    assert split(rows, seed=1)[0].set_index("video")["split"].to_dict() != sides


@pytest.mark.parametrize("seed", range(5))
def test_the_largest_group_trains_and_groups_without_fakes_follow_in_proportion(seed):
    linked = [("a", 70), ("b", 15), ("c", 15)]
    rows = [clip for name, size in linked for clip in (real(name), *(fake(name, f"{name}{n}") for n in range(size)))]
    rows += [real(f"stranger{number}", target=None) for number in range(200)]
    assert counts(split(rows, seed=seed)[1]) == {"train": (141, 70), "val": (31, 15), "test": (31, 15)}


def test_without_person_ids_the_shared_count_is_unknown():
    record = split([row | {"target": None, "donor": None} for row in pairs(5)])[1]
    assert (record["kind"], record["shared_people"], record["shared_originals"]) == ("video-disjoint", None, 0)


def test_a_split_says_what_it_could_not_know_or_reach():
    record = split([*pairs(2), real(8), fake(8, 9, traced=False)], test=0.6)[1]
    assert (record["shared_originals"], record["fakes_of_unknown_original"]) == (None, 1)
    assert "originals of 1 fakes are unknown" in record["notes"][0]
    assert "not 60%" in record["notes"][1]
    assert split(pairs(5))[1]["notes"] == []
    assert "0% of real and 9% of fake clips" in split([*pairs(5), fake(0, 1, 1, faces=0)])[1]["notes"][0]


def test_a_cell_counts_shared_people_only_within_one_layout():
    trained = split(pairs(5, public_source="celebdf:a"))[0]
    for layout, expected in (("celebdf", 8), ("faceforensics", None)):
        other = split(pairs(7, public_source=f"{layout}:b"), test_only=True)[0]
        people = shared_people(Footage.of(other), Footage.of(trained))
        assert (None if people is None else len(people)) == expected


def test_copies_stay_on_one_side_and_may_not_have_two_labels():
    rows = pairs(20) + [real(f"copy{person}", content=f"real/{person}-0") for person in range(40)]
    assert split(rows)[0].groupby("content")["split"].nunique().max() == 1
    with pytest.raises(UserError, match="have the same content"):
        split([*rows, fake("x", "y", content="real/0-0")])


def test_the_frame_split_is_balanced_and_says_what_it_shares():
    result, record = split([real(0), fake(0, 1), fake(0, 2), fake(0, 3)], frames=100, by="frame")
    assert pd.crosstab(result["split"], result["label"]).to_dict("list") == {0: [20, 72, 8], 1: [20, 72, 8]}
    assert not result.duplicated(["video", "frame"]).any()
    assert (record["kind"], record["shared_videos"], record["shared_people"]) == ("overlapping", 4, 4)


def test_an_official_test_list_is_kept_and_validation_comes_from_the_rest():
    listed = [real(0, 1, official="test"), fake(0, 1, 1, official="test")]
    result, record = split(pairs(10, official="train") + listed, by="official")
    assert set(result.query("split == 'test'")["video"]) == {row["video"] for row in listed}
    assert counts(record) == {"train": (18, 18), "val": (2, 2), "test": (1, 1)}
    assert (record["kind"], record["shared_people"]) == ("video-disjoint", 2)
    assert record["notes"] == [
        "2 identities are in more than one of the training, validation and test sets.",
        "Only 2 of the official test list's 518 clips are on disk.",
    ]


def test_a_test_only_dataset_tests_everything_with_a_face():
    assert counts(split([*pairs(1), real(9, faces=0)], test_only=True)[1]) == {"test": (2, 2)}


@pytest.mark.parametrize("known_by", ["content", "name"])
def test_a_cross_cell_drops_clips_whose_original_trained(known_by):
    def dataset(method):
        rows = [row | {"content": f"{method}{row['video']}"} if row["label"] else row for row in pairs(10)]
        if known_by == "name":  # another compression: no file is the same
            return [row | {"content": f"{method}{row['video']}", "public_source": row["source"]} for row in rows]
        return rows

    trained, other = split(dataset("a"))[0], split(dataset("b"), test_only=True)[0]
    assert set(drop_seen(Footage.of(other), Footage.of(trained)).clips["video"]) == set(
        trained.query("split == 'test'")["video"]
    )
    assert are_related(Footage.of(other), Footage.of(trained))


def test_a_cross_cell_keeps_other_clips_that_share_a_name():
    other = split([row | {"content": f"other{row['video']}"} for row in pairs(5)], test_only=True)[0]
    test, training = Footage.of(other), Footage.of(split(pairs(5))[0])
    assert len(drop_seen(test, training).clips) == len(other)
    assert not are_related(test, training)


@pytest.mark.parametrize("by", ["official", "frame"])
def test_copies_are_never_on_two_sides_whatever_the_rule(by):
    rows = [*pairs(5, official="train"), real(20, official="test"), fake(20, 21, official="test")]
    result, record = split([*rows, real("copy", content="real/0-0", official="test")], frames=10, by=by)
    assert result.groupby("content")["video"].nunique().max() == 1
    if by == "official":
        assert set(result.query("content == 'real/0-0'")["split"]) == {"test"}
        assert "copies of 1 clips in two sets" in " ".join(record["notes"])


@pytest.mark.parametrize("by", ["person", "frame"])
def test_reals_alone_train_and_validate(by):
    record = split(list(map(real, range(20))), by=by)[1]
    assert counts(record) == {"train": (18, 0), "val": (2, 0)}
    assert "It has no fakes" in record["notes"][-1]


def test_one_donor_behind_every_fake_does_not_chain_the_groups_and_is_named():
    result, record = split([clip for person in range(10) for clip in (real(person), fake(person, "cage"))])
    assert (result["group"].nunique(), record["shared_people"], record["kind"]) == (10, 1, "video-disjoint")
    assert "The face of cage is in nearly every fake" in " ".join(record["notes"])


@pytest.mark.parametrize("by", ["person", "frame"])
def test_only_the_changed_face_of_a_fake_trains(by):
    rows = [row | {"faces": 8} for row in pairs(10)]  # two tracks each
    rows = [row | {"changed_track": (1, -1)[int(row["target"]) % 2]} if row["label"] else row for row in rows]
    result, record = split(rows, frames=4, by=by)
    trained = result.query("split != 'test'")
    assert set(trained.query("label == 1")["track"]) == {1}
    assert all(int(subject) % 2 == 0 for subject in trained.query("label == 1")["subject"])
    assert set(trained.query("label == 0")["track"]) == {0, 1}
    if by == "person":
        assert result.query("split == 'test'").groupby("video").size().tolist() == [8] * 8
        assert "8 fakes show several people" in " ".join(record["notes"])
