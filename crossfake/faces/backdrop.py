"""What a frame shows apart from its faces. The audit asks whether that alone gives the label away."""

from typing import NamedTuple

import numpy as np

from crossfake.faces.boxes import pixel_bounds, scaled

CLEARANCE = 1.5  # in face sizes. A swap changes nothing beyond this
PLACES = 96  # along the frame's longer side


class Backdrop(NamedTuple):
    width: int = 0
    height: int = 0
    brightness: float | None = None  # None if faces fill the frame
    sharpness: float | None = None  # the mean size of the Laplacian
    bits_per_pixel: float | None = None  # only if the clip was encoded again


def measure_backdrop(pixels: np.ndarray, faces: np.ndarray) -> Backdrop:
    """At a grid of places, each against the pixels right beside it, so that a large frame costs no more."""
    height, width = pixels.shape[:2]
    step = max(height, width) // PLACES | 1
    rows, columns = np.arange(1, height - 1, step), np.arange(1, width - 1, step)
    outside = np.ones((len(rows), len(columns)), bool)
    for x0, y0, x1, y1 in (pixel_bounds(box, pixels.shape) for box in scaled(faces, CLEARANCE)):
        outside &= ~(((y0 <= rows) & (rows < y1))[:, None] & (x0 <= columns) & (columns < x1))
    if not outside.any():
        return Backdrop(width, height)
    shifts = ((1, 1), (1, 2), (1, 0), (2, 1), (0, 1))
    grids = (pixels[y : y + height - 2 : step, x : x + width - 2 : step, 1] for y, x in shifts)
    centre, *around = (grid[outside].astype(np.int16) for grid in grids)
    return Backdrop(
        width, height, round(float(centre.mean()), 2), round(float(np.abs(sum(around) - 4 * centre).mean()), 3)
    )
