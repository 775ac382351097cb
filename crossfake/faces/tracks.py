"""Link a clip's faces into tracks of one person each, and rank them so that the first is the clip's subject.

A face joins a track if it is near the track's last face and looks like it, so a cut to another person in
the same place starts a new track.

Size alone picks the wrong subject: a patch of background can be larger than the face and nearly as lasting,
and an inset can be larger for a while. So each face counts by its size and by how sure MTCNN is of it.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

import cv2
import numpy as np

from crossfake.faces.boxes import SURE, centres, pixel_bounds, sizes
from crossfake.faces.crops import Face

MAX_STEP = 1.5  # between linked faces: their distance in face sizes, plus the log2 of their size ratio
MAX_CHANGE = 0.4  # between their looks
CHANGE_COST = 2
PATTERN = 0.5  # the weight of the pattern in a look; the colours have 1
GAP_COST = 0.5  # a track seen in the frame before is preferred to one that has been away
DOUBT_COST = 10  # and a sure face to a doubtful one that is somewhat nearer
FULLY_SURE = 0.99
LASTING, STEADY = 0.25, 0.5  # shares of a clip's frames
DOUBTFUL, LARGE = 0.9, 0.4  # a face of this median confidence counts if it has this share of the main face's size
OPEN_TRACKS = 64  # how many that are out of sight can still come back, so that a long video's cost stays linear


@dataclass(eq=False)
class _Track[Kept]:
    kept: list[Kept] = field(default_factory=list)
    weight: float = 0
    confidence: float = 0  # the highest


@dataclass
class _End[Kept]:
    track: _Track[Kept]
    frame: int
    box: np.ndarray  # in frame sizes
    look: np.ndarray


def link_tracks[Kept](
    frames: Iterable[list[Face]], min_confidence: float, keep: Callable[[Face], Kept]
) -> list[list[Kept]]:
    """The tracks that reach `min_confidence` at least once, the main one first, with what `keep` makes of each face."""
    tracks: list[_Track[Kept]] = []
    ends: list[_End[Kept]] = []  # the latest first
    for faces in filter(None, frames):
        looks = np.array([_look(face) for face in faces])
        matched, new_ends = _match(ends, faces, looks), []
        for number, face in enumerate(faces):
            if number not in matched:
                tracks.append(_Track())
            track = ends[matched[number]].track if number in matched else tracks[-1]
            track.kept.append(keep(face))
            track.weight += float(np.sqrt(sizes(face.box).max() / face.frame_size)) / (
                1 - min(face.confidence, FULLY_SURE)
            )
            track.confidence = max(track.confidence, face.confidence)
            new_ends.append(_End(track, face.frame, face.box / face.frame_size, looks[number]))
        continued = set(matched.values())
        ends = new_ends + [end for at, end in enumerate(ends) if at not in continued][:OPEN_TRACKS]
    ranked = sorted(tracks, key=lambda track: -track.weight)
    return [track.kept for track in ranked if track.confidence >= min_confidence]


def lasting(tracks: list[np.ndarray], frames: int) -> list[bool]:
    """Which of a clip's ranked tracks, as rows of faces, a viewer would call a person in the video.

    MTCNN doubts some swapped faces as much as a patch of wall or a picture on it. But the patch comes and goes, and
    the picture is small.
    """

    def size(rows: np.ndarray) -> float:
        return float(np.median(sizes(rows["box"]).max(axis=1)))

    def is_person(rows: np.ndarray) -> bool:
        share, confidence = len(rows) / frames, np.median(rows["confidence"])
        is_steady = share > STEADY or rows["confidence"].max() >= SURE
        is_doubtful_face = confidence >= DOUBTFUL and is_steady and size(rows) >= LARGE * size(tracks[0])
        return bool(share >= LASTING and (confidence >= SURE or is_doubtful_face))

    return [rows is tracks[0] or is_person(rows) for rows in tracks]


def _match[Kept](ends: list[_End[Kept]], faces: list[Face], looks: np.ndarray) -> dict[int, int]:
    """For each face that continues a track, the position of that track's end."""
    if not ends:
        return {}
    steps = _steps(np.array([end.box for end in ends]), np.array([face.box / face.frame_size for face in faces]))
    changes = 1 + PATTERN - np.einsum("ik,jk->ij", np.array([end.look for end in ends]), looks)
    costs = steps + CHANGE_COST * changes + GAP_COST * np.array([[end.frame != ends[0].frame] for end in ends])
    costs += DOUBT_COST * np.array([1 - face.confidence for face in faces])
    matched: dict[int, int] = {}
    for end, face in sorted(
        np.argwhere((steps < MAX_STEP) & (changes < MAX_CHANGE)).tolist(), key=lambda at: costs[*at]
    ):
        if face not in matched and end not in matched.values():
            matched[face] = end
    return matched


def _steps(old: np.ndarray, new: np.ndarray) -> np.ndarray:
    old_size, new_size = sizes(old).max(axis=1)[:, None], sizes(new).max(axis=1)[None]
    distance = np.linalg.norm(centres(old)[:, None] - centres(new)[None], axis=2)
    return distance / np.maximum(old_size, new_size) + np.abs(np.log2(old_size / new_size))


def _look(face: Face) -> np.ndarray:
    """A face's colours and its coarse pattern of light and dark. Like faces give a large dot product."""
    x0, y0, x1, y1 = pixel_bounds(face.crop_box, face.pixels.shape)
    small = cv2.resize(face.pixels[y0:y1, x0:x1], (32, 32))
    colours = cv2.calcHist([cv2.cvtColor(small, cv2.COLOR_RGB2YCrCb)], [0, 1, 2], None, [8, 32, 32], [0, 256] * 3)
    pattern = cv2.resize(small, (8, 8), interpolation=cv2.INTER_AREA).ravel().astype(np.float32)
    pattern[0] += 0.5  # so that even a flat patch has a direction
    pattern -= pattern.mean()
    return np.concatenate([np.sqrt(colours.ravel() / 32**2), pattern * np.sqrt(PATTERN / np.square(pattern).sum())])
