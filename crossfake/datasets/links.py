"""DVC does not look behind a link to a folder. So such a dataset is read through a mirror of links to its files."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from crossfake.core.errors import UserError
from crossfake.video.media import check_depth, entries


def walk(folder: Path, above: tuple[Path, ...] = ()) -> Iterator[Path]:
    """Every file and folder under `folder`, also behind links."""
    check_depth(folder, len(above))
    if any(map(folder.samefile, above)):
        raise UserError(f"{folder} is a link to a folder that holds it. Remove the link.")
    for path in entries(folder):
        yield path
        if path.is_dir():
            yield from walk(path, (*above, folder))


def needs_mirror(paths: Iterable[Path]) -> bool:
    return any(path.is_symlink() and not path.is_file() for path in paths)


def write_mirror(root: Path, paths: Iterable[Path], mirror: Path) -> None:
    mirror.mkdir(parents=True, exist_ok=True)
    for path in paths:
        copy = mirror / path.relative_to(root)
        if path.is_dir():
            copy.mkdir()
        elif path.is_file():
            copy.symlink_to(path.resolve())
        else:  # a broken link stops DVC, while an empty file is skipped, named and counted
            copy.touch()
