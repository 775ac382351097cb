"""Tell the user how a dataset was read, so that a misreading shows before anything slow runs."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from crossfake.datasets.clips import CLASSES, FAKE, Clip, Listing
from crossfake.datasets.layouts import by_reason
from crossfake.datasets.lists import LIST_FILES
from crossfake.datasets.settings import DatasetSettings
from crossfake.datasets.subgroups import MOST
from crossfake.datasets.tree import Tree

TEXT = (".csv", ".json", ".md", ".tsv", ".txt")


def describe_dataset(name: str, tree: Tree, listing: Listing, dataset: DatasetSettings, by: str) -> Iterator[str]:
    clips = listing.clips
    fakes = [clip for clip in clips if clip.label == FAKE]
    people = {person for clip in clips for person in (clip.target, clip.donor) if person}
    who = f"{len(people)} identities" if people else "no identity labels"
    yield f"{name}: {dataset.layout} layout, {len(clips) - len(fakes)} real and {len(fakes)} fake clips, {who}."
    if methods := Counter(clip.method for clip in fakes if clip.method):
        yield f"Fakes by method: {', '.join(f'{method} {count}' for method, count in methods.items())}."
    for column, values in listing.subgroups.items():
        names = ", ".join(sorted(set(values.values())))
        yield (
            f"Results will also be given by {column}: {names}."
            if values
            else f"The column {column} gives no subgroups. That takes 2 to {MOST} different words in UTF-8, or numbers."
        )
    yield "For example:"
    for some in ([clip for clip in clips if clip.label == label] for label in CLASSES):
        yield from (f"  {clip.video}: {_reading(tree, listing, clip)}" for clip in dict.fromkeys(some[:1] + some[-1:]))
    yield from _unused(tree, listing)
    if not fakes:
        yield "It has no fakes, so only one-class models are trained on it, and no model is tested on it."
    if (untraced := sum(not clip.traced for clip in fakes)) and not dataset.test_only:
        outcome = "The split will look for their originals by look." if dataset.looks else "They may be split from it."
        yield f"{untraced} fakes name no original. {outcome}"
    yield _use(listing, dataset, by)


def _reading(tree: Tree, listing: Listing, clip: Clip) -> str:
    path = Path(clip.video)
    facts = {
        "": CLASSES[clip.label] + (f", {len(tree.files_of(path))} frames" if path in tree.media else ""),
        "made from ": clip.label == FAKE and clip.traced and clip.source,
        "by ": clip.method,
        "showing ": clip.target,
        "with the face of ": clip.donor or clip.donor_source,
        "listed under ": listing.sides.get(clip.video),
    }
    return ", ".join(f"{words}{value}" for words, value in facts.items() if value)


def _unused(tree: Tree, listing: Listing) -> Iterator[str]:
    for reason, files in by_reason(listing.ignored).items():
        yield f"{len(files)} files, such as {files[0]}, are not used: {reason}."
    others = Counter(path.suffix.lower() for path in tree.others)
    if passed := [f"{count} {suffix or 'without a suffix'}" for suffix, count in others.items() if suffix not in TEXT]:
        yield f"These files are not used, because they are not named as videos or pictures: {', '.join(passed)}."
    if listing.absent:
        yield f"Its lists or metadata name {listing.absent} clips that are not on disk."


def _use(listing: Listing, dataset: DatasetSettings, by: str) -> str:
    found = sum(listing.sides.get(clip.video) == "test" for clip in listing.clips)
    on_disk = f"{found} of its {listing.test_clips} clips are on disk"
    if dataset.test_only:
        if listing.test_clips:
            return f"It is used only for testing, on its own test set: {on_disk}."
        hint = " To test on the official list, supply it with --lists." if dataset.layout in LIST_FILES else ""
        return f"It is used only for testing, on every clip.{hint}"
    if by == "official_test" and listing.sides:
        return (
            f"It keeps its own test set ({on_disk}), and no identity of that set is trained on. "
            "To keep its whole split as it is, add --split-by official."
        )
    if not by.startswith("official"):
        return f"It will be split by {by}." + (
            " To use its own split, add --split-by official." if listing.sides else ""
        )
    if listing.sides:
        return f"It keeps its own split, with its own test set: {on_disk}."
    return "It is to be split by its official lists, but they were not found. Supply them with --lists."
