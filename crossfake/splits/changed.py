"""Which face of a fake was changed, where it shows several people. The others are real, and must not train as fakes."""

import numpy as np
import pandas as pd

from crossfake.datasets.clips import REAL
from crossfake.faces.boxes import overlaps, pixel_bounds
from crossfake.faces.crops import Crops, resize

UNKNOWN = -1
CLEARLY = 2  # the changed face differs from the original's this many times as much as any other does
NOISE = 0.5  # the least that compression alone makes a face differ, in levels of 255
SIDE, FRAMES = 24, 4


def changed_tracks(clips: pd.DataFrame, crops: Crops) -> pd.Series:
    """By `video`, for each fake with several tracks. It is known only by comparing frames with its original's."""
    reals = clips[clips["label"] == REAL].drop_duplicates("source").set_index("source")
    fakes, tracks = clips[(clips["label"] != REAL) & (clips["faces"] > clips["main_faces"])], {}
    for fake in fakes.itertuples():
        tracks[fake.video] = UNKNOWN
        if fake.traced and fake.source in reals.index:
            real = reals.loc[fake.source]
            ours, theirs = (clip.first_face + np.arange(clip.faces) for clip in (fake, real))
            numbers = crops.rows["track"][ours]
            changes = np.array([_change(crops, ours[numbers == number], theirs) for number in range(numbers.max() + 1)])
            second, first = np.sort(changes)[
                -2:
            ]  # NaN, for a face that the original lacks, sorts last and decides nothing
            if first > CLEARLY * max(second, NOISE):
                tracks[fake.video] = int(changes.argmax())
    return pd.Series(tracks, dtype=int)


def _change(crops: Crops, track: np.ndarray, original: np.ndarray) -> float:
    """How much the track's faces differ from the same places in the same frames of the original."""
    rows, changes = crops.rows, []
    for face in track[np.isin(rows["frame"][track], rows["frame"][original])][:FRAMES]:
        others = original[rows["frame"][original] == rows["frame"][face]]
        shared = overlaps(rows["box"][[face]], rows["box"][others])[0]
        if shared.max() > 0.5:
            one, other = (_region(crops, at, rows["box"][face]) for at in (face, others[shared.argmax()]))
            changes.append(np.abs(one - other).mean())
    return float(np.mean(changes)) if changes else np.nan


def _region(crops: Crops, face: int, box: np.ndarray) -> np.ndarray:
    """The pixels of a stored crop that show `box` of its frame."""
    crop, own = crops[face], crops.rows["box"][face]
    scale = np.tile((crop.box[2:] - crop.box[:2]) / (own[2:] - own[:2]), 2)
    x0, y0, x1, y1 = pixel_bounds(np.tile(crop.box[:2], 2) + (box - np.tile(own[:2], 2)) * scale, crop.pixels.shape)
    return resize(crop.pixels[y0:y1, x0:x1], SIDE, SIDE).astype(np.float32)
