"""Measure what the sides of a split hold and share."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd

from crossfake.datasets.clips import FAKE, REAL
from crossfake.splits.assign import SplitSettings
from crossfake.splits.changed import UNKNOWN
from crossfake.splits.groups import common_donors
from crossfake.video.media import is_picture

LISTED = 50  # identities in the record, and clips of each. The split's table has them all
FAR = 0.05  # a test side this far from the share asked for is worth a note
UNEQUAL = 0.02  # as are shares of lost clips that differ this much between the classes


def count_sides(split: pd.DataFrame) -> dict[str, dict[str, int]]:
    return {
        side: {
            "real_videos": rows.loc[rows["label"] == REAL, "video"].nunique(),
            "fake_videos": rows.loc[rows["label"] == FAKE, "video"].nunique(),
            "faces": len(rows),
        }
        for side in ("train", "val", "test")
        if len(rows := split[split["split"] == side])
    }


def describe_split(split: pd.DataFrame, clips: pd.DataFrame, has_looks: bool) -> dict[str, Any]:
    """Counts per side, and how much is on two sides. What cannot be known is None."""
    sides = count_sides(split)
    placed = split[["video", "split"]].drop_duplicates().merge(clips.drop(columns="split", errors="ignore"), on="video")
    shown = placed["subject"].where(placed["traced"], placed["target"]) if has_looks else placed["target"]
    people = (
        placed[["split", "donor"]].assign(shown=shown).melt("split", ["shown", "donor"], value_name="person").dropna()
    )
    shared_people = _on_two_sides(people, "person") if len(people) else None
    shared_videos, shared_sources = _on_two_sides(placed, "content"), _on_two_sides(placed, "source")
    untraced = int((~placed["traced"]).sum())
    if len(sides) == 1:
        kind = "test-only"
    elif shared_videos or shared_sources:
        kind = "overlapping"
    else:
        kind = "person-disjoint" if shared_people == 0 and _are_all_names_parsed(placed) else "video-disjoint"
    return {
        "kind": kind,
        "shared_people": shared_people,
        "shared_videos": shared_videos,
        "shared_originals": shared_sources or (None if untraced and len(sides) > 1 else 0),
        "fakes_of_unknown_original": untraced,
        "fakes_of_unknown_face": int(
            (~clips["video"].isin(placed["video"]) & (clips["changed_track"] == UNKNOWN)).sum()
        ),
        "linked_by_look": _linked_by_look(clips) if has_looks else None,
        "sides": sides,
    }


def _are_all_names_parsed(clips: pd.DataFrame) -> bool:
    """A public dataset's fake also names its donor. Celeb-DF's numbered YouTube videos count as strangers."""
    public_source = clips["public_source"].astype("string")
    is_stranger = (clips["label"] == REAL) & public_source.str.fullmatch(r"celebdf:\d{5}", na=False)
    lacks_donor = (clips["label"] == FAKE) & public_source.notna() & clips["donor"].isna()
    return bool(((clips["target"].notna() & ~lacks_donor) | is_stranger).all())


def _linked_by_look(clips: pd.DataFrame) -> dict[str, Any]:
    """The identities that hold clips which only their look joins, the largest first."""
    linked = clips[clips["look"].duplicated(keep=False) & clips["look"].notna()]
    twins = clips[clips["look_twin"].duplicated(keep=False) & clips["look_twin"].notna()]
    found = pd.concat([linked, twins]).drop_duplicates("video").sort_values(["label", "video"])
    identities = sorted(found.groupby("subject")["video"].agg(list), key=lambda videos: -len(videos))
    return {
        "identities": len(identities),
        "clips": len(found),
        "largest": [videos[:LISTED] for videos in identities[:LISTED]],
    }


def caveats(record: dict[str, Any], used: pd.DataFrame, clips: pd.DataFrame, settings: SplitSettings) -> list[str]:
    """What a reader of this dataset's figures must be told. `used` are those of its `clips` that have a face."""
    return [*_leaks(record, used), *_describe_coverage(used, settings), *_gaps(record, clips, settings)]


