"""Any tree whose names say what is real and what is fake. The class, side, method and clip are found at any depth.

The layouts of the public datasets read their trees here too, and add what their names say of the people in them.
"""

import filecmp
import re
from collections import Counter, defaultdict
from dataclasses import replace
from pathlib import Path

from crossfake.datasets import fakeavceleb
from crossfake.datasets.classes import Item, classify
from crossfake.datasets.clips import FAKE, REAL, Clip, Listing
from crossfake.datasets.names import NUMBER, is_counter, link_sources, own_name
from crossfake.datasets.settings import DatasetSettings
from crossfake.datasets.tree import Tree
from crossfake.datasets.words import VOXCELEB_ID, meaning, plain
from crossfake.video.media import is_picture, is_video

MOST_METHODS = 40  # more folders than this name something else
# DeeperForensics puts an actor's face into an original of FaceForensics++, and also has videos of the actors.
DEEPER_FAKE, DEEPER_ACTOR = r"(\d{3})_([MW]\d{3})", r"([MW]\d{3})_(light|BlendShape).*"


def matches(tree: Tree) -> bool:
    return bool(find_items(tree, Listing()))


def read(tree: Tree, dataset: DatasetSettings, lists: Path | None) -> Listing:
    listing = Listing()
    listing.clips = [
        name_people(clip) for clip in make_clips(tree, find_items(tree, listing, dataset.fake_label), listing)
    ]
    return fakeavceleb.annotate_listing(tree, listing)


def find_items(tree: Tree, listing: Listing, fake_label: int | None = None) -> list[Item]:
    return _with_methods(classify(tree, listing, fake_label))


def make_clips(tree: Tree, items: list[Item], listing: Listing) -> list[Clip]:
    """Each item once, linked to its original by name. If the tree is already split, its sides go into `listing`."""
    items = list(_without_repeats(tree, items, listing))
    reals, fakes = ([item.path for item in items if item.label == label] for label in (REAL, FAKE))
    links = link_sources(reals, fakes)
    # A stray directory such as fake/test/ is not a split.
    if {item.label for item in items if item.side} == {item.label for item in items}:
        listing.set_splits({item.path.as_posix(): item.side for item in items})
    return [Clip(item.path.as_posix(), item.label, method=item.method, **links[item.path]._asdict()) for item in items]


def name_people(clip: Clip) -> Clip:
    """The names of Celeb-DF and DeeperForensics say who is in a clip wherever they occur, as do VoxCeleb's ids."""
    path = Path(clip.video)
    if clip.label == FAKE and (found := re.fullmatch(DEEPER_FAKE, own_name(path))):
        return replace(clip, source=found[1], donor=found[2], donor_source=None, traced=True)
    if clip.label == REAL and (found := re.fullmatch(DEEPER_ACTOR, own_name(path))):
        return replace(clip, target=found[1])
    if found := re.match(r"(id\d+)_(?:(id\d+)_)?(\d{4})(_|$)", plain(own_name(path))):
        donor = found[2] if clip.label == FAKE else None
        return replace(
            clip, source=f"{found[1]}_{found[3]}", target=found[1], donor=donor, donor_source=None, traced=True
        )
    if re.fullmatch(VOXCELEB_ID, target := path.parent.name):
        donor = next((name for name in re.findall(VOXCELEB_ID, path.name) if name != target), None)
        source = f"{target}/{own_name(path).partition('_')[0]}"  # each person's videos are numbered from the start
        return replace(
            clip,
            source=source,
            target=target,
            donor=donor if clip.label == FAKE else None,
            donor_source=None,
            namesake=None,
            traced=True,
        )
    return clip


def _with_methods(items: list[Item]) -> list[Item]:
    """A method is a folder that only fakes lie in, or else one of several that each hold both classes."""
    reals = [item for item in items if item.label == REAL]
    of_reals = {plain(part) for item in reals for part in (*item.path.parent.parts[item.depth :], own_name(item.path))}

    def names_method(part: str) -> bool:
        if re.fullmatch(VOXCELEB_ID, part):
            return False
        said = meaning(part)
        return said.is_method or (
            not said.is_plain and not said.compression and not of_reals & {plain(part), *plain(part).split("_")}
        )

    def candidates(item: Item) -> list[str]:
        folders = list(item.path.parent.parts)
        if own_name(item.path) in folders:  # as in clip/frames/
            folders = folders[: folders.index(own_name(item.path))]
        return list(filter(names_method, [*reversed(folders[item.depth :]), *folders[: item.depth]]))

    # Of several, the one with the fewest clips is taken: SimSwap of FaceSwap/SimSwap/ff/.
    found = [candidates(item) if item.label == FAKE else [] for item in items]
    sizes = Counter(name for names in found for name in set(names))
    methods = [min(names, key=sizes.__getitem__, default=None) for names in found]
    if len({name for name in methods if name}) > MOST_METHODS:
        methods = [name if name and meaning(name).is_method else None for name in methods]
    return [replace(item, method=name) for item, name in zip(items, methods, strict=True)]


def _without_repeats(tree: Tree, items: list[Item], listing: Listing) -> list[Item]:
    """A clip can come as a video and as frames made from it, and a download can hold the same file in two places."""

    def key(item: Item, name: str) -> tuple[object, ...]:
        """A name can recur for other clips, so it needs its folders, unless it is the name of just one video."""
        name = re.sub(r"[ _.-](frames|faces|crops|mp4)$", "", plain(name))
        above = [plain(part) for part in item.path.parent.parts if meaning(part).is_telling or meaning(part).is_batch]
        method = item.method if item.method in methods else None
        is_unique = counts[item.label, method, name] == 1 and not is_counter(name)
        return item.label, item.side, method, *(part for part in above if part != name and not is_unique), name

    videos = [item for item in items if is_video(item.path)]
    methods = {item.method for item in videos or items}
    counts = Counter((item.label, item.method, plain(own_name(item.path))) for item in videos)
    of_videos, of_frames = {key(item, own_name(item.path)) for item in videos}, set()
    stems, files = {item.path.with_suffix("") for item in videos}, defaultdict[object, list[Path]](list)
    for item in sorted(items, key=lambda item: "frames" not in item.path.parts):
        name, is_folder = own_name(item.path), item.path in tree.media
        whole = name if is_folder else re.sub(rf"(?i)({NUMBER})$", "", name)  # the clip that it would be frames of
        is_frames = is_folder or (is_picture(item.path) and (whole != name or item.path.with_suffix("") in stems))
        if is_frames and of_videos & {key(item, name), key(item, whole)}:
            listing.ignore(item.path, "they are frames of a video that is used")
        elif is_folder and key(item, name) in of_frames:
            listing.ignore(item.path, "they are a second set of frames of a clip that is used")
        elif is_folder:
            of_frames.add(key(item, name))
        elif size := (tree.top / item.path).stat().st_size:
            earlier = files[item.label, item.side, item.method, item.path.name, size]
            if any(filecmp.cmp(tree.top / item.path, tree.top / other, shallow=False) for other in earlier[:3]):
                listing.ignore(item.path, "they are copies of a file of the same name that is used")
            earlier.append(item.path)
    return [item for item in items if item.path.as_posix() not in listing.ignored]
