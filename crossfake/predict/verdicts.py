"""What `predict` says of a file."""

from dataclasses import dataclass, field
from pathlib import Path
from statistics import fmean
from typing import Literal

import numpy as np

from crossfake.evaluation.verdicts import Verdict
from crossfake.faces.crops import Crop, crop_face
from crossfake.video.reader import read_frames


@dataclass
class ScoredTrack:
    lasting: bool  # a passer-by or a patch of wall is scored, but does not decide the verdict
    frames: list[int]  # those that were scored
    boxes: list[list[int]]
    scores: list[float]

    @property
    def score(self) -> float:
        return fmean(self.scores)

    def read_crop(self, file: Path, index: int, max_size: int) -> Crop:
        """Decode the face at `index` of this track again. Its landmarks are not kept."""
        ((frame, pixels),) = read_frames(file, [self.frames[index]])
        face = crop_face(frame, pixels, np.pad(self.boxes[index], (0, 11)), max_size)
        return Crop(face.pixels, face.crop_box, face.landmarks)


@dataclass
class Prediction:
    file: str
    verdict: Verdict | Literal["no_face", "error"] | None  # None if the model has no threshold
    trained_on: str
    model: str
    score: float | None = None  # of the most suspect lasting track; higher means fake
    threshold: float | None = None  # above which this file is fake, given how many lasting tracks it has
    real_threshold: float | None = None  # below which it is real. Either is None if the model never says so
    threshold_videos: int = 0  # the known real videos behind them
    measured_on: str | None = None  # what those and the known fakes are
    false_alarms: float | None = None  # the share of such real videos that may be called fake
    threshold_is_rough: bool = False  # if the known videos are too few, or come from a split of frames
    tracks: list[ScoredTrack] = field(default_factory=list)
    message: str | None = None  # why it is an error, what was wrong with the file, or which faces were left out
    coverage: str | None = None  # which fakes the model was checked against, and so what a low score means

    @property
    def brief_scores(self) -> list[float]:
        return [track.score for track in self.tracks if not track.lasting]

    @property
    def deciding_scores(self) -> list[float]:
        return [track.score for track in self.tracks if track.lasting]
