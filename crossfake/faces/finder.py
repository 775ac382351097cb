"""Frames in, face tracks out, with our MTCNN or with the `mtcnn` package."""

import os
from collections.abc import Callable, Iterable, Iterator
from functools import cache, partial
from importlib.util import find_spec
from typing import Any, Literal

import numpy as np
from pydantic import Field

from crossfake.core import machine
from crossfake.core.errors import UserError
from crossfake.core.settings import Settings
from crossfake.faces.boxes import sizes
from crossfake.faces.crops import Face, crop_face
from crossfake.faces.tracks import link_tracks
from crossfake.video.reader import Frame

Backend = Callable[[Iterable[Frame]], Iterator[tuple[int, np.ndarray, np.ndarray]]]

POINTS = ("left_eye", "right_eye", "nose", "mouth_left", "mouth_right")


class FaceSettings(Settings):
    backend: Literal["torch", "reference"] = Field(
        default="torch", description="torch, or reference for the mtcnn package"
    )
    min_size: int = Field(default=40, ge=12, description="the smallest face to look for, in pixels")
    min_confidence: float = Field(default=0.9, ge=0, le=1, description="the confidence that a track must reach once")
    max_size: int = Field(default=384, ge=32, description="the longest side of a stored crop, in pixels")
    max_unreadable: float = Field(default=0.2, ge=0, le=1, description="the share of a class that may be unreadable")

    def of_finding(self) -> dict[str, Any]:
        """The settings that decide which faces are found."""
        return self.model_dump(exclude={"max_unreadable"})


def find_tracks[Kept](
    frames: Iterable[Frame],
    settings: FaceSettings,
    keep: Callable[[Face], Kept],
    see: Callable[..., object] = lambda *frame: None,
) -> list[list[Kept]]:
    """Every track of a clip, the main one first, with what `keep` makes of each face.

    `see` is shown each frame's index, pixels and faces.
    """

    def crops() -> Iterator[list[Face]]:
        for index, pixels, faces in _backend(settings.backend, settings.min_size)(frames):
            see(index, pixels, faces)
            yield [crop_face(index, pixels, face, settings.max_size) for face in faces]

    return link_tracks(crops(), settings.min_confidence, keep)


@cache
def _backend(name: str, min_size: int) -> Backend:
    if name == "reference":
        return Reference(min_size)
    # Imported here so that only the workers wait for OpenVINO, and not their parent before them.
    from crossfake.faces.following import follow_faces
    from crossfake.faces.mtcnn import Mtcnn

    # Decoding is most of this work, and a GPU that many processes share is slower than their own cores.
    return partial(follow_faces, Mtcnn(min_size, machine.device(prefer_gpu=False)))


class Reference:
    def __init__(self, min_size: int) -> None:
        if not find_spec("tensorflow"):
            raise UserError("The reference backend needs TensorFlow. Run: pip install tensorflow")
        os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
        from mtcnn import MTCNN  # imports TensorFlow

        self.mtcnn, self.min_size = MTCNN(), min_size

    def __call__(self, frames: Iterable[Frame]) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
        # One picture a call, and small faces dropped afterwards: the package mixes up the offsets of a
        # batch, and silently finds nothing when its own minimum size is much above 20.
        for index, pixels in frames:
            rows = [
                [*face["box"], face["confidence"], *(value for point in POINTS for value in face["keypoints"][point])]
                for face in self.mtcnn.detect_faces(pixels, box_format="xyxy")
            ]
            faces = np.array(rows, np.float32).reshape(-1, 15)
            yield index, pixels, faces[sizes(faces).max(axis=1) >= self.min_size]
