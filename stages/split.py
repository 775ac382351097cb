"""Assign each face of one dataset to the training, validation or test set, and audit the dataset for shortcuts.

The audit needs the split's groups, and takes less time than a stage of its own would take to start.
"""

from crossfake.core.files import write_json
from crossfake.core.tables import write_table
from crossfake.datasets.settings import DatasetSettings
from crossfake.evaluation.audit import audit, clip_properties
from crossfake.faces.looks import Looks
from crossfake.faces.store import FaceStore
from crossfake.splits.assign import SplitSettings, assign_splits
from crossfake.splits.changed import changed_tracks
from crossfake.splits.likeness import link_by_look
from crossfake.splits.record import caveats, describe_split
from crossfake.study import paths
from stages.runner import read_params, run


def main(dataset: str) -> None:
    source = read_params(f"datasets.{dataset}", DatasetSettings)
    shared = read_params("split", SplitSettings).model_dump()
    settings = SplitSettings.parse(shared | source.split, f"datasets.{dataset}.split")
    store, looks = FaceStore(paths.faces(dataset)), Looks.read(paths.looks(dataset))
    if looks:
        looks.check_clips(store.clips_with_faces())
    clips = link_by_look(store.clips_with_faces(), looks)
    if not source.test_only and (clips["faces"] > clips["main_faces"]).any():
        clips["changed_track"] = clips["video"].map(changed_tracks(clips, store.crops))
    classes = sorted(set(store.clips["label"]))
    split, clips = assign_splits(clips, store.columns("video", "frame", "track"), classes, settings, source.test_only)
    record = describe_split(split, clips, has_looks=looks is not None)
    notes = caveats(record, clips, store.clips, settings)
    keeps_test_set = source.test_only or settings.by.startswith("official")
    is_official = keeps_test_set and bool(store.clips.attrs["listed_test_clips"])
    write_table(split, paths.splits(dataset), kind=record["kind"], notes=notes, official_test=is_official)
    write_json(record, paths.split_counts(dataset))
    used = clips[clips["video"].isin(split["video"])]
    write_json(audit(used, clip_properties(store)), paths.audit(dataset))
    sides = (f"{side} {count['real_videos']}+{count['fake_videos']}" for side, count in record["sides"].items())
    print(f"The split of {dataset} is {record['kind']}. Real+fake videos: {', '.join(sides)}", *notes, sep="\n")


if __name__ == "__main__":
    run(main)
