"""Convert a frame's pixel format with the same result on every CPU.

FFmpeg's default conversion differs by up to 3 levels between its x86 and its plain code. Its bit-exact mode is over ten
times slower, which would add a quarter to face detection. So 8-bit 4:2:0, the format of nearly all videos, is converted
with one OpenCV matrix product, and only the other formats use the bit-exact mode.
"""

from functools import cache

import av
import cv2
import numpy as np
from av.video.reformatter import ColorRange, Interpolation, VideoReformatter

from crossfake.core.errors import UnreadableError

BIT_EXACT = Interpolation.BILINEAR | Interpolation.ACCURATE_RND | Interpolation.BITEXACT
BT601, BT709, BT2020 = (0.299, 0.114), (0.2126, 0.0722), (0.2627, 0.0593)  # the luma weights of red and blue
LUMA_WEIGHTS = {1: BT709, 2: BT601, 5: BT601, 6: BT601, 9: BT2020}  # by FFmpeg's colorspace; 2 is unspecified


def reformat_frame(frame: av.VideoFrame, pixel_format: str, reformatter: VideoReformatter) -> av.VideoFrame:
    # With FULL_CHR_H_INT, FFmpeg gives wrong colours from 4:2:0 to 16-bit RGB. That conversion is exact without it.
    flags = BIT_EXACT if pixel_format == "rgb48le" else BIT_EXACT | Interpolation.FULL_CHR_H_INT
    try:
        return reformatter.reformat(frame, format=pixel_format, interpolation=flags, threads=1)
    except av.FFmpegError as error:
        if isinstance(error, MemoryError):
            raise
        raise UnreadableError("FFmpeg cannot convert its colour space to RGB; encode it again as BT.709") from None


def convert_to_rgb(frame: av.VideoFrame, reformatter: VideoReformatter) -> np.ndarray:
    """Return (height, width, RGB) uint8 pixels."""
    is_even = frame.width % 2 == 0 and frame.height % 2 == 0
    if frame.format.name not in ("yuv420p", "yuvj420p") or frame.colorspace not in LUMA_WEIGHTS or not is_even:
        return reformat_frame(frame, "rgb24", reformatter).to_ndarray()
    luma, *chroma = (_view_plane(plane) for plane in frame.planes)
    widened = [cv2.merge([plane, plane]).reshape(-1, frame.width) for plane in chroma]
    pixels = np.empty((frame.height, frame.width, 3), np.uint8)
    for parity in (0, 1):
        cv2.merge([luma[parity::2], *widened], pixels[parity::2])
    is_full_range = frame.color_range == ColorRange.JPEG or frame.format.name == "yuvj420p"
    return cv2.transform(pixels, _build_matrix(*LUMA_WEIGHTS[frame.colorspace], is_full_range), pixels)


def _view_plane(plane: av.video.plane.VideoPlane) -> np.ndarray:
    return np.frombuffer(plane, np.uint8).reshape(-1, plane.line_size)[: plane.height, : plane.width]


@cache
def _build_matrix(red: float, blue: float, is_full_range: bool) -> np.ndarray:
    """Return the (3, 4) matrix from (Y, Cb, Cr, 1) to RGB.

    Coefficients are multiples of 1/512 and offsets are odd multiples of 1/1024. Every sum is then exact both in float32
    and in OpenCV's 10-bit fixed point, and none lies halfway between two levels, so all code paths round alike.
    """
    rgb_to_ycbcr = np.array([[red, 1 - red - blue, blue]] * 3)
    rgb_to_ycbcr[1] = ((0, 0, 1) - rgb_to_ycbcr[0]) / (2 - 2 * blue)
    rgb_to_ycbcr[2] = ((1, 0, 0) - rgb_to_ycbcr[0]) / (2 - 2 * red)
    scales = (1, 1, 1) if is_full_range else (255 / 219, 255 / 224, 255 / 224)
    coefficients = (np.linalg.inv(rgb_to_ycbcr) * scales * 512).round() / 512
    offsets = -coefficients @ (0 if is_full_range else 16, 128, 128) + 1 / 1024
    return np.column_stack([coefficients, offsets])
