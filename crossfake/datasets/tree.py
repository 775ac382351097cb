"""A dataset's folder as people download it: which of its files are clips, and which of its folders hold frames."""

import re
from collections import Counter, defaultdict
from functools import cached_property
from pathlib import Path
from statistics import median

import numpy as np

from crossfake.core.errors import PassingError, UnreadableError, UserError
from crossfake.datasets.clips import REAL
from crossfake.datasets.words import meaning
from crossfake.video.media import check_depth, entries, is_picture, is_video
from crossfake.video.pictures import read_picture, thumbnail

SAMPLE = 12
# How much a picture's thumbnail differs from the next one's, in levels of 255.
SURELY_FRAMES, STRANGERS, SURELY_STRANGERS = 12, 27, 55


class Tree:
    """Paths are from `top`, which is the root or the folder that it wraps."""

    def __init__(self, root: Path, unwrap: bool = True) -> None:
        self.root, self.top = root, _unwrap(root) if unwrap else root
        self.media: dict[Path, list[Path]] = {}  # by their folder
        self.others: list[Path] = []
        self.subfolders: dict[Path, list[str]] = defaultdict(list)
        self._walk(Path())

    @cached_property
    def clips(self) -> list[Path]:
        """Every video, folder of frames and single picture."""
        pictures = {folder: list(filter(is_picture, files)) for folder, files in self.media.items()}
        of_frames = self._folders_of_frames({folder: files for folder, files in pictures.items() if files})
        return [
            path
            for folder, files in self.media.items()
            for path in ([folder, *filter(is_video, files)] if folder in of_frames else files)
        ]

    def files_of(self, clip: Path) -> list[Path]:
        return list(filter(is_picture, self.media[clip])) if clip in self.media else [clip]

    def _walk(self, folder: Path) -> None:
        check_depth(self.top / folder, len(folder.parts))
        inside = []
        for path in entries(self.top / folder):
            if path.is_dir():
                inside.append(_refuse_link(path).name)
            elif is_video(path) or is_picture(path):
                self.media.setdefault(folder, []).append(folder / path.name)
            else:
                self.others.append(folder / path.name)
        self.subfolders[folder] = inside
        for name in inside:
            self._walk(folder / name)

    def _folders_of_frames(self, pictures: dict[Path, list[Path]]) -> set[Path]:
        """The others hold unrelated pictures. Their names may look the same, so then the pictures themselves decide."""
        repeats, siblings = Counter(folder.name for folder in pictures), defaultdict(list)
        for folder, files in pictures.items():
            said = meaning(folder.name)
            is_class = said.is_plain and not said.has_number and (said.label is not None or said.side)
            is_a_clips_own = repeats[folder.name] >= 3 and meaning(folder.parent.name).is_telling  # as in ann/real/
            if folder.name and (is_a_clips_own or not is_class) and _are_numbered(files):
                siblings[folder.parent if said.is_telling else folder.parent.parent].append(folder)
        found = set()
        for folders in siblings.values():
            steps = {folder: self._step(pictures[folder]) for folder in folders[:: len(folders) // SAMPLE + 1]}
            typical = median(steps.values())
            for folder in folders:
                # A folder in doubt goes with those beside it. Where they are many, a sample decides for all.
                step = steps[folder] if len(steps) == len(folders) else typical
                if step < SURELY_FRAMES or (step < SURELY_STRANGERS and typical < STRANGERS):
                    found.add(folder)
        return found

    def _step(self, files: list[Path]) -> float:
        """How much a picture typically differs from the next."""
        steps = []
        for at in sorted({round(share * (len(files) - 2)) for share in (0.1, 0.3, 0.5, 0.7, 0.9) if len(files) > 1}):
            try:
                one, other = (thumbnail(read_picture(self.top / file), 8) for file in files[at : at + 2])
                steps.append(float(np.abs(one - other).mean()))
            except PassingError as error:
                raise UserError(f"{self.top / files[at]}: {error}. Fix that and run again.") from None
            except UnreadableError:  # a later stage names it
                continue
        return median(steps or [0])


def _are_numbered(files: list[Path]) -> bool:
    """As the frames of one clip are, and not as those of several: a_1, a_2, a_3, b_1 and so on."""
    series = Counter(re.sub(r"\d+\D*$", "", file.stem) for file in files)
    shapes = Counter(re.sub(r"\d+", "#", file.stem) for file in files)
    return 2 * max(shapes.values()) > len(files) and not 2 <= len(series) <= len(files) / 4


def _unwrap(folder: Path) -> Path:
    """A wrapping folder holds one folder and no clip or labels. A lone `real/` is the data, and no wrapper."""
    while True:
        inside = [path for path in entries(folder) if path.is_dir()]
        if len(inside) != 1 or inside[0].is_symlink() or _holds_data(folder):
            return folder
        has_reals = any(meaning(path.name).label == REAL for path in entries(inside[0]) if path.is_dir())
        is_sealed = meaning(inside[0].name).label == REAL or inside[0].name.lower() == "manipulated_sequences"
        if is_sealed or (meaning(inside[0].name).label and not (has_reals or _holds_labels(inside[0]))):
            return folder
        folder = inside[0]


def _holds_data(folder: Path) -> bool:
    return _holds_labels(folder) or any(map(is_video, entries(folder)))


def _holds_labels(folder: Path) -> bool:
    return any(path.suffix.lower() == ".csv" or "metadata" in path.name.lower() for path in entries(folder))


def _refuse_link(folder: Path) -> Path:
    if folder.is_symlink():
        raise UserError(
            f"{folder} is a link to a folder, and DVC cannot see changes behind one. "
            "Run `crossfake add NAME PATH` again, which sets up a stage that looks behind it."
        )
    return folder
