"""What every layout produces."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

REAL, FAKE = 0, 1
CLASSES = {REAL: "real", FAKE: "fake"}

Columns = dict[str, dict[str, str]]  # values by their column, and then by `Clip.video`


@dataclass(frozen=True)
class Clip:
    video: str  # a video, a picture or a folder of frames, as a path under the dataset's root
    label: int
    source: str  # names the real recording: a real clip and the fakes made from it share it
    target: str | None = None  # the person on screen
    donor: str | None = None  # the person whose face was put in
    donor_source: str | None = None  # the recording that it came from, where only that is known
    method: str | None = None
    traced: bool = True  # false for a fake whose original is unknown
    periods: tuple[tuple[float, float], ...] = ()  # if only a part of it is fake: from and to which second
    namesake: str | None = None  # the source of a real with the same number, which may or may not be its original
    stratum: str | None = None  # a population, such as a race and gender, that every split is to hold


@dataclass
class Listing:
    """A dataset's clips, what its own lists or metadata say of them, and why any other media file is not used."""

    clips: list[Clip] = field(default_factory=list)
    sides: dict[str, str] = field(default_factory=dict)  # train, val or test, by `Clip.video`
    test_clips: int = 0  # how many the test list names, on disk or not
    is_presplit: bool = False  # if `sides` come from its directories or metadata, and not from official lists
    absent: int = 0  # how many clips the lists or metadata name that are not on disk
    ignored: dict[str, str] = field(default_factory=dict)  # a reason that starts with "they", by path
    subgroups: Columns = field(default_factory=dict)  # from a manifest's further columns. One that has none is empty
    omitted: list[Clip] = field(default_factory=list)  # the official training clips of a test-only dataset

    def ignore(self, path: Path | str, reason: str) -> None:
        self.ignored[Path(path).as_posix()] = reason

    def set_splits(self, splits: Mapping[str, str | None]) -> None:
        """Take the split that directories or metadata give, if it holds some clips out and leaves others.

        Without a test set, the validation set is the test set. A clip that is in no named set is a training clip.
        """
        test = "test" if "test" in splits.values() else "val"
        if test in splits.values() and set(splits.values()) != {test}:
            self.sides = {video: "test" if split == test else split or "train" for video, split in splits.items()}
            self.test_clips = list(self.sides.values()).count("test")
            self.is_presplit = True
