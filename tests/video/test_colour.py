"""The conversion to RGB is exact, and images are read at any bit depth and with any profile."""

import struct
import subprocess
import sys

import av
import numpy as np
import pytest
from av.video.reformatter import VideoReformatter
from media_files import scene, write_video
from PIL import Image, ImageCms

from crossfake.core.errors import UnreadableError
from crossfake.video.colour import convert_to_rgb
from crossfake.video.pictures import read_picture

HASH_PIXELS = """
import ctypes, hashlib, pathlib, sys, av, cv2, psutil
from crossfake.video.reader import read_frames
if sys.argv[1] == "plain":
    (library,) = (part.path for part in psutil.Process().memory_maps() if "av.libs/libavutil" in part.path)
    ctypes.CDLL(library).av_force_cpu_flags(0)
    cv2.setUseOptimized(False)
for path in sys.argv[2:]:
    print([hashlib.md5(pixels.tobytes()).hexdigest() for _, pixels in read_frames(pathlib.Path(path), [0, 1])])
"""


@pytest.mark.parametrize("is_full_range", [False, True])
@pytest.mark.parametrize(("colorspace", "red", "blue"), [(2, 0.299, 0.114), (1, 0.2126, 0.0722)])
def test_pixels_are_those_of_the_standards_formula(colorspace, red, blue, is_full_range):
    planes = np.random.default_rng(0).integers(0, 256, (96, 70), np.uint8)
    frame = av.VideoFrame.from_ndarray(planes, "yuv420p")
    frame.colorspace, frame.color_range = colorspace, 2 if is_full_range else 1
    cb, cr = (planes[64:].reshape(2, 32, 35).repeat(2, 1).repeat(2, 2) - 128.0) * (1 if is_full_range else 255 / 224)
    luma = planes[:64] if is_full_range else (planes[:64] - 16.0) * 255 / 219
    r, b = luma + 2 * (1 - red) * cr, luma + 2 * (1 - blue) * cb
    expected = np.dstack([r, (luma - red * r - blue * b) / (1 - red - blue), b]).clip(0, 255)
    assert np.abs(convert_to_rgb(frame, VideoReformatter()) - expected).max() < 1


@pytest.mark.skipif(sys.platform != "linux", reason="finds FFmpeg's library through /proc")
def test_simd_and_plain_code_decode_the_same_pixels(tmp_path):
    pixels = scene((0, 0, 0, 96), shape=(96, 128))
    paths = [
        write_video(tmp_path / "a.mp4", [pixels] * 2),
        write_video(tmp_path / "odd.webm", [pixels[1:, 1:]] * 2, "libvpx-vp9"),
    ]
    simd, plain = (
        subprocess.check_output([sys.executable, "-c", HASH_PIXELS, mode, *paths]) for mode in ("simd", "plain")
    )
    assert simd == plain


def test_a_12_bit_tiff_keeps_its_brightness(tmp_path):
    data = bytes.fromhex("000fff800400")  # the values 0, 4095, 2048 and 1024
    tags = {256: 4, 257: 1, 258: 12, 259: 1, 262: 1, 273: 8, 277: 1, 278: 1, 279: len(data)}
    entries = b"".join(struct.pack("<HHII", tag, 3, 1, value) for tag, value in tags.items())
    header = b"II*\0" + struct.pack("<I", 8 + len(data))
    (tmp_path / "a.tif").write_bytes(header + data + struct.pack("<H", len(tags)) + entries + bytes(4))
    assert read_picture(tmp_path / "a.tif")[0, :, 0].tolist() == [0, 255, 128, 64]


def test_a_profile_is_applied_by_its_effect_and_not_by_its_name(tmp_path):
    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    swapped = srgb.replace(b"rXYZ", b"....").replace(b"bXYZ", b"rXYZ").replace(b"....", b"bXYZ")  # still named sRGB
    for profile, expected in ((srgb, [200, 90, 30]), (swapped, [30, 90, 200]), (b"broken", [200, 90, 30])):
        Image.new("RGB", (4, 4), (200, 90, 30)).save(tmp_path / "a.png", icc_profile=profile)
        assert read_picture(tmp_path / "a.png")[0, 0].tolist() == pytest.approx(expected, abs=1)


def test_heic_is_named_under_any_suffix(tmp_path):
    (tmp_path / "a.jpg").write_bytes(b"\0\0\0\x18ftypheic\0\0\0\0mif1heic")
    with pytest.raises(UnreadableError, match="HEIC"):
        read_picture(tmp_path / "a.jpg")
