"""Find the faces in a run of frames while searching few of them.

A frame is searched when it is the first or the last, when the picture changes as at a cut, when a sure
face is lost or none is known, and at regular steps. Other frames only follow known faces. What a search
finds is also followed backwards, so a face that entered since the last search is found from its entry.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import cv2
import numpy as np

from crossfake.faces.boxes import CONFIDENCE, NO_FACES, SURE, overlaps
from crossfake.faces.mtcnn import Mtcnn, distinct
from crossfake.video.reader import Frame

# A regular search is due once both have passed: this many chosen frames, and this many of the video's.
CHOSEN_FRAMES, VIDEO_FRAMES = 8, 30
MOST_WAITING = 200 << 20  # or once the frames since the last search take this many bytes
CUT = 20  # mean change of a thumbnail since the last search, in levels of 255


@dataclass
class _Seen:
    index: int
    pixels: np.ndarray
    faces: np.ndarray


def follow_faces(mtcnn: Mtcnn, frames: Iterable[Frame]) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
    """Each frame's index, pixels and faces."""
    waiting: list[_Seen] = []  # the frames since the last search
    shape: tuple[int, ...] = ()
    known, searched_index, searched_look = NO_FACES, 0, np.zeros(1)
    for index, pixels in frames:
        if shape != (shape := pixels.shape):  # what is known is in another frame's pixels, so this one is searched
            if waiting:
                yield from _search_last(mtcnn, waiting)
            waiting, known = [], NO_FACES
        waiting.append(seen := _Seen(index, pixels, mtcnn.follow(pixels, known)))
        look = _thumbnail(pixels)
        lost = _count_sure(seen.faces) < max(1, _count_sure(known))
        due = len(waiting) >= CHOSEN_FRAMES and index - searched_index >= VIDEO_FRAMES
        full = len(waiting) * pixels.nbytes > MOST_WAITING
        if lost or due or full or np.abs(look - searched_look).mean() > CUT:
            yield from _search_last(mtcnn, waiting)
            waiting, searched_index, searched_look = [], index, look
        known = seen.faces
    if waiting:
        yield from _search_last(mtcnn, waiting)


def _search_last(mtcnn: Mtcnn, waiting: list[_Seen]) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
    found = mtcnn.search(waiting[-1].pixels)
    for seen in reversed(waiting):
        if seen is not waiting[-1]:
            found = mtcnn.follow(seen.pixels, found)
        new = ~(overlaps(found, seen.faces) > 0.7).any(axis=1)
        seen.faces = distinct(np.concatenate([seen.faces, found]))
        if not len(found := found[new]):
            break
    return ((seen.index, seen.pixels, seen.faces) for seen in waiting)


def _count_sure(faces: np.ndarray) -> int:
    return int((faces[:, CONFIDENCE] >= SURE).sum())


def _thumbnail(pixels: np.ndarray) -> np.ndarray:
    samples = cv2.resize(pixels, (64, 64), interpolation=cv2.INTER_NEAREST)
    return cv2.resize(samples, (16, 16), interpolation=cv2.INTER_AREA).astype(np.int16)
