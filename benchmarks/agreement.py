"""How many of the reference detector's sure faces do we find? `python -m benchmarks.agreement VIDEOS...`"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.study import find_videos
from crossfake.core.progress import progress
from crossfake.faces.boxes import CONFIDENCE, sizes
from crossfake.faces.finder import FaceSettings, Reference, find_tracks
from crossfake.video.reader import choose_frames, read_frames

FRAMES, MIN_SIZE, MIN_CONFIDENCE, MIN_IOU = 32, 40, 0.99, 0.5


def count_found(video: Path) -> tuple[int, int]:
    """How many of the reference's faces are on one of our tracks, and how many it has."""
    frames = list(read_frames(video, choose_frames(video, FRAMES)))
    ours = [face for track in find_tracks(frames, FaceSettings(), lambda face: face) for face in track]
    found = [
        any(face.frame == index and _iou(face.box, theirs) >= MIN_IOU for face in ours)
        for index, _, faces in Reference(MIN_SIZE)(frames)
        for theirs in faces[faces[:, CONFIDENCE] >= MIN_CONFIDENCE]
    ]
    return sum(found), len(found)


def _iou(first: np.ndarray, second: np.ndarray) -> float:
    shared = np.maximum(np.minimum(first[2:4], second[2:4]) - np.maximum(first[:2], second[:2]), 0).prod()
    return float(shared / (sizes(first).prod() + sizes(second).prod() - shared))


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        videos = find_videos([Path(place) for place in sys.argv[1:]], Path(scratch))
        found, total = np.sum(list(map(count_found, progress(videos, len(videos), "Comparing"))), axis=0)
    print(f"Found {found} of the reference's {total} faces in {len(videos)} videos: {found / total:.2%}")
