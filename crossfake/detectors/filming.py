"""Show a face as another camera and codec would. A face and its blends are filmed alike, after the blending."""

import cv2
import numpy as np
from numpy.random import Generator

from crossfake.faces.crops import resize


def refilm(pixels: np.ndarray, size: int, rng: Generator) -> np.ndarray:
    """As another camera and codec would show a face: other light, resolution, focus, noise and compression."""
    image = recolour(pixels.astype(np.float32), 1.5, rng).clip(0, 255)
    image = 255 * (image / 255) ** float(np.exp(rng.uniform(-0.3, 0.4)))
    image *= rng.uniform(0.35, 1) if rng.random() < 0.3 else 1
    side = round(size * rng.uniform(0.7, 1.5))
    image = resize(image, side, side)
    if rng.random() < 0.3:
        image = cv2.GaussianBlur(image, (0, 0), rng.uniform(0.3, 1.2))
    elif rng.random() < 0.1:
        image += (image - cv2.GaussianBlur(image, (0, 0), 1)) * rng.uniform(0.3, 1.2)
    if rng.random() < 0.3:
        image += rng.uniform(0.5, 4) * rng.standard_normal((side, side, 1), np.float32)
    image = to_bytes(image)
    if rng.random() < 0.5:
        image = _compress(image, ".jpg" if rng.random() < 0.5 else ".webp", int(rng.integers(45, 96)))
    return resize(image, size, size)


def recompress(pixels: np.ndarray, size: int, rng: Generator) -> np.ndarray:
    """A gentler `refilm`, which keeps most of the texture.

    Blending wipes out a codec's traces in the face, but a real fake is compressed afterwards and has them all over.
    """
    if rng.random() < 0.75:
        height, width = np.ceil(np.multiply(pixels.shape[:2], rng.uniform(0.55, 1))).astype(int)
        image = resize(to_bytes(pixels * rng.uniform(0.45, 1.15)), width, height)
        pixels = _compress(image, ".webp", int(rng.integers(60, 96)))
    return resize(pixels, size, size)


def _compress(pixels: np.ndarray, suffix: str, quality: int) -> np.ndarray:
    """WebP is a video codec's keyframe."""
    option = cv2.IMWRITE_JPEG_QUALITY if suffix == ".jpg" else cv2.IMWRITE_WEBP_QUALITY
    data = cv2.imencode(suffix, cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR), [option, quality])[1]
    return np.asarray(cv2.imdecode(data, cv2.IMREAD_COLOR_RGB))


def recolour(pixels: np.ndarray, strength: float, rng: Generator) -> np.ndarray:
    """Other saturation, contrast, brightness and tint, as one colour matrix."""
    saturation, contrast, brightness = 1 + strength * rng.uniform(-1, 1, 3) * (0.25, 0.15, 0.08)
    matrix = contrast * (saturation * np.eye(3) + (1 - saturation) / 3)
    shift = np.array(cv2.mean(pixels)[:3]) * (brightness + strength * rng.uniform(-0.05, 0.05, 3) - contrast)
    return cv2.transform(pixels, np.column_stack([matrix, shift]))


def to_bytes(pixels: np.ndarray) -> np.ndarray:
    return (pixels + 0.5).clip(0, 255).astype(np.uint8)
