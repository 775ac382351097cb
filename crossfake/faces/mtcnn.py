"""MTCNN (Zhang et al., 2016), with the weights and thresholds of the `mtcnn` package.

`search` looks through a whole picture. `follow` runs only the last network, where faces were a moment
ago, at a small part of the cost.
"""

from collections.abc import Iterator
from functools import cache
from typing import Any

import cv2
import numpy as np

from crossfake.core.errors import UnreadableError
from crossfake.core.graphs import Graph, Runner, saved_graph, trace
from crossfake.faces.boxes import BOX, CONFIDENCE, NO_FACES, overlaps, scaled, sizes

CELL, STRIDE = 12, 2  # what one P-Net output sees, and the step between outputs, in pixels
PYRAMID_STEP = 0.709
PNET_THRESHOLD, RNET_THRESHOLD, ONET_THRESHOLD = 0.6, 0.7, 0.8
SMALL_LEVEL = 64  # levels up to this high go through P-Net together, since a call costs more than they do
MOST_FACES, MOST_PROPOSALS = 500, 50_000  # in one picture
SETTLED = 0.15  # a followed box that moves by more than this share of its side gets a second look

SHAPES = {"pnet": [1, -1, -1, 3], "rnet": [8, 24, 24, 3], "onet": [1, 48, 48, 3]}  # a graph is faster at a fixed one


