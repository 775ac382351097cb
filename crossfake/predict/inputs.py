"""List the clips under the paths that the user gives. Every file becomes a clip or is counted as skipped."""

import logging
from collections.abc import Iterator
from pathlib import Path

from crossfake.video.media import check_depth, entries, has_video_signature, is_picture, is_video
from crossfake.video.reader import holds_pictures

DRAWN = ".verdict"  # the suffix of the directories that `--out` writes, which are never input
EXAMPLE_COUNT = 3

logger = logging.getLogger(__name__)


def clips_in(path: Path, frame_folders: bool) -> list[Path]:
    """A file, or every video and image under a directory. One with none stands for itself, and gets an error."""
    if not path.is_dir():
        return [path]
    skipped: dict[str, list[Path]] = {}
    clips = list(_walk(path, frame_folders, set(), skipped, depth=0))
    for reason, paths in skipped.items():
        names = ", ".join(map(str, paths[:EXAMPLE_COUNT])) + (" and more" if paths[EXAMPLE_COUNT:] else "")
        logger.warning("Skipped %d under %s (%s): %s", len(paths), path, reason, names)
    return clips or [path]


def _walk(
    directory: Path, frame_folders: bool, visited: set[Path], skipped: dict[str, list[Path]], depth: int
) -> Iterator[Path]:
    """Add each path that gives no clip to `skipped`, under its reason."""
    check_depth(directory, depth)
    if directory.resolve() in visited:  # links can form a cycle
        skipped.setdefault("a link to a directory that is read already", []).append(directory)
        return
    visited.add(directory.resolve())
    paths = entries(directory)
    if hidden := sorted(set(directory.iterdir()) - set(paths)):
        skipped.setdefault("hidden", []).extend(hidden)
    if frame_folders and any(map(is_picture, paths)):
        yield directory
    for path in paths:
        if path.is_dir() and path.suffix == DRAWN:
            skipped.setdefault("the output of --out", []).append(path)
        elif path.is_dir():
            yield from _walk(path, frame_folders, visited, skipped, depth + 1)
        elif not _is_media(path):
            skipped.setdefault("not a video or an image", []).append(path)
        elif not (frame_folders and is_picture(path)):
            yield path


def _is_media(path: Path) -> bool:
    if is_video(path) or is_picture(path):
        return True
    try:
        return path.is_file() and (holds_pictures(path) or has_video_signature(path))
    except OSError:  # it gets a result, which names the error
        return True
