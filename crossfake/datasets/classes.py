"""Which class each clip of a tree has, by the names in its path. A clip in doubt is left out, and listed."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from crossfake.datasets.clips import FAKE, REAL, Listing
from crossfake.datasets.names import own_name
from crossfake.datasets.tree import Tree
from crossfake.datasets.words import meaning, plain


@dataclass(frozen=True)
class Item:
    path: Path
    label: int
    depth: int  # of the part of its path that gives the label
    method: str | None = None

    @property
    def side(self) -> str | None:
        return next(filter(None, (meaning(part).side for part in self.path.parent.parts)), None)

    @property
    def compression(self) -> str | None:
        return next(filter(None, (meaning(part).compression for part in reversed(self.path.parent.parts))), None)


def classify(tree: Tree, listing: Listing, fake_label: int | None) -> list[Item]:
    """The clips that have a class, reals first. The reason why any other is left out goes into `listing`."""
    class_of = cache(lambda folder: _class_of(tree, folder, fake_label))
    by_products = {path for path in tree.clips if any(meaning(part).is_by_product for part in path.parent.parts)}
    names = {own_name(path) for path in tree.clips if path not in by_products}
    items, unknown = [], []
    for path in tree.clips:
        found = class_of(path if path in tree.media else path.parent)
        if path in by_products and (own_name(path) in names or not found):  # else they may be people who wear masks
            listing.ignore(path, "they are masks, landmarks or thumbnails of other clips")
        elif isinstance(found, str):
            listing.ignore(path, found)
        elif found and meaning(path.stem).is_about_sound and meaning(path.stem).label == REAL:
            items.append(Item(path, REAL, found[1]))
        elif found:
            items.append(Item(path, *found))
        else:
            unknown.append(path)
    return sorted([*items, *_labelled_by_name(unknown, items)], key=lambda item: item.label)


def _class_of(tree: Tree, folder: Path, fake_label: int | None) -> tuple[int, int] | str | None:
    """The label and the depth of the name that gives it, or why the folder's clips cannot be used."""

    def label_of(name: str) -> int | None:
        return int(int(name) == fake_label) if name in ("0", "1") and fake_label is not None else meaning(name).label

    def labels_in(depth: int) -> set[int | None]:
        return set(map(label_of, tree.subfolders[Path(*folder.parts[:depth])]))

    said = [meaning(name) for name in folder.parts]
    named = [(label, depth) for depth, name in enumerate(folder.parts) if (label := label_of(name)) is not None]
    if any(name.is_doubtful for name in said):
        return "their folder's name marks them as doubtful, rejected or a backup"
    if sure := [(label, depth) for label, depth in named if said[depth].is_about_sound]:
        return sure[-1]  # as in RealVideo-FakeAudio, which says it of the picture in so many words
    # A name counts if the other class lies beside it. One that only holds the classes, as `fake_videos/` can, does not.
    paired = [(label, depth) for label, depth in named if 1 - label in labels_in(depth)]
    bare = [(label, depth) for label, depth in paired if said[depth].is_plain and not said[depth].has_number]
    wrapping = [at for at in named if at not in bare and not said[at[1]].is_method and FAKE in labels_in(at[1] + 1)]
    lone = [(label, depth) for label, depth in named if said[depth].is_plain or said[depth].is_method]
    found = bare or [at for at in paired if at not in wrapping][:1] or [at for at in lone if at not in wrapping]
    if len({label for label, _ in found}) > 1:
        return "their paths name both classes"
    if found and found[0][0] == FAKE:
        below = said[found[0][1] + 1 :]
        if any(name.is_about_sound and name.label is None for name in below):
            return "only their sound may be fake"
        if said[found[0][1]].is_method and any(name.is_input or name.label == REAL for name in below):
            return "they lie in a method's folder, under a name that suggests its input"
    return found[0] if found else None


def _labelled_by_name(paths: list[Path], items: list[Item]) -> Iterator[Item]:
    """Clips in no class folder, whose own names give the class, or join the names of two reals as `000_003` does."""
    reals = {plain(own_name(item.path)) for item in items if item.label == REAL}
    for path in paths:
        parts = plain(own_name(path)).split("_")
        if len(parts) == 2 and reals.issuperset(parts):
            yield Item(path, FAKE, 0)
        elif not items and (label := meaning(path.stem).label) is not None:
            yield Item(path, label, len(path.parts) - 1)
