"""The preview of DFDC: videos or frames, with a `dataset.json` that gives each one's label and set.

A real is named `<target>_<scene>_<take>`, and a fake has its donor's id before that.
"""

import re
from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from crossfake.datasets.clips import FAKE, REAL, Clip, Listing
from crossfake.datasets.dfdc import read_metadata, read_start
from crossfake.datasets.names import own_name
from crossfake.datasets.settings import DatasetSettings
from crossfake.datasets.tree import Tree
from crossfake.datasets.words import SIDES, meaning

METADATA = Path("dataset.json")
NAME = r"(?:(?P<donor>\d+)_)?(?P<source>(?P<target>\d+)_[A-Z]_\d+)"


class Entry(BaseModel):
    label: Literal["real", "fake"]
    set: str


def matches(tree: Tree) -> bool:
    """Other datasets use that name too, so the file must name a video and give its set."""
    start = read_start(tree.top / METADATA) if METADATA in tree.others else ""
    return bool(re.match(r'\{\s*"[^"]+\.mp4"\s*:\s*\{', start)) and '"set"' in start


def read(tree: Tree, dataset: DatasetSettings, lists: Path | None) -> Listing:
    entries = {
        _get_key(Path(name)): entry for name, entry in read_metadata(tree.top / METADATA, dict[str, Entry]).items()
    }
    listing, splits, used = Listing(), {}, set()
    for path in sorted(tree.clips, key=tree.media.__contains__):  # videos before their frames
        method, name = key = _get_key(path)
        if key not in entries or any(meaning(part).is_by_product for part in path.parent.parts):
            listing.ignore(path, f"{METADATA} does not list them")
        elif key in used:
            listing.ignore(path, "they are frames or copies of a video that is used")
        else:
            used.add(key)
            listing.clips.append(_make_clip(path, name, method, FAKE if entries[key].label == "fake" else REAL))
            splits[path.as_posix()] = SIDES.get(entries[key].set.lower())
    listing.set_splits(splits)
    listing.absent = len(entries) - len(used)
    return listing


def _get_key(path: Path) -> tuple[str | None, str]:
    """Return the method and the name. Both methods use the same names."""
    return next((part for part in path.parts if part.startswith("method_")), None), own_name(path)


def _make_clip(path: Path, name: str, method: str | None, label: int) -> Clip:
    if match := re.fullmatch(NAME, name):
        return Clip(path.as_posix(), label, match["source"], match["target"], match["donor"], method=method)
    return Clip(path.as_posix(), label, name, method=method, traced=label == REAL)
