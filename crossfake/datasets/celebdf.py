"""Celeb-DF and Celeb-DF++: `Celeb-real/`, `YouTube-real/` and `Celeb-synthesis/`, as videos or as frames."""

import re
from dataclasses import replace
from pathlib import Path

from crossfake.core.errors import UserError
from crossfake.datasets import folders
from crossfake.datasets.clips import Listing
from crossfake.datasets.lists import LIST_FILES, find_lists
from crossfake.datasets.settings import DatasetSettings
from crossfake.datasets.tree import Tree
from crossfake.datasets.words import meaning
from crossfake.video.media import is_video

FOLDER = r"(?i)(celeb[ _-]?(real|synthesis)|youtube[ _-]?real)"


def matches(tree: Tree) -> bool:
    return any(re.fullmatch(FOLDER, folder.name) and "celeb" in folder.name.lower() for folder in tree.subfolders)


def read(tree: Tree, dataset: DatasetSettings, lists: Path | None) -> Listing:
    listing = folders.read(tree, dataset, None) if matches(tree) else Listing()
    if folder := find_lists(lists or tree.top, "celebdf"):
        # Listed clips test and the rest train. The list's own labels, where 1 means real, go unused.
        listed = set(map(_key, _read_list(folder / LIST_FILES["celebdf"][0])))
        keys = {clip.video: _key(clip.video) for clip in listing.clips}
        sides = {video: "test" if key in listed else "train" for video, key in keys.items()}
        return replace(
            listing, sides=sides, is_presplit=False, test_clips=len(listed), absent=len(listed - set(keys.values()))
        )
    return listing


def _read_list(path: Path) -> list[str]:
    listed = []
    for number, line in enumerate(path.read_text("utf-8-sig", "replace").splitlines(), start=1):
        if match := re.fullmatch(r"[01]\s+(\S+\.\w+)", line.strip()):
            listed.append(match[1].replace("\\", "/"))
        elif line.strip():
            raise UserError(f"{path}, line {number}: expected a line like '1 YouTube-real/00170.mp4', not {line!r}.")
    return listed


def _key(video: str) -> tuple[str, ...]:
    """The same for a video and for a folder of its frames. A name is in only one class, but in several methods."""
    path = Path(video.lower())
    start = next((at for at, part in enumerate(path.parts) if re.fullmatch(FOLDER, part)), 0)
    methods = (part for part in path.parent.parts[start + 1 :] if not meaning(part).is_plain)
    return *methods, path.stem if is_video(path) else path.name
