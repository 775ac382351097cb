"""Cut faces out of pictures, and store each as a row of numbers and a crop in a file.

- A crop stops at the picture's edge, since an invented border looks like a seam.
- It is stored losslessly, as the difference of each row of pixels from the row above, compressed with Zstandard.
  That is smaller than PNG and several times faster to write.
"""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import BinaryIO, NamedTuple

import cv2
import numpy as np
import pyarrow as pa

from crossfake.core.errors import UserError
from crossfake.faces.boxes import BOX, CONFIDENCE, LANDMARKS, pixel_bounds, scaled

CONTEXT = 1.5  # the side of a stored crop, in face sizes

PLACE = ["shard", "offset", "length", "height", "width", "checksum"]  # that is -1 in a store from before there was one
ROW = np.dtype(
    [
        ("frame", "<i8"),
        ("track", "<i8"),
        ("confidence", "<f8"),
        ("box", "<f8", 4),
        ("crop_box", "<f8", 4),
        ("landmarks", "<f8", 10),
        *((name, "<i8") for name in PLACE),
    ]
)
ZSTD = pa.Codec("zstd", 1)


@dataclass
class Face:
    frame: int
    confidence: float
    box: np.ndarray  # x0, y0, x1, y1 in the frame
    pixels: np.ndarray  # the face with its context
    crop_box: np.ndarray  # the box in `pixels`
    landmarks: np.ndarray  # (5, 2), in `pixels`
    frame_size: float = 1  # the frame's longer side, which can change within a clip


def crop_face(frame: int, pixels: np.ndarray, found: np.ndarray, max_size: int) -> Face:
    box = np.array(pixel_bounds(found, pixels.shape), np.float32)
    x0, y0, x1, y1 = pixel_bounds(scaled(box, CONTEXT), pixels.shape)
    shrink = min(1, max_size / max(x1 - x0, y1 - y0))
    width, height = max(1, round((x1 - x0) * shrink)), max(1, round((y1 - y0) * shrink))
    points = np.concatenate([box, found[LANDMARKS]]).reshape(-1, 2)
    points = ((points - (x0, y0)) * (width / (x1 - x0), height / (y1 - y0))).astype(np.float32)
    crop = resize(pixels[y0:y1, x0:x1], width, height)
    return Face(frame, float(found[CONFIDENCE]), box, crop, points.ravel()[BOX], points[2:], max(pixels.shape[:2]))


def resize(pixels: np.ndarray, width: int, height: int) -> np.ndarray:
    shrinking = width <= pixels.shape[1] and height <= pixels.shape[0]
    return cv2.resize(pixels, (width, height), interpolation=cv2.INTER_AREA if shrinking else cv2.INTER_LINEAR)


class Crop(NamedTuple):
    pixels: np.ndarray
    box: np.ndarray  # of the face, in `pixels`
    landmarks: np.ndarray  # (5, 2), in `pixels`


def write_face(file: BinaryIO, face: Face) -> bytes:
    """Append the crop to `file`, and return the bytes of its ROW."""
    differences = face.pixels.copy()
    differences[1:] -= face.pixels[:-1]
    data = ZSTD.compress(differences)
    place = (0, file.tell(), file.write(data), *face.pixels.shape[:2], zlib.crc32(data))
    return np.array(
        (face.frame, 0, face.confidence, face.box, face.crop_box, face.landmarks.ravel(), *place), ROW
    ).tobytes()


class Crops:
    """Reads the crop of any of `rows`, from the file that its `shard` numbers."""

    def __init__(self, shards: Sequence[Path], rows: np.ndarray) -> None:
        self.shards, self.rows = shards, rows

    def __getitem__(self, face: int) -> Crop:
        row = self.rows[face]
        shard, offset, length, height, width, checksum = (int(row[name]) for name in PLACE)
        with self.shards[shard].open("rb", buffering=0) as file:
            file.seek(offset)
            data = file.read(length)
        if checksum not in (-1, zlib.crc32(data)):
            raise UserError(
                f"{self.shards[shard]} is damaged. To find the faces in it again, run: "
                f"dvc repro --force --single-item detect_faces@{self.shards[shard].parent.name}"
            )
        pixels = np.frombuffer(ZSTD.decompress(data, height * width * 3), np.uint8).reshape(height, width, 3)
        for above, below in pairwise(pixels):  # several times faster than np.cumsum
            below += above
        return Crop(pixels, row["crop_box"], row["landmarks"].reshape(5, 2))
