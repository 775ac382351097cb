"""Turn decoded frames into the RGB pixels that a player shows: upright, unsqueezed, and HDR mapped to sRGB.

The HDR curves are those of ITU-R BT.2100.
"""

from functools import cache

import av
import cv2
import numpy as np
from av.video.reformatter import VideoReformatter

from crossfake.video.colour import convert_to_rgb, reformat_frame
from crossfake.video.media import check_size

SQUARE = 0.02  # pixels this close to square come from rounding a size, and resampling would only blur them

PQ, HLG = TRANSFERS = (16, 18)  # FFmpeg's numbers for them
WHITE = 203  # the luminance of white paper, in cd/m²
KNEE = 0.8  # light up to this share of white is kept, and the rest is squeezed into what remains
TO_709 = np.array([[1.6605, -0.5876, -0.0728], [-0.1246, 1.1329, -0.0083], [-0.0182, -0.1006, 1.1187]])
LUMINANCE = np.array([[0.2627, 0.6780, 0.0593]])
LEVELS, PEAK = 65536, 4  # of the table that encodes light, and the light of its last entry, in whites


class Display:
    def __init__(self, first: av.VideoFrame, pixel_aspect: av.AVRational) -> None:
        self.reformatter = VideoReformatter()
        self.stretch = float(pixel_aspect) if pixel_aspect and abs(pixel_aspect - 1) > SQUARE else 1
        matrix = first.side_data.get("DISPLAYMATRIX")
        # A point (x, y) is shown at (a x + c y, b x + d y).
        a, b, _, c, d = (1, 0, 0, 0, 1) if matrix is None else np.frombuffer(bytes(matrix), np.int32)[:5].tolist()
        self.transposed = abs(b) > abs(a)
        self.down, self.right = (-1 if sign < 0 else 1 for sign in ((b, c) if self.transposed else (d, a)))

    def __call__(self, frame: av.VideoFrame) -> np.ndarray:
        width = max(1, round(frame.width * self.stretch))
        check_size(width, frame.height)
        if frame.color_trc in TRANSFERS:
            pixels = to_srgb(reformat_frame(frame, "rgb48le", self.reformatter).to_ndarray(), frame.color_trc)
        else:
            pixels = convert_to_rgb(frame, self.reformatter)
        if width != frame.width:
            pixels = cv2.resize(pixels, (width, frame.height), interpolation=cv2.INTER_CUBIC)
        if self.transposed:
            pixels = cv2.transpose(pixels)
        if self.down < 0 or self.right < 0:
            pixels = cv2.flip(pixels, -1 if self.down == self.right else int(self.right < 0))
        return pixels


def to_srgb(pixels: np.ndarray, transfer: int) -> np.ndarray:
    """16-bit BT.2020 RGB to 8-bit sRGB."""
    light = _light(transfer)[pixels]
    if transfer == HLG:  # it holds the scene's light, which a screen of 1,000 cd/m² shows with this gamma
        light *= cv2.transform(light, LUMINANCE)[..., None] ** 0.2
    levels = cv2.transform(light, TO_709 * (1000 / WHITE * LEVELS / PEAK))
    return _encoded()[levels.clip(0, LEVELS - 1).astype(np.uint16)]


@cache
def _light(transfer: int) -> np.ndarray:
    """Of each 16-bit value, in units of 1,000 cd/m²."""
    signal = np.linspace(0, 1, 65536)
    if transfer == HLG:
        light = np.where(signal <= 0.5, signal**2 / 3, (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12)
    else:
        root = signal ** (1 / 78.84375)
        light = 10 * (np.maximum(root - 0.8359375, 0) / (18.8515625 - 18.6875 * root)) ** (1 / 0.1593017578125)
    return light.astype(np.float32)


@cache
def _encoded() -> np.ndarray:
    light = np.arange(LEVELS) * PEAK / LEVELS
    light = np.where(light < KNEE, light, KNEE + (1 - KNEE) * np.tanh((light - KNEE) / (1 - KNEE)))
    return np.round(255 * np.where(light < 0.0031308, 12.92 * light, 1.055 * light ** (1 / 2.4) - 0.055)).astype(
        np.uint8
    )