class Network:
    """Maps (n, height, width, RGB) uint8 pixels to box offsets, O-Net's landmarks, and a confidence."""

    def __init__(self, name: str, device: str) -> None:
        self.name, self.device = name, device
        if device != "cpu":
            self.module = self._module().to(device)
        else:
            self.runner = Runner(saved_graph(["crossfake.faces.networks"], (name, SHAPES[name]), self._trace), {})

    def __call__(self, pixels: np.ndarray) -> np.ndarray:
        if self.device == "cpu":
            size = SHAPES[self.name][0]
            filled = (
                np.resize(pixels, (-(-len(pixels) // size) * size, *pixels.shape[1:])) if len(pixels) % size else pixels
            )
            parts = [self.runner(filled[at : at + size])["outputs"] for at in range(0, len(pixels), size)]
            return np.concatenate(parts)[: len(pixels)]
        import torch

        with torch.inference_mode():
            return np.asarray(self.module(torch.from_numpy(pixels).to(self.device)).cpu())

    def _module(self) -> Any:
        from crossfake.faces.networks import Stage

        return Stage(self.name)

    def _trace(self) -> Graph:
        import torch

        example = torch.zeros([48 if side < 0 else side for side in SHAPES[self.name]], dtype=torch.uint8)
        return trace(self._module(), example, SHAPES[self.name], ["outputs"], {})


@cache
def load_networks(device: str) -> list[Network]:
    return [Network(name, device) for name in SHAPES]


class Mtcnn:
    def __init__(self, min_size: int, device: str) -> None:
        self.min_size = min_size
        self.pnet, self.rnet, self.onet = load_networks(device)

    def search(self, pixels: np.ndarray) -> np.ndarray:
        levels = list(_pyramid(pixels, CELL / self.min_size))
        grids = [self.pnet(level[None])[0] for level in levels if len(level) > SMALL_LEVEL]
        grids += self._on_one_sheet(levels[len(grids) :])
        boxes = scaled(_suppress(_propose(grids, levels, pixels.shape), 0.7))
        if not len(boxes):
            return NO_FACES
        faces = _adjust(boxes, _judge(self.rnet, pixels, boxes))
        boxes = scaled(_suppress(faces[faces[:, CONFIDENCE] > RNET_THRESHOLD], 0.7))
        faces = distinct(self._finish(pixels, boxes))
        _check_crowd(len(faces), MOST_FACES)
        return faces

    def follow(self, pixels: np.ndarray, faces: np.ndarray) -> np.ndarray:
        """Those of `faces`, from a neighbouring frame, that are still about where they were."""
        boxes = scaled(faces)
        found = self._finish(pixels, boxes)
        moved = np.abs(scaled(found) - boxes).max(axis=1) > SETTLED * sizes(boxes)[:, 0]
        if moved.any():
            found[moved] = self._finish(pixels, scaled(found[moved]))
        return distinct(found)

    def _on_one_sheet(self, levels: list[np.ndarray]) -> list[np.ndarray]:
        """P-Net's grid for each level, from one call. Only cells that lie wholly in a level are kept."""
        if not levels:
            return []
        places = _in_columns([level.shape for level in levels])
        sheet = np.zeros((len(levels[0]), max(right for *_, right in places), 3), np.uint8)
        for (top, left, bottom, right), level in zip(places, levels, strict=True):
            sheet[top:bottom, left:right] = level
        grid = self.pnet(sheet[None])[0]
        return [
            grid[top // STRIDE : (bottom - CELL) // STRIDE + 1, left // STRIDE : (right - CELL) // STRIDE + 1]
            for top, left, bottom, right in places
        ]

    def _finish(self, pixels: np.ndarray, boxes: np.ndarray) -> np.ndarray:
        if not len(boxes):
            return NO_FACES
        outputs = _judge(self.onet, pixels, boxes)  # 4 offsets, 5 x, 5 y, a confidence
        points = outputs[:, 4:14].reshape(-1, 2, 5).transpose(0, 2, 1) * sizes(boxes)[:, None] + boxes[:, None, :2]
        return np.hstack([_adjust(boxes, outputs), points.reshape(-1, 10)]).astype(np.float32)


def distinct(faces: np.ndarray) -> np.ndarray:
    """The confident faces, less any that lies mostly in or around a more confident one."""
    faces = faces[faces[:, CONFIDENCE] > ONET_THRESHOLD]
    if len(faces) < 2:
        return faces
    faces = faces[np.argsort(-faces[:, CONFIDENCE], kind="stable")]
    return faces[~np.triu(overlaps(faces, faces) > 0.7, k=1).any(axis=0)]


def _pyramid(pixels: np.ndarray, scale: float) -> Iterator[np.ndarray]:
    """Each level is made from the one before: linear steps of at most a half are fast and do not alias."""
    height, width = pixels.shape[:2]
    while min(height, width) * scale >= CELL:
        size = (2 * round(width * scale / 2), 2 * round(height * scale / 2))  # even sides pool faster
        while pixels.shape[1] > 2 * size[0]:
            pixels = cv2.resize(pixels, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
        pixels = cv2.resize(pixels, size, interpolation=cv2.INTER_LINEAR)
        yield pixels
        scale *= PYRAMID_STEP


def _in_columns(shapes: list[tuple[int, ...]]) -> list[tuple[int, int, int, int]]:
    """The top, left, bottom and right of ever smaller levels. Each goes into the first column that has room for it."""
    places, next_left = [], 0
    filled: dict[int, int] = {}  # by a column's left edge
    for height, width, _ in shapes:
        left = next((left for left, top in filled.items() if top + height <= shapes[0][0]), next_left)
        top = filled.get(left, 0)
        places.append((top, left, top + height, left + width))
        filled[left], next_left = top + height, max(next_left, left + width)
    return places


def _propose(grids: list[np.ndarray], levels: list[np.ndarray], shape: tuple[int, ...]) -> np.ndarray:
    """Boxes from P-Net's (rows, columns, 4 offsets and a confidence) for each level of the pyramid."""
    cells = [np.nonzero(grid[..., -1] > PNET_THRESHOLD) for grid in grids]
    level_of = np.repeat(range(len(grids)), [len(rows) for rows, _ in cells])
    _check_crowd(len(level_of), MOST_PROPOSALS)
    if not len(level_of):
        return NO_FACES[:, :5]
    corners = np.hstack(cells)[::-1].T * STRIDE
    zooms = np.array([[shape[1] / level.shape[1], shape[0] / level.shape[0]] * 2 for level in levels])
    outputs = np.concatenate([grid[at] for grid, at in zip(grids, cells, strict=True)])
    return _suppress(_adjust(np.hstack([corners, corners + CELL]) * zooms[level_of], outputs), 0.5, level_of)


def _check_crowd(count: int, most: int) -> None:
    if count > most:
        raise UnreadableError(f"a frame of it has more faces, or things like faces, than the limit of {MOST_FACES}")


def _judge(network: Network, pixels: np.ndarray, boxes: np.ndarray, batch: int = 256) -> np.ndarray:
    side = SHAPES[network.name][1]
    return np.concatenate(
        [network(_patches(pixels, boxes[at : at + batch], side)) for at in range(0, len(boxes), batch)]
    )


def _patches(pixels: np.ndarray, boxes: np.ndarray, side: int) -> np.ndarray:
    patches = np.empty((len(boxes), side, side, 3), np.uint8)
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    for patch, (x0, y0, x1, y1) in zip(patches, boxes.tolist(), strict=True):
        to_picture = np.array([[(x1 - x0) / (side - 1), 0, x0], [0, (y1 - y0) / (side - 1), y0]])
        cv2.warpAffine(pixels, to_picture, (side, side), patch, flags, cv2.BORDER_CONSTANT, (128, 128, 128))
    return patches


def _adjust(boxes: np.ndarray, outputs: np.ndarray) -> np.ndarray:
    """Boxes moved by a network's offsets, with its confidence as a fifth column."""
    return np.hstack([boxes[:, BOX] + outputs[:, :4] * sizes(boxes)[:, [0, 1, 0, 1]], outputs[:, -1:]])


def _suppress(faces: np.ndarray, iou: float, groups: np.ndarray | None = None) -> np.ndarray:
    """With `groups`, a box suppresses only others of its group."""
    if len(faces) < 2:
        return faces
    rectangles = np.hstack([faces[:, :2], sizes(faces)]).tolist()
    ids = [0] * len(faces) if groups is None else groups.tolist()
    return faces[np.asarray(cv2.dnn.NMSBoxesBatched(rectangles, faces[:, CONFIDENCE].tolist(), ids, 0, iou))]
