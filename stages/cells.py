"""What a cell tests, and what its table of scores records, wherever those scores come from."""

from typing import Any

import pandas as pd

from crossfake.core.tables import read_table, write_table
from crossfake.faces.looks import Looks
from crossfake.faces.store import FaceStore
from crossfake.splits.overlap import Footage, check_cell, footage_by_dataset
from crossfake.splits.seen import OFFICIAL, build_training_split, find_seen_clips
from crossfake.study import paths
from crossfake.study.models import PUBLIC, UNKNOWN
from crossfake.study.roots import get_workspace
from crossfake.study.training_clips import read_record
from crossfake.video.reader import OMITTED
from stages.runner import read_value


class Cell:
    def __init__(self, model: str, train: str, test: str, trained_here: bool) -> None:
        self.key, self.split = (model, train, test), read_table(paths.splits(test))
        self.rows, self.looks_versions = self.split[self.split["split"] == "test"], dict[str, str]()
        self.seen_identity_videos: set[str] = set()
        self.record: dict[str, Any] = {
            "training": {PUBLIC: "public", UNKNOWN: "unknown"}.get(train, "here" if trained_here else "elsewhere"),
            "matched": False,
            "dropped_videos": 0,
            "seen_identity_videos": 0,
            "shared_people": None,
            "overlapping": False,
            "related": False if train == PUBLIC else None,
            "test_split": self.split.attrs["kind"],
            "official_test": self.split.attrs.get("official_test", False),
            "notes": self.split.attrs["notes"],
            "caveats": [],
        }
        if train not in (PUBLIC, UNKNOWN):
            self._leave_out_seen(model, train, test)

    def write(self, scores: pd.DataFrame, about: dict[str, Any], machines: list[str | None], **notes: Any) -> None:
        """`machines` are those that the faces and the scores were computed on."""
        # The starter model was made with the release, and no run of this study can change how.
        is_trained_here = self.record["training"] == "here"
        notes["model_versions"] = about.get("versions", {}) if is_trained_here else {}
        notes["machines"] = [*machines, about.get("machine")] if is_trained_here else machines
        notes |= {"looks_versions": self.looks_versions, "has_fakes": bool(self.split["label"].any())}
        if self.seen_identity_videos:
            scores = scores.assign(seen_identity=scores["video"].isin(self.seen_identity_videos))
        cell = self.record | {"late_gain": about.get("late_gain", 0.0)}
        write_table(scores, paths.scores(*self.key), cell=cell, model=about, **notes)

    def _leave_out_seen(self, model: str, train: str, test: str) -> None:
        is_trained_here = self.record["training"] == "here"
        omitted = {} if is_trained_here else _read_omitted(train)
        if is_trained_here:
            used = read_table(paths.splits(train))
        else:
            used = self._read_external_split(model, train, test, omitted)
        whole = Footage.of(self.split, Looks.read(paths.looks(test)))
        tested = whole.where(whole.clips["video"].isin(self.rows["video"]))
        training = footage_by_dataset(train, used, Looks.read(paths.looks(train)))
        overlap = check_cell(test, whole, tested, training, is_trained_here, omitted)
        if dropped := overlap.record["dropped_videos"]:
            print(f"Left out {dropped} test videos of {test}, whose footage was used to train on {train}.")
        self.rows = self.rows[self.rows["video"].isin(overlap.kept.clips["video"])]
        self.seen_identity_videos = overlap.seen_identity_videos
        self.record |= overlap.record
        if is_trained_here and self.record["matched"] and self.record["test_split"] == "overlapping":
            self.record["overlapping"] = True
        self.looks_versions = whole.looks.table.attrs["versions"] if whole.looks else {}

    def _read_external_split(self, model: str, train: str, test: str, omitted: dict[str, Footage]) -> pd.DataFrame:
        """Return the clips of `train`, with those that the model saw elsewhere as the training set."""
        split, store = read_table(paths.splits(train)), FaceStore(paths.faces(train))
        store.check_split(split)
        recorded = read_value(f"models.{model}.training_clips")
        training_clips = recorded if recorded in (None, OFFICIAL) else read_record(get_workspace() / recorded)
        is_seen, reason = find_seen_clips(train, store.clips, training_clips)
        if reason and (train == test or test in set(split.get("dataset", []))):
            self.record["caveats"].append(
                f"all of {train} counts as its training data, because {reason}. To name them, run: "
                f"crossfake add-model {model} --training-clips EXPORT (or official)"
            )
        has_public_names = any(footage.clips["public_source"].notna().any() for footage in omitted.values())
        if train != test and not is_seen.any() and not has_public_names:  # its test set stands for the unread clips
            is_seen = ~is_seen
        return build_training_split(split, store.clips, is_seen)


def _read_omitted(train: str) -> dict[str, Footage]:
    """Return the official training clips of a test-only dataset, which a model from elsewhere may have seen."""
    path = paths.frames(train) / OMITTED
    clips = read_table(path) if path.is_file() else pd.DataFrame()  # a pool has no such file
    return {train: Footage.from_names(clips)} if len(clips) else {}
