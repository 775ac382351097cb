import pandas as pd
import pytest
from clip_tables import split

from crossfake.core.errors import UserError
from crossfake.splits.overlap import Footage
from crossfake.splits.pool import pool_splits


def member(name, people, seed):
    reals = [{"video": f"{name}/{at}", "label": 0, "source": f"{name}{at}", "target": f"p{at}"} for at in people]
    fakes = [
        real | {"video": f"{real['video']}_fake", "label": 1, "donor": f"p{at ^ 1}"}
        for at, real in zip(people, reals, strict=True)
    ]
    return split(reals + fakes, seed=seed)[0].assign(dataset=name)


@pytest.mark.parametrize("seed", range(1, 7))
def test_nobody_crosses_between_members_and_nothing_else_is_lost(seed):
    joined = pd.concat([member("a", range(40), 0), member("b", range(30, 70), seed)], ignore_index=True)
    pooled, record = pool_splits("both", joined, None)
    rank = joined["split"].map({"train": 0, "val": 1, "test": 2})
    assert (
        pooled["video"].tolist()
        == joined.loc[rank == rank.groupby(joined["target"]).transform("max"), "video"].tolist()
    )
    assert pooled.melt("split", ["target", "donor"]).groupby("value")["split"].nunique().max() == 1
    assert sum(record["left_out_videos"].values()) == len(joined) - len(pooled)


def test_a_pool_with_nothing_left_says_so():
    first = member("a", range(6), 0)
    second = first.assign(
        dataset="b", video="b" + first["video"], split=first["split"].replace({"train": "test", "test": "train"})
    )
    with pytest.raises(UserError, match="no real clip left in its train set"):
        pool_splits("both", pd.concat([first, second], ignore_index=True), None)


def test_under_a_split_of_frames_a_clip_is_used_if_any_frame_is():
    rows = pd.DataFrame({"video": ["a", "a", "b"], "split": ["test", "train", "test"]})
    assert Footage.of(rows).used.clips["video"].tolist() == ["a"]
