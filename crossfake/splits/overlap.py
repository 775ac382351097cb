"""What the test set of a cell shares with the dataset that its model was trained on: footage, and people.

Footage is known by its content, by its name in a public dataset, or by a look that is nearly the same. A person is
known by a name, or by a look that is alike.
"""

import re
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from crossfake.datasets.clips import REAL
from crossfake.faces.looks import Looks
from crossfake.splits.groups import common_donors
from crossfake.splits.likeness import SAME_PERSON, centred, nearest, threshold

# These rise with the number of clips, as the thresholds of `likeness` do.
SAME_FOOTAGE = 0.84, 0.01  # the mean of the similarities of face and scene, which a re-encoded copy reaches
SAME_FACE = 0.89, 0.01  # of two real faces alone, since a copy that was cropped or aligned has another scene
SAME_SCENE = 0.96, 0.005  # of two scenes alone, since a fake has the scene of its original and another face
RELATED = 0.05  # datasets are related if this share of either one's clips has footage that is in the other
COUNTER = r"[^\W\d]*[ _.-]?\d{1,4}"  # an identity named so, such as p7, may be another person in another dataset
SAMPLE = 2000  # clips that are enough to tell that share


@dataclass
class Footage:
    """Some of a dataset's clips, a row for each."""

    clips: pd.DataFrame
    looks: Looks | None

    @classmethod
    def of(cls, split: pd.DataFrame, looks: Looks | None = None) -> Footage:
        """Under a split of frames, a clip counts as used if any of its frames is."""
        used_first = split.iloc[np.argsort((split["split"] == "test").to_numpy(), kind="stable")]
        return cls(used_first.drop_duplicates("video").sort_index(), looks)

    @classmethod
    def from_names(cls, clips: pd.DataFrame) -> Footage:
        """Return training clips that were not read, and so have no hash and no embedding."""
        subject = clips["target"].astype("string").fillna(clips["source"].astype("string"))
        return cls(clips.assign(split="train", subject=subject, content="", original=None), None)

    def where(self, chosen: pd.Series | np.ndarray) -> Footage:
        return Footage(self.clips[np.asarray(chosen)], self.looks)

    @property
    def used(self) -> Footage:
        return self.where(self.clips["split"] != "test")

    @property
    def reals(self) -> Footage:
        return self.where(self.clips["label"] == REAL)


def footage_by_dataset(name: str, split: pd.DataFrame, looks: Looks | None) -> dict[str, Footage]:
    """The footage of a dataset, or of each member of a pool."""
    if "dataset" not in split:
        return {name: Footage.of(split, looks)}
    return {
        str(member): Footage.of(rows, looks if looks and rows["video"].iloc[0] in looks.table.index else None)
        for member, rows in split.groupby("dataset", sort=False)
    }


class CellOverlap(NamedTuple):
    kept: Footage  # the test clips whose footage the model did not see
    seen_identity_videos: set[str]  # those of them that show an identity which it saw in another dataset
    record: dict[str, Any]


def check_cell(
    test: str,
    whole: Footage,
    tested: Footage,
    training: dict[str, Footage],
    follows_split: bool = True,
    omitted: dict[str, Footage] | None = None,
) -> CellOverlap:
    """Compare the clips of `tested` with each training dataset. `whole` is all of the dataset `test`.

    Unless the model `follows_split`, it may have seen test clips of its own dataset. The split has already linked those
    by their embeddings, so their hashes and names suffice. `omitted` has further training clips, which were not read.
    """
    kept, parts = tested, [*training.items(), *(omitted or {}).items()]
    for name, footage in parts:
        if name != test:
            kept = drop_seen(kept, footage)
        elif not follows_split:
            kept = drop_seen(kept, Footage(footage.clips, None))
    shared = [(name, shared_people(kept, footage, matched=name == test)) for name, footage in parts]
    known = [people for _, people in shared if people is not None]
    from_other_datasets = set().union(*(people or () for name, people in shared if name != test))
    shows_seen_identity = kept.clips[["subject", "target", "donor"]].isin(from_other_datasets).any(axis=1)
    record = {
        "matched": test in training,
        "dropped_videos": len(tested.clips) - len(kept.clips),
        "seen_identity_videos": int(shows_seen_identity.sum()),
        "shared_people": len(set().union(*known)) if known else None,
        "overlapping": any(people for name, people in shared if name == test),
        "related": test in training or any(are_related(whole, footage) for _, footage in parts),
    }
    return CellOverlap(kept, set(kept.clips.loc[shows_seen_identity, "video"]), record)


