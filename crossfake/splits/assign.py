"""Assign each face to a side of the split: the training, validation or test set."""

from typing import Literal

import numpy as np
import pandas as pd
from pydantic import Field

from crossfake.core.errors import UserError
from crossfake.core.settings import Settings
from crossfake.datasets.clips import CLASSES, FAKE, REAL
from crossfake.splits.disjoint import split_around_test_set, split_within_strata
from crossfake.splits.groups import deal_groups, link_groups, link_subjects

PROVENANCE = ["content", "original", "public_source", "target", "donor"]  # by which cells find what a model has seen
COLUMNS = ["video", "frame", "track", "label", "group", "split", "face", "subject", "method", *PROVENANCE]


class SplitSettings(Settings):
    by: Literal["person", "official_test", "official", "frame"] = Field(
        default="person", description="person, official_test, official or frame"
    )
    test: float = Field(default=0.2, gt=0, lt=1, description="the share for the test set, such as 0.2")
    val: float = Field(default=0.1, gt=0, lt=1, description="the validation set's share of the rest, such as 0.1")
    seed: int = Field(default=0, ge=0, description="a whole number")


def assign_splits(
    clips: pd.DataFrame, faces: pd.DataFrame, labels: list[int], settings: SplitSettings, test_only: bool
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """A row per face that is used, and the `clips`, which all have a face, with their groups and subjects.

    `face` is its row in the store, and `subject` what intervals resample. `labels` are the dataset's classes.
    """
    for label in labels:
        if not (clips["label"] == label).any():
            raise UserError(
                f"No {CLASSES[label]} clip has a face. Look at some with `crossfake faces`, or lower faces.min_size."
            )
    _refuse_contradictions(clips)
    clips = _with_provenance(clips)
    # Each side takes its share of what those before it leave. Without fakes nothing can be tested.
    held = {"test": settings.test, "val": settings.val} if FAKE in labels else {"val": settings.val}
    if test_only:
        clips = clips.assign(split="test")
    elif settings.by == "frame":
        clips = clips.drop_duplicates("content")
    else:
        deal = {"person": _by_person, "official_test": _by_official_test_set, "official": _by_official_lists}
        clips = clips.assign(split=deal[settings.by](clips, held, settings.seed))
        if settings.by != "official" and clips["split"].isna().any():  # the clips that were left out link nothing
            clips["group"] = link_groups(clips[clips["split"].notna()]).reindex(clips.index).fillna(clips["group"])
    rows = faces[["video", "frame", "track"]].assign(face=np.arange(len(faces)))
    rows = rows.merge(clips.filter([*COLUMNS, "changed_track"]), on="video")
    # A fake is tested with all its faces, as a user would judge it. Only the one that was changed may train.
    may_train = rows["changed_track"].isna() | (rows["changed_track"] == rows["track"])
    if "split" in rows:
        rows = rows[may_train | rows["split"].isin(["test"])]
    else:
        rows = rows[may_train].assign(split=_deal_frames(rows.loc[may_train, "label"].to_numpy(), held, settings.seed))
    return rows.loc[rows["split"].notna(), COLUMNS].reset_index(drop=True), clips


def _with_provenance(clips: pd.DataFrame) -> pd.DataFrame:
    clips = clips.reindex(
        columns=clips.columns.union(["donor_source", "namesake", "stratum", "changed_track"], sort=False)
    )
    originals = clips[clips["label"] == REAL].drop_duplicates("source").set_index("source")["content"]
    return clips.assign(subject=link_subjects, original=clips["source"].map(originals), group=link_groups)


def _refuse_contradictions(clips: pd.DataFrame) -> None:
    both = clips[clips["label"] == REAL].merge(clips[clips["label"] == FAKE], on="content")
    if len(both):
        real, fake = both.loc[0, ["video_x", "video_y"]]
        raise UserError(f"{real} (real) and {fake} (fake) have the same content. Remove the one whose label is wrong.")


def _by_person(clips: pd.DataFrame, held: dict[str, float], seed: int) -> pd.Series:
    shares: dict[str, float] = {}
    for side, share in held.items():
        shares[side] = share * (1 - sum(shares.values()))
    if clips["stratum"].notna().any() and (splits := split_within_strata(clips, shares, seed)) is not None:
        return splits
    return deal_groups(clips, shares, seed)


def _get_official_splits(clips: pd.DataFrame) -> pd.Series:
    if clips["official"].isna().all():
        raise UserError(
            "split.by asks for an official split, but no official list names this dataset's clips. Supply the lists "
            "with `crossfake add NAME PATH --lists DIR`, or set `split: {by: person}` under this dataset."
        )
    return clips["official"].astype("string")


def _by_official_test_set(clips: pd.DataFrame, held: dict[str, float], seed: int) -> pd.Series:
    _require_both_classes(clips, _get_official_splits(clips), *held.keys() - {"val"})
    return split_around_test_set(clips, held["val"], seed)


def _by_official_lists(clips: pd.DataFrame, held: dict[str, float], seed: int) -> pd.Series:
    sides = _get_official_splits(clips)
    every_clip_listed = sides.notna().all()
    for side in ("test", "val"):  # of copies on two sides, those on the later side stay
        sides[clips["content"].isin(clips.loc[sides.isin([side]), "content"]) & ~sides.isin([side])] = None
    _require_both_classes(clips, sides, "train", *held.keys() - {"val"})
    if every_clip_listed and not sides.isin(["val"]).any():  # Celeb-DF's list has no validation side
        sides.update(deal_groups(clips[sides.isin(["train"])], {"val": held["val"]}, seed))
    _require_both_classes(clips, sides, "val")
    return sides


def _require_both_classes(clips: pd.DataFrame, sides: pd.Series, *names: str) -> None:
    for name in names:
        if clips.loc[sides.isin([name]), "label"].nunique() < clips["label"].nunique():
            raise UserError(
                f"The official {name} set has no real clip or no fake clip with a face. "
                "Download more of the dataset, or set split.by to person."
            )


def _deal_frames(labels: np.ndarray, held: dict[str, float], seed: int) -> np.ndarray:
    """The study's split: frames at random, with as many real as fake on each side."""
    count, sizes = int(np.bincount(labels).min()), dict[str, int]()
    for side, share in held.items():
        sizes[side] = max(1, round((count - sum(sizes.values())) * share))
    sizes["train"] = count - sum(sizes.values())
    if sizes["train"] < 1:
        raise UserError(
            f"Too few faces to split: one class has {count}. Raise frames.per_video, add videos, or lower split.test."
        )
    rng, sides = np.random.default_rng(seed), np.full(len(labels), None)
    for label in np.unique(labels):
        chosen = rng.permutation(np.flatnonzero(labels == label))[:count]
        sides[chosen] = np.repeat(list(sizes), list(sizes.values()))
    return sides
