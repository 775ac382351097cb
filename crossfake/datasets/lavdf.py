"""LAV-DF and AV-Deepfake1M: videos with a JSON list that says which have a fake picture, and in which seconds.

A video whose sound alone is fake shows a real face, so it is a real clip here. Only a fake's fake seconds are used.
"""

import re
from pathlib import Path

from pydantic import AliasChoices, BaseModel, Field, FiniteFloat

from crossfake.datasets.clips import FAKE, REAL, Clip, Listing
from crossfake.datasets.dfdc import read_metadata, read_start
from crossfake.datasets.settings import DatasetSettings
from crossfake.datasets.tree import Tree
from crossfake.datasets.words import SIDES, VOXCELEB_ID


class Entry(BaseModel):
    file: str
    original: str | None = None
    split: str | None = None
    modified: bool | str = Field(validation_alias=AliasChoices("modify_video", "modify_type"))
    periods: list[tuple[FiniteFloat, FiniteFloat]] = Field(
        validation_alias=AliasChoices("visual_fake_segments", "fake_periods")
    )

    @property
    def label(self) -> int:
        return FAKE if self.modified in (True, "visual_modified", "both_modified") else REAL


def matches(tree: Tree) -> bool:
    return bool(_metadata_files(tree))


def read(tree: Tree, dataset: DatasetSettings, lists: Path | None) -> Listing:
    listing, sides, on_disk = Listing(), {}, {clip.as_posix(): clip for clip in tree.clips}
    files = _metadata_files(tree)
    short = [path for path in files if path.name.endswith(".min.json")]  # the same without the transcripts
    entries = {
        (entry.split, entry.file): entry for path in short or files for entry in read_metadata(path, list[Entry])
    }
    for entry in entries.values():
        places = (entry.file, f"{entry.split}/{entry.file}", Path(entry.file).name)
        if not (video := next(filter(on_disk.__contains__, places), None)):
            listing.absent += 1
        elif entry.label == FAKE and not entry.periods:
            listing.ignore(video, "they are fakes whose fake seconds are not given")
        else:
            person = next(iter(re.findall(VOXCELEB_ID, entry.file)), None)
            source = Path(entry.file).parent.as_posix() if person else entry.original or entry.file
            periods, traced = tuple(entry.periods) * entry.label, bool(person or entry.original or not entry.label)
            listing.clips.append(Clip(video, entry.label, source, target=person, traced=traced, periods=periods))
            sides[video] = SIDES.get(str(entry.split).lower())
    listing.set_splits(sides)
    return listing


def _metadata_files(tree: Tree) -> list[Path]:
    """DFDC's file of the same name holds a mapping, and not a list."""
    named = (tree.top / path for path in tree.others if re.fullmatch(r"(\w+_)?metadata(\.min)?\.json", path.name))
    return [path for path in named if path.parent == tree.top and read_start(path).startswith("[")]
