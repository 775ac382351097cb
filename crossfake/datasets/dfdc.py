"""DFDC: videos or frames, with a `metadata.json` or `labels.csv` in or above their directory, and no identities."""

import re
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, TypeAdapter, ValidationError

from crossfake.core.errors import UserError
from crossfake.datasets.clips import FAKE, REAL, Clip, Listing
from crossfake.datasets.manifest import SHEET, parse_label
from crossfake.datasets.names import own_name
from crossfake.datasets.settings import DatasetSettings
from crossfake.datasets.tree import Tree
from crossfake.datasets.words import meaning
from crossfake.video.media import is_picture

METADATA = "metadata.json"
LABELS = "labels.csv"  # of the validation and test sets. In it, 1 means fake
PART = r"dfdc_train_part_?\d+|train_sample_videos"


class Entry(BaseModel):
    label: Literal["REAL", "FAKE"] | None = None
    is_fake: bool | None = None  # as the test set says it
    original: str | None = None


def matches(tree: Tree) -> bool:
    """Other datasets use that name too, so the file must name a video and label it."""
    starts = (read_start(tree.top / path) for path in tree.others if path.name == METADATA)
    return any(
        re.match(r'\s*\{\s*"[^"]+\.\w+"\s*:\s*\{', start) and re.search('"(label|is_fake)"', start) for start in starts
    )


def resembles(tree: Tree) -> bool:
    """Whether it is a part of DFDC that may have lost its labels."""
    names = [own_name(clip) for clip in tree.clips]
    is_part = any(
        re.fullmatch(PART, name.lower()) for name in (tree.top.name, *(path.name for path in tree.subfolders))
    )
    return is_part or (bool(names) and all(re.fullmatch("[a-z]{10}", name) for name in names))


def read(tree: Tree, dataset: DatasetSettings, lists: Path | None) -> Listing:
    parts = _read_labels(tree)
    listing, used = Listing(), set()
    for path in sorted(tree.clips, key=tree.media.__contains__):  # videos before their frames
        part, name = next(filter(parts.__contains__, path.parents), None), _stem(own_name(path))
        entry = parts[part].get(name) if part else None
        if any(meaning(folder).is_by_product for folder in path.parent.parts) or (is_picture(path) and not entry):
            listing.ignore(path, f"they are pictures that no {METADATA} labels")
        elif not part and not any(re.fullmatch(PART, folder.lower()) for folder in path.parent.parts) and parts:
            listing.ignore(path, f"no {METADATA} labels their folder")
        elif not part:
            raise UserError(
                f"{tree.top / path.parent} holds videos but no {METADATA} to label them. "
                "Restore that file from the download, or move the videos."
            )
        elif not entry or (entry.label is None and entry.is_fake is None):
            raise UserError(
                f"{tree.top / path} has no label in {tree.top / part / METADATA}. Add it there, or move the video."
            )
        elif (part, name) in used:
            listing.ignore(path, "they are frames or copies of a video that is used")
        else:
            used.add((part, name))
            label = FAKE if entry.label == "FAKE" or entry.is_fake else REAL
            traced = label == REAL or bool(entry.original)
            listing.clips.append(Clip(path.as_posix(), label, _stem(entry.original or name), traced=traced))
    listing.absent = sum(map(len, parts.values())) - len(used)
    listing.set_splits({clip.video: _find_split(Path(clip.video)) for clip in listing.clips})
    return listing


def _read_labels(tree: Tree) -> dict[Path, dict[str, Entry]]:
    """Return the entries of each labelled directory, by video name. Metadata overrules a CSV file beside it."""
    parts: dict[Path, dict[str, Entry]] = {}
    for path in tree.others:
        if path.name == LABELS and SHEET.read_header(tree.top / path):
            parts[path.parent] = {
                _stem(row["path"]): Entry(is_fake=parse_label(row["label"], 1, where) == FAKE)
                for where, row in SHEET.read_rows(tree.top / path)
            }
    for path in tree.others:
        if path.name == METADATA:
            for name, entry in read_metadata(tree.top / path, dict[str, Entry]).items():
                entries = parts.setdefault(path.parent, {})
                if entry.label is not None or entry.is_fake is not None or _stem(name) not in entries:
                    entries[_stem(name)] = entry
    return parts


def _find_split(video: Path) -> str | None:
    """Also reads names such as `dfdc_test_set`."""
    return next(filter(None, (meaning(part.lower().removeprefix("dfdc")).side for part in video.parent.parts)), None)


def read_metadata[T](path: Path, shape: type[T]) -> T:
    try:
        return TypeAdapter(shape).validate_json(path.read_text("utf-8-sig", "replace"))
    except ValidationError as error:
        first = error.errors()[0]
        problem = ": ".join([*map(str, first["loc"]), first["msg"]])
        raise UserError(f"{path} is not the metadata of its dataset ({problem}). Download it again.") from None


def read_start(path: Path) -> str:
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        return file.read(2000).lstrip()


def _stem(name: str) -> str:
    return Path(name).stem.lower()