def _describe_coverage(clips: pd.DataFrame, settings: SplitSettings) -> Iterator[str]:
    """Say which clips an identity-disjoint split left out, and which strata a split lacks."""
    if "split" not in clips:  # a split of frames
        return
    if settings.by != "official" and (left_out_count := int(clips["split"].isna().sum())):
        yield (
            f"{left_out_count} of its {len(clips)} clips are left out, because they share or may share an identity "
            "with a held-out set."
        )
    for split, name in (("train", "training"), ("test", "test")):
        strata = clips.loc[clips["split"].isin([split]), "stratum"].dropna()
        if len(strata) and (missing := sorted(set(clips["stratum"].dropna()) - set(strata))):
            yield f"Its {name} set holds only {', '.join(sorted(set(strata)))}, and no {', '.join(missing)}."


def _leaks(record: dict[str, Any], clips: pd.DataFrame) -> Iterator[str]:
    if record["kind"] == "overlapping":
        yield (
            "Some videos or their originals are in more than one of the training, validation and test sets, "
            "so a matched AUC partly measures what the model remembers."
        )
        return
    if record["shared_originals"] is None:
        yield (
            f"The originals of {record['fakes_of_unknown_original']} fakes are unknown, "
            "so a fake and its original may be in different sets."
        )
    if record["shared_people"]:
        yield f"{record['shared_people']} identities are in more than one of the training, validation and test sets."
    if (common := common_donors(clips)) and record["kind"] != "test-only":
        yield f"The face of {' and '.join(common)} is in nearly every fake, so a model can learn to recognise it."
    if looks := record["linked_by_look"]:
        if looks["clips"]:
            yield (
                f"Its names do not say who everyone is, so {looks['clips']} clips were linked by look, "
                f"into {looks['identities']} identities."
            )
        return
    pictures = clips[clips["target"].isna() & clips["video"].map(lambda video: is_picture(Path(video)))]
    if len(pictures) and record["kind"] == "video-disjoint":
        yield (
            f"Judging by their names, its {len(pictures)} single pictures come from {pictures['source'].nunique()} "
            "recordings. If they come from fewer, frames of one video may be in both the training and the test set."
        )


def _gaps(record: dict[str, Any], clips: pd.DataFrame, settings: SplitSettings) -> Iterator[str]:
    by, sides = None if record["kind"] == "test-only" else settings.by, record["sides"]
    lost = (clips["faces"] == 0).groupby(clips["label"]).mean()
    if lost.max() - lost.min() > UNEQUAL:
        yield f"No face was found in {lost[REAL]:.0%} of real and {lost[FAKE]:.0%} of fake clips, which biases the AUC."
    found, listed = int(clips["official"].isin(["test"]).sum()), clips.attrs["listed_test_clips"]
    if by in (None, "official", "official_test") and found < listed:
        yield f"Only {found} of the official test list's {listed} clips are on disk."
    elif absent := clips.attrs.get("absent_clips"):
        yield f"Its lists or metadata name {absent} clips that are not on disk."
    listed_sides = clips[clips["faces"] > 0].groupby("content")["official"].nunique()
    if by == "official" and (copied := int((listed_sides > 1).sum())):
        yield (
            f"The lists put copies of {copied} clips in two sets. "
            "The copy in the test set, or else in the validation set, is used, and the other is left out."
        )
    if by == "official" and (unlisted := int(clips["official"].isna().sum())):
        yield f"{unlisted} clips are in none of the official lists, and are left out."
    if unknown := record["fakes_of_unknown_face"]:
        yield f"{unknown} fakes show several people, and are not trained on, since the changed face is not known."
    if "test" not in sides:
        yield "It has no fakes, so it has no test set, and only one-class models can be trained on it."
    elif by == "person" and not unknown and clips.reindex(columns=["stratum"]).isna().all(axis=None):
        share = sides["test"]["fake_videos"] / sum(side["fake_videos"] for side in sides.values())
        if abs(share - settings.test) > FAR:
            yield (
                f"The test set holds {share:.0%} of the fakes, not {settings.test:.0%}, "
                "because clips that share an identity or an original are kept together."
            )


def _on_two_sides(rows: pd.DataFrame, column: str) -> int:
    return int((rows.groupby(column)["split"].nunique() > 1).sum())
