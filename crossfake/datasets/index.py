"""The frame index: a row per clip, with its label, people, content hash and chosen frames."""

import hashlib
import shutil
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, Literal

import pandas as pd
from pydantic import Field, PositiveInt

from crossfake.core.files import get_file_state, write_json
from crossfake.core.settings import Settings
from crossfake.core.tables import write_table
from crossfake.datasets.clips import Clip
from crossfake.datasets.layouts import PUBLIC_NAMES, by_reason, select_clips
from crossfake.datasets.links import walk
from crossfake.datasets.settings import DatasetSettings
from crossfake.datasets.tree import Tree
from crossfake.jobs.pool import Failed, map_clips, refuse_passing
from crossfake.jobs.resume import journal
from crossfake.video.reader import (
    IGNORED,
    INDEX,
    OMITTED,
    PICTURES,
    SUBGROUPS,
    Periods,
    Survey,
    clip_files,
    survey_clip,
)

JOURNAL = "surveyed.jsonl"  # in the side folder: a line per finished clip


class FrameSettings(Settings):
    per_video: PositiveInt | Literal["all"] = Field(default=32, description="a number of frames, or all")
    store: Literal["index", "png"] = Field(default="index", description="index, or png to also write the frames")


def write_index(
    tree: Tree, dataset: DatasetSettings, lists: Path | None, settings: FrameSettings, folder: Path, side: Path
) -> pd.DataFrame:
    """Choose each clip's frames and write the index into `folder`; with `store: png`, the frames too."""
    listing = select_clips(tree, dataset, lists)
    clips = {_stamp(tree.root / clip.video, clip.periods): clip for clip in listing.clips}
    surveys = _survey(tree.root, clips, settings, side)
    index = pd.DataFrame([vars(clip) | surveys[stamp] for stamp, clip in clips.items()]).drop(columns="periods")
    index["frame_rate"] = index["frame_rate"].astype(float)
    index["official"] = index["video"].map(listing.sides.get)
    omitted = pd.DataFrame(map(vars, listing.omitted), columns=["video", "label", "source", "target", "donor"])
    for table in (index, omitted):
        table["public_source"] = dataset.layout + ":" + table["source"] if dataset.layout in PUBLIC_NAMES else None
    for stamp, clip in clips.items():
        if settings.store == "png" and surveys[stamp]["frames"]:
            (folder / PICTURES / clip.video).mkdir(parents=True, exist_ok=True)
            for picture in (side / stamp).iterdir():
                shutil.move(picture, folder / PICTURES / clip.video)
    listed = {"listed_test_clips": listing.test_clips, "absent_clips": listing.absent}
    write_table(index, folder / INDEX, frames=settings.model_dump(), reencode=dataset.reencode, **listed)
    write_table(omitted, folder / OMITTED)
    write_json(by_reason(listing.ignored), folder / IGNORED)
    write_json(listing.subgroups, folder / SUBGROUPS)  # not in the index, so that an edit to them trains nothing again
    return index


def snapshot(root: Path) -> dict[Path, str]:
    """Changes when any file of a dataset is added, removed or changed."""
    return {path: _stamp(path) for path in walk(root) if not path.is_dir()}


def _survey(root: Path, clips: dict[str, Clip], settings: FrameSettings, side: Path) -> dict[str, dict[str, Any]]:
    """Each clip's survey by its stamp. One with a problem or a note is not written down, so each run tries it again."""
    pictures = {stamp: side / stamp if settings.store == "png" else None for stamp in clips}

    def is_whole(stamp: str, survey: dict[str, Any]) -> bool:
        return stamp in clips and not (
            (place := pictures[stamp]) and len(list(place.glob("*"))) < len(survey["frames"])
        )

    with journal(side / JOURNAL, is_whole) as (known, write_down):
        todo, failures = [stamp for stamp in clips if stamp not in known], {}
        jobs = [(root / clips[stamp].video, clips[stamp].periods, pictures[stamp]) for stamp in todo]
        results = map_clips(partial(survey_clip, settings.per_video), jobs, "Choosing frames")
        for stamp, result in zip(todo, results, strict=True):
            if isinstance(result, Failed):
                failures[clips[stamp].video] = result
                known[stamp] = Survey(None, [], None)._asdict() | {"problem": result.problem}
            else:
                known[stamp] = result._asdict() | {"problem": None}
                if not result.note:
                    write_down(stamp, known[stamp])
    refuse_passing(failures)
    return known


def _stamp(path: Path, periods: Periods = ()) -> str:
    """Changes with any file of the clip."""
    states: list[object] = [str(path), periods]
    for file in clip_files(path):
        with suppress(OSError):
            states.append((file.name, *get_file_state(file)))
    return hashlib.sha256(ascii(states).encode()).hexdigest()[:32]