def drop_seen(test: Footage, training: Footage) -> Footage:
    """The clips of `test` whose footage was in neither the training set nor the validation set.

    Every model of a dataset drops the same clips, also a one-class model, so that their cells compare.
    """
    return test.where(~_is_in(test, training.used))


def are_related(first: Footage, second: Footage) -> bool:
    for one, other in ((first, second), (second, first)):
        sample = one.where(np.arange(len(one.clips)) % (len(one.clips) // SAMPLE + 1) == 0)
        if _is_in(sample, other).mean() >= RELATED:
            return True
    return False


def shared_people(test: Footage, training: Footage, matched: bool = False) -> set[str] | None:
    """Return the identities of `test` that the model saw, by name or by embedding. None if neither can tell."""
    used = training.used
    if used.clips.empty:
        return None
    test_names, training_names = (
        set(clips["target"].dropna()) | set(clips["donor"].dropna()) for clips in (test.clips, used.clips)
    )
    shared_names, has_names = test_names & training_names, bool(test_names and training_names)
    has_embeddings = bool(test.looks and training.looks)
    if matched:  # the split has linked its subjects already
        shared_subjects = set(test.reals.clips["subject"]) & set(used.reals.clips["subject"])
        return shared_names | shared_subjects if has_names or has_embeddings or shared_subjects else None
    layouts = [
        set(clips["public_source"].dropna().astype(str).str.split(":").str[0]) for clips in (test.clips, used.clips)
    ]
    is_same_layout = bool(layouts[0] & layouts[1])
    if all(layouts) and not is_same_layout:
        shared_names = set()
    if not has_embeddings:
        return shared_names if shared_names or (has_names and is_same_layout) else None
    if not is_same_layout:
        shared_names = {name for name in shared_names if not re.fullmatch(COUNTER, name)}
    # A subject is compared by its reals, or else by its fakes. Within one layout, names overrule embeddings.
    queries = test.where((test.clips["label"] == REAL) | ~test.clips["subject"].isin(test.reals.clips["subject"]))
    is_alike = _has_match(queries, used.reals, SAME_PERSON, "face")
    if is_same_layout:
        is_alike &= queries.clips["target"].isna().to_numpy()
    return shared_names | set(queries.clips.loc[is_alike, "subject"])


def shows_any_of(footage: Footage, held: Footage) -> np.ndarray:
    """Which clips have a person or footage of `held`. Equal names count as one person, whatever the layouts."""
    clips, reals = footage.clips, footage.reals
    people = {*held.clips["target"].dropna(), *held.clips["donor"].dropna()} - {*common_donors(held.clips)}
    alike = reals.clips.loc[_has_match(reals, held.reals, SAME_PERSON, "face"), "subject"]
    subjects = {*alike, *clips.loc[_is_in(footage, held), "subject"]}
    people |= subjects - {*common_donors(clips)}
    return np.asarray(clips["subject"].isin(subjects) | clips["target"].isin(people) | clips["donor"].isin(people))


def _is_in(footage: Footage, known: Footage) -> np.ndarray:
    clips, hashes = footage.clips, {*known.clips["content"], *known.clips["original"].dropna()}
    seen = clips["content"].isin(hashes) | clips["original"].isin(hashes)
    seen |= clips["public_source"].isin(set(known.clips["public_source"].dropna()))
    if footage.looks and known.looks:
        copied = pd.Series(_has_match(footage, known, SAME_FOOTAGE, "face", "scene"), clips.index)
        copied |= _has_match(footage, known, SAME_SCENE, "scene")
        copied[footage.reals.clips.index] |= _has_match(footage.reals, known.reals, SAME_FACE, "face")
        seen |= copied | clips["original"].isin(set(clips.loc[copied, "original"].dropna()))  # and what is made from it
    return np.asarray(seen)


def _has_match(footage: Footage, known: Footage, kind: tuple[float, float], *parts: str) -> np.ndarray:
    """Whether each clip is like a known one, by the mean similarity of some parts of their looks."""
    if not (footage.looks and known.looks and len(footage.clips) and len(known.clips)):
        return np.zeros(len(footage.clips), bool)
    pairs = [
        centred(footage.looks.of(footage.clips["video"], part), known.looks.of(known.clips["video"], part))
        for part in parts
    ]
    ours, theirs = (np.hstack(vectors) for vectors in zip(*pairs, strict=True))
    return nearest(ours, theirs)[1] / len(parts) > threshold(kind, np.sqrt(len(ours) * len(theirs)))
