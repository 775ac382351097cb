"""Faces as rows of an array, and the geometry of their boxes.

A face is 15 numbers: x0, y0, x1, y1, confidence, then x and y of the two eyes, the nose and the two
corners of the mouth. Functions take any array whose first four columns are a box.
"""

import numpy as np

BOX, CONFIDENCE, LANDMARKS = slice(0, 4), 4, slice(5, 15)
SURE = 0.97  # patches of background stay under this confidence
NO_FACES = np.empty((0, 15), np.float32)


def sizes(boxes: np.ndarray) -> np.ndarray:
    return boxes[..., 2:4] - boxes[..., 0:2]


def centres(boxes: np.ndarray) -> np.ndarray:
    return (boxes[..., 0:2] + boxes[..., 2:4]) / 2


def scaled(boxes: np.ndarray, factor: float = 1, square: bool = True) -> np.ndarray:
    """Boxes `factor` times as large about the same centres; if `square`, grown to their longer side."""
    half = sizes(boxes) * (factor / 2)
    if square:
        half = half.max(axis=-1, keepdims=True)
    middle = centres(boxes)
    return np.concatenate([middle - half, middle + half], axis=-1)


def overlaps(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """(n, m): the share of the smaller box of each pair that lies in the other."""
    low = np.maximum(first[:, None, 0:2], second[None, :, 0:2])
    high = np.minimum(first[:, None, 2:4], second[None, :, 2:4])
    smaller = np.minimum(sizes(first).prod(axis=1)[:, None], sizes(second).prod(axis=1)[None])
    return np.maximum(high - low, 0).prod(axis=2) / np.maximum(smaller, 1)


def pixel_bounds(box: np.ndarray, shape: tuple[int, ...]) -> tuple[int, int, int, int]:
    """A box as whole pixels, stopped at the edge of a picture of `shape`, and never empty."""
    height, width = shape[:2]
    x0, y0, x1, y1 = (round(value) for value in box[BOX].tolist())
    x0, y0 = min(max(x0, 0), width - 1), min(max(y0, 0), height - 1)
    return x0, y0, min(max(x1, x0 + 1), width), min(max(y1, y0 + 1), height)
