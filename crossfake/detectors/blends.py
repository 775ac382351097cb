"""Imitations of fakes, made from real faces alone. Each returns a crop's pixels with the blend in them.

A self-blended image (Shiohara and Yamasaki, 2022) is a face with a copy of itself blended in. The copy is resampled,
recoloured and warped, as a face generator's output is. A mouth blend imitates re-enactment, and a morph imitates the
mixed identity of a swap. Lengths are in units of the distance from the eyes to the mouth.
"""

import cv2
import numpy as np
from numpy.random import Generator

from crossfake.detectors.filming import recolour, to_bytes
from crossfake.faces.crops import Crop

Shape = tuple[
    float, float, float
]  # of a mask: its centre below the eyes, half its width in eye distances, half its height

FACE, MOUTH, EYES = SHAPES = (0.45, 0.92, 1.05), (0.9, 0.75, 0.6), (0.05, 0.95, 0.45)
SHAPE_SHARES = (0.8, 0.14, 0.06)
MASK_CORNERS = 12
LIKE_POSES = 6  # a morph's donor is one of this many
MIRRORED = [1, 0, 2, 4, 3]  # the landmarks of a mirror image


def self_blend(crop: Crop, rng: Generator) -> np.ndarray:
    unit = _unit(crop)
    copy = _lose_detail(crop.pixels.astype(np.float32), unit, rng)
    copy = _warp(recolour(copy, 1.2 * np.sqrt(rng.random()), rng), unit, rng)
    mask = _mask(crop, SHAPES[rng.choice(len(SHAPES), p=SHAPE_SHARES)], rng)
    return _paste(crop, copy, mask * min(1, rng.uniform(0.8, 1.5)))


def mouth_blend(crop: Crop, rng: Generator) -> np.ndarray:
    unit = _unit(crop)
    copy = _lose_detail(crop.pixels.astype(np.float32), unit, rng)
    return _paste(crop, _warp(recolour(copy, 0.5 * rng.random(), rng), 0.7 * unit, rng), _mask(crop, MOUTH, rng))


def morph(crop: Crop, donors: list[Crop], rng: Generator) -> np.ndarray:
    """The face mixed with another of a like pose, which is first given its shape and its light."""
    unit, pixels = _unit(crop), crop.pixels.astype(np.float32)
    donors = donors + [_mirrored(donor) for donor in donors]
    alike = np.argsort([np.linalg.norm(_pose(donor) - _pose(crop)) for donor in donors], kind="stable")[:LIKE_POSES]
    donor = donors[rng.choice(alike)]
    to_donor = np.linalg.lstsq(np.column_stack([crop.landmarks, np.ones(5)]), donor.landmarks)[0]
    places = _grid(pixels) @ to_donor[:2] + to_donor[2]
    copy = _relit(_sample(donor.pixels.astype(np.float32), places), pixels, unit * rng.uniform(0.08, 0.25))
    copy = _relit(_sample(copy, _grid(pixels) + _flow(pixels, copy, 0.08 * unit)), pixels, 0.2 * unit)
    copy = pixels + (copy - pixels) * rng.uniform(0.4, 0.8)
    return _paste(crop, _lose_detail(copy, unit, rng) if rng.random() < 0.5 else copy, _mask(crop, FACE, rng))


def _unit(crop: Crop) -> float:
    return max(2.0, float(np.linalg.norm(crop.landmarks[3:].mean(axis=0) - crop.landmarks[:2].mean(axis=0))))


def _paste(crop: Crop, copy: np.ndarray, mask: np.ndarray) -> np.ndarray:
    return to_bytes(crop.pixels + (copy - crop.pixels) * mask[..., None])


def _mask(crop: Crop, shape: Shape, rng: Generator) -> np.ndarray:
    """A jittered, feathered shape between an oval and a box, set on the five landmarks."""
    unit, eyes = _unit(crop), crop.landmarks[:2].mean(axis=0)
    down = crop.landmarks[3:].mean(axis=0) - eyes
    across = np.array([down[1], -down[0]]) * max(np.linalg.norm(crop.landmarks[1] - crop.landmarks[0]) / unit, 0.8)
    centre, width, height = shape
    angles, power = np.linspace(0, 2 * np.pi, MASK_CORNERS, endpoint=False), rng.uniform(2, 4)
    x, y = np.cos(angles), np.sin(angles)
    radii = (abs(x) ** power + abs(y) ** power) ** (-1 / power) * rng.uniform(0.88, 1.12, MASK_CORNERS)
    radii *= rng.uniform(0.85, 1.15)
    corners = eyes + np.outer(radii * x * width * (1 - 0.15 * y), across) + np.outer(centre + radii * y * height, down)
    mask = np.zeros(crop.pixels.shape[:2], np.float32)
    cv2.fillPoly(mask, [corners.round().astype(np.int32)], (1,))
    return cv2.GaussianBlur(mask, (0, 0), unit * rng.uniform(0.03, 0.2))


