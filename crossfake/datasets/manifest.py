"""A CSV file with `path` and `label`, and optionally `person`, `donor`, `original`, `method`, `split` and any more."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import NamedTuple

from crossfake.core.errors import UserError
from crossfake.datasets.classes import classify
from crossfake.datasets.clips import FAKE, REAL, Clip, Columns, Listing
from crossfake.datasets.names import link_sources, own_name
from crossfake.datasets.settings import DatasetSettings
from crossfake.datasets.sheet import FILE_WORDS, Sheet
from crossfake.datasets.subgroups import find_subgroups
from crossfake.datasets.tree import Tree
from crossfake.datasets.words import BLANKS, SIDES, meaning, plain
from crossfake.video.media import is_video

NAME = "manifest.csv"
SHEET = Sheet(
    required=("path", "label"),
    optional=("person", "donor", "original", "method", "split"),
    synonyms={"path": (*FILE_WORDS, "video", "videoname", "image", "name"), "label": ("class", "labels")},
)


class Row(NamedTuple):
    label: int
    person: str | None
    side: str | None
    donor: str | None = None
    original: str | None = None
    method: str | None = None


def matches(tree: Tree) -> bool:
    return any(path.name.lower() == NAME for path in sheets(tree))


def says_more_than_folders(tree: Tree) -> bool:
    """Whether a lone CSV file names people, or gives a class that the folders do not."""
    if len(headers := list(filter(None, map(SHEET.read_header, sheets(tree))))) != 1:
        return False
    return "person" in headers[0] or len({item.label for item in classify(tree, Listing(), None)}) < 2


def sheets(tree: Tree) -> list[Path]:
    """The CSV files at the top that have a header of paths and labels, or else all that are there."""
    found = [tree.top / path for path in tree.others if path.suffix.lower() == ".csv" and len(path.parts) == 1]
    return [path for path in found if path.name.lower() == NAME] or list(filter(SHEET.read_header, found)) or found


def read(tree: Tree, dataset: DatasetSettings, lists: Path | None) -> Listing:
    rows, extras = _rows(tree, _choose_sheet(tree, dataset.manifest), dataset.fake_label)
    reals, fakes = ([Path(video) for video in rows if rows[video].label == label] for label in (REAL, FAKE))
    links = {path.as_posix(): link for path, link in link_sources(reals, fakes, listed_frames=True).items()}
    owners = defaultdict(set)
    for video, row in rows.items():
        if row.label == REAL:
            owners[links[video].source].add(row.person)
    clips = {}
    for video, row in rows.items():
        source, traced, donor_source, namesake = links[video]
        if len(owners[source]) > 1 and None not in owners[source]:  # alice/1.mp4 is not bob/1.mp4
            source, traced = f"{row.person}/{source}", row.person in owners[source]
        donor_source = None if row.donor or row.original else donor_source
        namesake = None if row.original else namesake
        clips[video] = Clip(
            video, row.label, source, row.person, row.donor, donor_source, row.method, traced, namesake=namesake
        )
    for video, row in rows.items():
        if original := clips.get(
            str(row.original)
        ):  # a fake shows the person of its original, unless it says otherwise
            clips[video] = replace(
                clips[video], source=original.source, target=row.person or original.target, traced=True
            )
        elif row.original:
            clips[video] = replace(clips[video], source=row.original, traced=True)
    listing = Listing(list(clips.values()), subgroups=find_subgroups(extras))
    blank = [video for video, row in rows.items() if not row.side]
    if 0 < len(blank) < len(rows):
        raise UserError(f"The manifest gives {blank[0]} no split. Fill in the column for every row, or remove it.")
    listing.set_splits({video: row.side for video, row in rows.items()})
    return listing


def _choose_sheet(tree: Tree, name: str | None) -> Path:
    found = [tree.top / name] if name else sheets(tree)
    if len(found) != 1 or not found[0].is_file():
        problem = "several CSV files" if len(found) > 1 else f"no {name or NAME}"
        raise UserError(f"{tree.top} holds {problem}. Name the file: crossfake add NAME PATH/labels.csv")
    return found[0]


def _rows(tree: Tree, sheet: Path, fake_label: int | None) -> tuple[dict[str, Row], Columns]:
    """By path, in order of path, so that sorting the sheet changes nothing. Also what its further columns hold."""
    rows: dict[str, Row] = {}
    extras: Columns = defaultdict(dict)
    methods: dict[str, str] = {}
    locate = _locator(tree)
    for where, cells in SHEET.read_rows(sheet):
        video, label = locate(cells["path"], where), parse_label(cells["label"], fake_label, where)
        if cells["split"] and cells["split"].lower() not in SIDES:
            raise UserError(f"{where}: the split cannot be {cells['split']!r}. Write train, val or test.")
        row = Row(label, _person(cells["person"]), SIDES.get(cells["split"].lower()))
        if label == FAKE:
            method = methods.setdefault(plain(cells["method"]), cells["method"]) or None
            original = locate(cells["original"], where) if plain(cells["original"]) not in BLANKS else None
            row = row._replace(donor=_person(cells["donor"]), original=original, method=method)
        if rows.setdefault(video, row) != row:
            raise UserError(f"{where}: {video} is listed earlier with other values. Remove the wrong row.")
        for column in cells.keys() - {*SHEET.required, *SHEET.optional, ""}:
            extras[column][video] = cells[column]
    return dict(sorted(rows.items())), extras


def _person(text: str) -> str | None:
    return None if plain(text) in BLANKS else " ".join(plain(text).split())


def parse_label(text: str, fake_label: int | None, where: str) -> int:
    if (said := meaning(text)).label is not None and said.is_plain:
        return said.label
    if not re.fullmatch(r"[01]([.,]0*)?", text):
        raise UserError(f"{where}: the label cannot be {text!r}. Write real or fake.")
    if fake_label is None:
        raise UserError(
            f"{where}: the label is {text}, and datasets disagree on whether 0 or 1 is fake. "
            "Say which with `crossfake add ... --fake-label 1` (or 0), or write real and fake."
        )
    return FAKE if int(text[0]) == fake_label else REAL


def _relative(root: Path, text: str, where: str) -> str:
    path = posixpath.normpath(text.replace("\\", "/"))
    if path.startswith("/") and (whole := Path(path).parent.resolve() / Path(path).name).is_relative_to(root.resolve()):
        path = whole.relative_to(root.resolve()).as_posix()
    if path == ".":
        raise UserError(f"{where} has no path. Fill it in, or remove the row.")
    if re.match(r"/|\.\.(/|$)|[A-Za-z]+:/", path) or {".git", ".hg", ".dvc", "__pycache__"} & set(path.split("/")):
        raise UserError(
            f"{where}: {text} is outside what DVC can see of {root}. Write each path from the CSV file's folder."
        )
    return path


def _locator(tree: Tree) -> Callable[[str, str], str]:
    """Spells a path as the disk does, whatever its letter case and accents. An absent file keeps its spelling.

    A bare name, with or without its suffix, stands for the one clip of that name in any folder.
    """
    paths = {path.as_posix() for folder, files in tree.media.items() for path in (folder, *files)}
    spellings = defaultdict(list)
    for path in paths:
        spellings[plain(path)].append(path)

    @cache
    def by_name() -> dict[str, list[Path]]:
        found = defaultdict(list)
        for clip in tree.clips:
            found[plain(own_name(clip))].append(clip)
        return found

    def locate(text: str, where: str) -> str:
        path = _relative(tree.top, text, where)
        if path not in paths and len(same := spellings.get(plain(path), [])) == 1:
            return same[0]
        if path in paths or "/" in path:
            return path
        named = by_name().get(plain(own_name(Path(path))), [])
        named = (
            [clip for clip in named if plain(clip.name) == plain(path)]
            or [clip for clip in named if is_video(clip)]
            or named
        )
        if len(named) > 1:
            raise UserError(
                f"{where}: {text} could be {named[0]} or {named[1]}. Write its path from the CSV file's folder."
            )
        return named[0].as_posix() if named else path

    return locate
