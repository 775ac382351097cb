"""Recognise a dataset's layout, list its clips, and account for every other video and picture in it.

A layout is a module with two functions: `matches(tree)`, and `read(tree, dataset, lists)`.
"""

from dataclasses import replace
from pathlib import Path
from types import ModuleType

from crossfake.core.errors import UserError
from crossfake.datasets import celebdf, dfdc, dfdc_preview, faceforensics, folders, lavdf, manifest, uadfv
from crossfake.datasets.clips import CLASSES, REAL, Listing
from crossfake.datasets.settings import DatasetSettings
from crossfake.datasets.tree import Tree

# Labels that are written down come before those that names suggest. UADFV is also a valid `folders`.
LAYOUTS: dict[str, ModuleType] = {
    "manifest": manifest,
    "lavdf": lavdf,
    "dfdc": dfdc,
    "dfdc_preview": dfdc_preview,
    "faceforensics": faceforensics,
    "celebdf": celebdf,
    "uadfv": uadfv,
    "folders": folders,
}
# In these, a name means the same recording in anyone's copy, at any compression. In the others, 0001 is anything.
PUBLIC_NAMES = ("faceforensics", "celebdf", "dfdc", "dfdc_preview")


def recognise(tree: Tree, fake_label: int | None = None) -> str:
    found = next((name for name, layout in LAYOUTS.items() if layout.matches(tree)), None)
    if found in (None, "folders") and manifest.says_more_than_folders(tree):
        return "manifest"
    if found:
        return found
    if any(path.name == dfdc.METADATA for path in tree.others):
        return "dfdc"  # whose reader says what is wrong with it
    if manifest.sheets(tree):
        return "manifest"
    if any({"0", "1"} <= set(names) for names in tree.subfolders.values()):
        if fake_label is not None:
            return "folders"
        raise UserError(f"{tree.top} has folders named 0 and 1. Say which of them is fake, with --fake-label 1 or 0.")
    if dfdc.resembles(tree):
        raise UserError(
            f"{tree.top} looks like a part of DFDC, but its {dfdc.METADATA}, which holds the labels, is missing. "
            "Restore that file from the download, or give a CSV file of labels."
        )
    raise UserError(
        f"{tree.top} has no layout that crossfake knows. Give a folder that has folders such as real/ and fake/ "
        "somewhere inside it, or a CSV file of paths and labels (see docs/datasets.md)."
    )


def select_clips(tree: Tree, dataset: DatasetSettings, lists: Path | None) -> Listing:
    """With paths from the tree's root. `ignored` names each media file that belongs to no clip."""
    listing: Listing = LAYOUTS[dataset.layout].read(tree, dataset, lists)
    for label in CLASSES if dataset.test_only else [REAL]:  # a test needs both classes
        if not any(clip.label == label for clip in listing.clips):
            raise UserError(
                f"{tree.root} holds no {CLASSES[label]} clips in the {dataset.layout} layout. "
                "Check the path and the layout (see docs/datasets.md)."
            )
    prefix = "".join(f"{part}/" for part in tree.top.relative_to(tree.root).parts)
    for clip in listing.clips:
        if clip.video.encode(errors="ignore").decode() != clip.video:
            raise UserError(f"The name of {clip.video!a} in {tree.root} is not UTF-8. Rename it.")
        if prefix + clip.video in dataset.exclude:
            listing.ignore(clip.video, "they are named under `exclude` in params.yaml")
        elif dataset.test_only and listing.test_clips and listing.sides.get(clip.video) != "test":
            listing.ignore(clip.video, "they are not in its own test set, and the dataset is only tested on")
            listing.omitted.append(clip)
    clips = [clip for clip in listing.clips if clip.video not in listing.ignored]
    if dataset.test_only and len({clip.label for clip in clips}) < 2:
        raise UserError(
            f"The official test list does not name both a real and a fake clip of {tree.root}. "
            "Download the listed clips, or remove the list to test on everything."
        )
    return replace(
        listing,
        clips=[replace(clip, video=prefix + clip.video) for clip in clips],
        sides={prefix + video: side for video, side in listing.sides.items()},
        subgroups={
            column: {prefix + video: value for video, value in values.items()}
            for column, values in listing.subgroups.items()
        },
        ignored={
            prefix + file: reason for file, reason in _unused(tree, replace(listing, clips=clips), dataset).items()
        },
    )


def by_reason(ignored: dict[str, str]) -> dict[str, list[str]]:
    files: dict[str, list[str]] = {}
    for file, reason in ignored.items():
        files.setdefault(reason, []).append(file)
    return files


def _unused(tree: Tree, listing: Listing, dataset: DatasetSettings) -> dict[str, str]:
    used = {file for clip in listing.clips for file in tree.files_of(Path(clip.video))}
    reasons = {file: reason for path, reason in listing.ignored.items() for file in tree.files_of(Path(path))}
    unlabelled = "nothing in their paths says whether they are real or fake"
    if dataset.layout in ("manifest", "lavdf"):
        unlabelled = "the file of labels does not list them"
    files = (file for files in tree.media.values() for file in files if file not in used)
    return {file.as_posix(): reasons.get(file, unlabelled) for file in files}