def _lose_detail(pixels: np.ndarray, unit: float, rng: Generator) -> np.ndarray:
    """Never sharpened: generated faces are softer than their surroundings, and sharp copies teach the opposite."""
    kind, (height, width) = rng.random(), pixels.shape[:2]
    if kind < 0.84:
        scale = min(0.8, rng.uniform(16, 44) / unit)
        down, up = (
            int(rng.choice([cv2.INTER_AREA, cv2.INTER_LINEAR])),
            int(rng.choice([cv2.INTER_LINEAR, cv2.INTER_CUBIC])),
        )
        small = cv2.resize(pixels, (max(1, round(width * scale)), max(1, round(height * scale))), interpolation=down)
        return cv2.resize(small, (width, height), interpolation=up)
    if kind < 0.92:
        return cv2.bilateralFilter(pixels, 7, rng.uniform(15, 50), unit * rng.uniform(0.02, 0.06))
    return pixels


def _warp(pixels: np.ndarray, unit: float, rng: Generator) -> np.ndarray:
    """Stretched, shifted and bent a little."""
    height, width = pixels.shape[:2]
    bend = rng.normal(0, 0.033 * unit, (6, 6, 2)).astype(np.float32)
    stretch, shift = rng.uniform(-0.065, 0.065, 2), rng.uniform(-0.08, 0.08, 2) * unit
    places = cv2.resize(bend, (width, height), interpolation=cv2.INTER_CUBIC)
    places[..., 0] += np.arange(width) + (np.arange(width) - width / 2) * stretch[0] + shift[0]
    places[..., 1] += (np.arange(height) + (np.arange(height) - height / 2) * stretch[1] + shift[1])[:, None]
    return _sample(pixels, places)


def _mirrored(crop: Crop) -> Crop:
    landmarks = crop.landmarks[MIRRORED] * (-1, 1) + (crop.pixels.shape[1] - 1, 0)
    return crop._replace(pixels=crop.pixels[:, ::-1], landmarks=landmarks)


def _pose(crop: Crop) -> np.ndarray:
    """Where the nose is, across the eyes and down to the mouth."""
    eyes = crop.landmarks[:2].mean(axis=0)
    axes = np.column_stack([crop.landmarks[1] - crop.landmarks[0], crop.landmarks[3:].mean(axis=0) - eyes])
    return np.linalg.pinv(axes) @ (crop.landmarks[2] - eyes)


def _relit(copy: np.ndarray, pixels: np.ndarray, sigma: float) -> np.ndarray:
    """`copy` with the coarse colours of `pixels`. Both are lifted a little, since black cannot be scaled."""
    copy = copy.clip(min=0) + 8
    return copy * cv2.GaussianBlur(pixels + 8, (0, 0), sigma) / cv2.GaussianBlur(copy, (0, 0), sigma) - 8


def _flow(pixels: np.ndarray, copy: np.ndarray, sigma: float) -> np.ndarray:
    """The smooth shifts from each place in `pixels` to the like place in `copy`."""
    if min(pixels.shape[:2]) < 32:  # too small for OpenCV's patches
        return np.zeros_like(pixels[..., :2])
    first, second = (cv2.cvtColor(to_bytes(image), cv2.COLOR_RGB2GRAY) for image in (pixels, copy))
    flow = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM).calc(first, second, None)  # type: ignore[call-overload]
    return cv2.GaussianBlur(flow, (0, 0), sigma)


def _grid(pixels: np.ndarray) -> np.ndarray:
    """x and y of each pixel."""
    return np.indices(pixels.shape[:2])[::-1].transpose(1, 2, 0)


def _sample(pixels: np.ndarray, places: np.ndarray) -> np.ndarray:
    x, y = places.astype(np.float32).transpose(2, 0, 1)
    return cv2.remap(pixels, x, y, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REFLECT)
