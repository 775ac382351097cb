"""FaceForensics++, in its own tree or in any copy that keeps its names: `000.mp4` and `<Method>/000_003.mp4`.

Each original shows one person, so its number also names that person. DeepFakeDetection downloads beside the methods,
but it is another dataset, made from the `actors` videos. So it is used only if it is chosen, or is all that there is.
"""

import re
from dataclasses import replace
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from crossfake.core.errors import UserError
from crossfake.datasets.classes import Item
from crossfake.datasets.clips import FAKE, REAL, Clip, Listing
from crossfake.datasets.folders import DEEPER_FAKE, find_items, make_clips
from crossfake.datasets.lists import LIST_FILES, find_lists
from crossfake.datasets.names import own_name
from crossfake.datasets.settings import DatasetSettings
from crossfake.datasets.tree import Tree

ACTORS = "DeepFakeDetection"
OWN_FOLDERS = r"(original|manipulated)_sequences"
METHODS = r"deepfakes|face2face|faceswap|faceshifter|neuraltextures"
YOUTUBE_NAME, ACTOR_NAME = r"(\d+)(?:_(\d+))?", r"(\d\d)(?:_(\d\d))?__(.+?)(?:__[A-Za-z0-9]{8})?"
# These originals were cut from one YouTube video, by the dataset's own list of its sources.
SAME_RECORDING = (
    "331 332, 524 525, 566 567, 605 606, 614 615, 618 619, 639 640, 685 686 687, 755 756, 766 767, 769 770, "
    "787 788, 837 838, 875 876, 883 884, 937 938, 942 943, 954 955, 967 968, 973 974, 982 983, 993 994"
)
PERSON = {number: same.split()[0] for same in SAME_RECORDING.split(",") for number in same.split()}


def matches(tree: Tree) -> bool:
    if any(re.fullmatch(OWN_FOLDERS, folder.name.lower()) for folder in tree.subfolders):
        return True
    return any(
        _shows_actor(item)
        or (re.fullmatch(r"\d{3}_\d{3}", own_name(item.path)) and re.fullmatch(METHODS, str(item.method).lower()))
        for item in find_items(tree, Listing())
        if item.label == FAKE
    )


def choose(tree: Tree, methods: list[str], compression: str | None) -> tuple[list[str], str | None]:
    """The user's choice, checked. By default: every method on disk, at c23 or the only compression."""
    items = _items(tree, Listing())
    levels = sorted({item.compression for item in items if item.label == REAL and item.compression})
    if levels := levels or sorted({item.compression for item in items if item.compression}):
        compression = compression or (levels[0] if len(levels) == 1 else "c23")
        if compression not in levels:
            raise UserError(
                f"{tree.top} has no originals at {compression}. Set compression to one of: {', '.join(levels)}."
            )
    found = list(
        dict.fromkeys(item.method for item in items if item.method and item.compression in (None, compression))
    )
    if absent := [method for method in methods if method not in found]:
        at = f" at {compression}" if compression else ""
        raise UserError(f"{tree.top} has no {absent[0]} videos{at}. Choose methods from: {', '.join(found)}.")
    return [name for name in found if (name in methods if methods else name != ACTORS or len(found) == 1)], compression


def read(tree: Tree, dataset: DatasetSettings, lists: Path | None) -> Listing:
    listing, chosen = Listing(), []
    methods, compression = choose(tree, dataset.methods, dataset.compression)
    items = _items(tree, listing)
    kinds = {_shows_actor(item) for item in items if item.label == FAKE and item.method in (None, *methods)}
    kinds = kinds or {all(map(_shows_actor, items))}
    for item in items:
        if compression and item.compression not in (None, compression):
            listing.ignore(item.path, f"they are not at the chosen compression, {compression}")
        elif _shows_actor(item) not in kinds:
            reason = f"they belong to {ACTORS}, which `--method {ACTORS}` reads"
            listing.ignore(item.path, reason if _shows_actor(item) else "they belong to methods that were not chosen")
        elif item.method not in (None, *methods):
            listing.ignore(item.path, "they belong to methods that were not chosen")
        else:
            chosen.append(item)
    listing.clips = list(map(_name_people, make_clips(tree, chosen, listing)))
    folder = find_lists(lists or tree.top, "faceforensics")
    return _with_official_sides(listing, folder) if folder and False in kinds else listing


def _items(tree: Tree, listing: Listing) -> list[Item]:
    items = []
    for item in find_items(tree, listing):
        if any(re.match(rf"({name})([ _.-]|$)", own_name(item.path)) for name in (YOUTUBE_NAME, ACTOR_NAME)):
            items.append(item)
        else:
            listing.ignore(item.path, "they are not named as the clips of FaceForensics++ are")
    return [replace(item, method=ACTORS) if item.label == FAKE and _shows_actor(item) else item for item in items]


def _shows_actor(item: Item) -> bool:
    return bool(re.fullmatch(ACTOR_NAME, own_name(item.path)))


def _name_people(clip: Clip) -> Clip:
    name = own_name(Path(clip.video))
    if found := re.fullmatch(DEEPER_FAKE, name):
        source, target, donor = found[1], PERSON.get(found[1], found[1]), found[2]
    elif found := re.fullmatch(ACTOR_NAME, name):
        source, target, donor = f"{found[1]}__{found[3]}", f"actor{found[1]}", found[2] and f"actor{found[2]}"
    elif found := re.fullmatch(YOUTUBE_NAME, name):
        source, target, donor = found[1], PERSON.get(found[1], found[1]), PERSON.get(found[2], found[2])
    else:
        return clip
    return replace(clip, source=source, target=target, donor=donor, donor_source=None, namesake=None, traced=True)


def _with_official_sides(listing: Listing, folder: Path) -> Listing:
    """Each list holds pairs of originals, and a clip goes where its original does."""
    side_of: dict[str, str] = {}
    for path in (folder / name for name in LIST_FILES["faceforensics"]):
        try:
            pairs = TypeAdapter(list[tuple[str, str]]).validate_json(path.read_text("utf-8-sig", "replace"))
        except ValidationError:
            raise UserError(f'{path} is not a JSON list of pairs like ["071", "054"]. Download it again.') from None
        for person in (person for pair in pairs for person in pair):
            if side_of.setdefault(person, path.stem) != path.stem:
                raise UserError(f"{path} lists {person}, and so does {side_of[person]}.json. Remove it from one.")
    sides = {clip.video: side_of[clip.source] for clip in listing.clips if clip.source in side_of}
    versions = len({(clip.label, clip.method) for clip in listing.clips if clip.method != ACTORS})  # of each original
    test_clips = list(side_of.values()).count("test") * versions
    return replace(
        listing, sides=sides, is_presplit=False, test_clips=test_clips, absent=len(side_of) * versions - len(sides)
    )
