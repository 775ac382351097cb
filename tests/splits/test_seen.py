"""What a model has seen: identities of other datasets, and the clips that it was trained on elsewhere."""

import pandas as pd
import pytest
from clip_tables import clip_table, split
from hypothesis import given
from hypothesis import strategies as st
from test_splits import fake, pairs, real

from crossfake.core.errors import UserError
from crossfake.splits.overlap import Footage, check_cell
from crossfake.splits.seen import TrainingClip, build_training_split, find_seen_clips


def test_a_video_shows_a_seen_identity_as_its_target_or_its_donor():
    trained = split([row | {"split": "train"} for row in (real("ann"), fake("ann", "bob"))], test_only=True)[0]
    rows = [real("ann", 1), real("cat", 1), fake("cat", "bob", 1), fake("cat", "dan", 1)]
    test = Footage.of(split(rows, test_only=True)[0])
    overlap = check_cell("b", test, test, {"a": Footage.of(trained.assign(split="train"))})
    assert overlap.seen_identity_videos == {"real/ann-1", "fake/cat-1-bob"}
    assert (overlap.record["shared_people"], overlap.record["overlapping"]) == (2, False)


def test_a_model_of_the_official_split_is_tested_only_where_both_test_sets_agree():
    rows = [row | {"official": "test" if int(row["target"]) < 20 else "train"} for row in pairs(20)]
    ours, clips = split(rows)[0], clip_table(rows)
    is_seen, reason = find_seen_clips("a", clips, "official")
    training = Footage.of(build_training_split(ours, clips, is_seen))
    tested = Footage.of(ours.query("split == 'test'"))
    overlap = check_cell("a", Footage.of(ours), tested, {"a": training}, follows_split=False)
    expected = {video for video in tested.clips["video"] if video in set(clips.query("official == 'test'")["video"])}
    assert 0 < len(expected) < len(tested.clips)
    assert (set(overlap.kept.clips["video"]), reason, overlap.record["overlapping"]) == (expected, None, False)


def test_a_renamed_clip_is_found_by_its_content_and_a_lost_one_makes_all_count_as_seen():
    clips = pd.DataFrame({"video": ["new", "other"], "content": ["1", "2"], "official": None})
    assert find_seen_clips("a", clips, [TrainingClip("a", "old", "1")])[0].tolist() == [True, False]
    for training_clips in ([TrainingClip("a", "old", "3")], None):
        is_seen, reason = find_seen_clips("a", clips, training_clips)
        assert is_seen.all()
        assert reason
    with pytest.raises(UserError, match="no official split"):
        find_seen_clips("a", clips, "official")


@given(
    swaps=st.sets(
        st.tuples(st.integers(0, 15), st.integers(0, 15), st.sampled_from(["train", "val", "test"])), max_size=12
    )
)
def test_a_datasets_own_test_set_is_kept_whole_and_no_identity_is_in_two_splits(swaps):
    rows = [row | {"official": "train"} for row in pairs(30)[40:]]
    rows += [real(16, official="test"), fake(16, 17, official="test")]
    for take, (target, donor, name) in enumerate(sorted(swaps)):
        rows += [real(target, take, official=name), fake(target, donor, take, official=name)]
    result, record = split(rows, by="official_test")
    assert set(result.query("split == 'test'")["video"]) == {row["video"] for row in rows if row["official"] == "test"}
    assert (record["kind"], list(record["sides"])) == ("person-disjoint", ["train", "val", "test"])


@pytest.mark.parametrize("name", ["v1.mp4", "v1", "./real/v1.mp4", "/data/a/real/v1.mp4"])
def test_a_training_clip_is_found_by_any_form_of_its_path(name):
    clips = pd.DataFrame({"video": ["real/v1.mp4", "real/v2.mp4"], "content": ["1", "2"], "official": None})
    assert find_seen_clips("a", clips, [TrainingClip("a", name, "")])[0].tolist() == [True, False]
    pooled = pd.concat([clips.assign(video=member + "/" + clips["video"]) for member in "ab"], ignore_index=True)
    assert find_seen_clips("pool", pooled, [TrainingClip("b", name, "")])[0].tolist() == [False, False, True, False]
