"""Which clips of a dataset a model saw when it was trained elsewhere. In any doubt, it saw them all."""

from typing import Literal, NamedTuple

import pandas as pd

from crossfake.core.errors import UserError
from crossfake.datasets.clips import REAL
from crossfake.datasets.scores import build_matcher

OFFICIAL: Literal["official"] = "official"


class TrainingClip(NamedTuple):
    dataset: str
    video: str
    content: str  # a hash of its faces, which survives a rename. Empty if unknown


def find_seen_clips(
    name: str, clips: pd.DataFrame, training_clips: list[TrainingClip] | Literal["official"] | None
) -> tuple[pd.Series, str | None]:
    """Return which `clips` of the dataset or pool `name` were seen, and the reason if all of them count as seen."""
    every_clip = pd.Series(True, clips.index)
    if training_clips is None:
        return every_clip, f"it is not known which clips of {name} it was trained on"
    if training_clips == OFFICIAL:
        if clips["official"].isna().all():
            raise UserError(
                f"training_clips is official, but {name} has no official split. Add its lists with --lists."
            )
        return ~clips["official"].isin(["test"]), None
    videos, contents = set[str](), {clip.content for clip in training_clips}
    present_contents, missing = set(clips["content"]), []
    for dataset in {clip.dataset for clip in training_clips}:
        prefix = "" if dataset == name else f"{dataset}/"  # as a pool names its members' clips
        match = build_matcher(video.removeprefix(prefix) for video in clips["video"] if video.startswith(prefix))
        for clip in (clip for clip in training_clips if clip.dataset == dataset):
            videos.update(prefix + video for video in match(clip.video))  # an ambiguous name counts for each match
            if not match(clip.video) and clip.content not in present_contents:
                missing.append(prefix + clip.video)
    if missing:
        return every_clip, (
            f"{len(missing)} of its training clips, such as {min(missing)}, are not in {name}, "
            "and may be there under other names"
        )
    return clips["video"].isin(videos) | clips["content"].isin(contents), None


def build_training_split(split: pd.DataFrame, clips: pd.DataFrame, is_seen: pd.Series) -> pd.DataFrame:
    """Return a row per clip with a face, like the split's, in which the seen clips are the training set.

    The split has the links that embeddings found. A clip that it left out has only those of its name.
    """
    clips = clips.assign(split=is_seen.map({True: "train", False: "test"}))[clips["faces"] > 0]
    if "dataset" in split:
        clips["dataset"] = clips["video"].str.partition("/")[0]
        clips["source"] = clips["dataset"] + "/" + clips["source"]
    originals = clips[clips["label"] == REAL].drop_duplicates("source").set_index("source")["content"]
    linked = split.drop_duplicates("video").set_index("video").reindex(clips["video"]).set_axis(clips.index)
    linked = linked[["original", "subject"]].astype("string")
    return clips.assign(
        original=linked["original"].fillna(clips["source"].map(originals).astype("string")),
        subject=linked["subject"].fillna(clips["target"].astype("string")).fillna(clips["source"]),
    )
