"""Find a layout's official lists, and keep a copy of those that the user supplies.

A copy's folder is named after its content, and params hold that name. So DVC sees a new list as a changed
parameter of one dataset, where a dependency on a folder would have to exist for every dataset.
"""

import hashlib
import shutil
from pathlib import Path

from crossfake.core.errors import UserError

LIST_FILES: dict[str, tuple[str, ...]] = {
    "faceforensics": ("train.json", "val.json", "test.json"),
    "celebdf": ("List_of_testing_videos.txt",),
}


def find_lists(folder: Path, layout: str) -> Path | None:
    """`folder` or its `splits/`, whichever holds the layout's official lists."""
    names = LIST_FILES.get(layout, ())
    for place in (folder, folder / "splits"):
        absent = [name for name in names if not (place / name).is_file()]
        if len(absent) < len(names):
            if absent:
                raise UserError(f"{place} holds some official lists but not {absent[0]}. Add it.")
            return place
    return None


def require_lists(folder: Path, layout: str) -> Path:
    if layout not in LIST_FILES:
        raise UserError(f"The {layout} layout has no official lists. Only {' and '.join(LIST_FILES)} do.")
    if not (found := find_lists(folder, layout)):
        raise UserError(f"{folder} does not hold {', '.join(LIST_FILES[layout])}. Give --lists the folder that does.")
    return found


def copy_lists(folder: Path, layout: str, parent: Path) -> Path:
    copy = parent / _name(folder, layout)
    copy.mkdir(parents=True, exist_ok=True)
    if not copy.samefile(folder):
        for name in LIST_FILES[layout]:
            shutil.copyfile(folder / name, copy / name)
    return copy


def check_copy(copy: Path, layout: str) -> Path:
    if find_lists(copy, layout) != copy or copy.name != _name(copy, layout):
        raise UserError(f"{copy} is not as `crossfake add --lists` left it. Run: crossfake add NAME PATH --lists DIR")
    return copy


def _name(folder: Path, layout: str) -> str:
    words = [(folder / name).read_bytes().split() for name in LIST_FILES[layout]]  # git may change line ends
    return f"{layout}-{hashlib.sha256(repr(words).encode()).hexdigest()[:12]}"
