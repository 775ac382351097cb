"""Pool the splits of several datasets into one to train on.

Every test set stays as it is, so a pool's cells compare with any other model's. What gives way is training: a clip is
left out if it has a person or footage of another member's test set, or, to train, of its validation set.
"""

from itertools import permutations
from typing import Any

import pandas as pd

from crossfake.core.errors import UserError
from crossfake.datasets.clips import CLASSES
from crossfake.faces.looks import Looks
from crossfake.splits.overlap import Footage, footage_by_dataset, shows_any_of
from crossfake.splits.record import count_sides


def pool_splits(name: str, joined: pd.DataFrame, looks: Looks | None) -> tuple[pd.DataFrame, dict[str, Any]]:
    """`joined` has the rows of every member's split, with the member's name as `dataset`."""
    split = joined
    # Looks are compared from the mean of what is left, so leaving clips out can reveal another match.
    while (crossing := _crossing(split, footage_by_dataset(name, split, looks))).any():
        split = split[~crossing]
    left_out = joined[~joined["video"].isin(split.loc[split["split"] != "test", "video"]) & (joined["split"] != "test")]
    # Members can share clips, as two methods of FaceForensics++ share their reals. Those train once.
    first = split.groupby(["content", "split"])["dataset"].transform("first")
    split = split[(split["dataset"] == first) | (split["split"] == "test")]
    for side in ("train", "val"):
        for label in set(joined["label"]) - set(split.loc[split["split"] == side, "label"]):
            raise UserError(
                f"The pool {name} has no {CLASSES[label]} clip left in its {side} set, because each shows someone whom "
                "another member holds out. Give the members the same split, or pool other datasets."
            )
    counts = left_out.groupby("dataset")["video"].nunique()
    record = {"left_out_videos": {member: int(counts.get(member, 0)) for member in joined["dataset"].unique()}}
    return split, record | {"sides": count_sides(split)}


def _crossing(split: pd.DataFrame, members: dict[str, Footage]) -> pd.Series:
    """The rows to leave out. The test sets have their way first, since a validation clip may be among those."""
    for held, giving_way in (("test", ["train", "val"]), ("val", ["train"])):
        videos: set[str] = set()
        for ours, theirs in permutations(members.values(), 2):
            ours, theirs = _on(ours, split, giving_way), _on(theirs, split, [held])
            videos.update(ours.clips.loc[shows_any_of(ours, theirs), "video"])
        if videos:
            break
    return split["video"].isin(videos) & split["split"].isin(giving_way)


def _on(footage: Footage, split: pd.DataFrame, sides: list[str]) -> Footage:
    return footage.where(footage.clips["video"].isin(split.loc[split["split"].isin(sides), "video"].unique()))
