"""Read a picture as a viewer shows it: upright, in sRGB, and over white where it is transparent. Write one as PNG."""

import warnings
from contextlib import suppress
from errno import EINVAL
from functools import lru_cache
from io import BytesIO
from pathlib import Path

import cv2
import numpy as np
from PIL import ExifTags, Image, ImageCms, TiffImagePlugin

from crossfake.core.errors import PassingError, UnreadableError, is_out_of_memory
from crossfake.jobs.watchdog import decoding
from crossfake.video.media import check_size, is_heic, too_large

FORMATS = (
    "PNG",
    "JPEG",
    "WEBP",
    "BMP",
    "TIFF",
    "AVIF",
    "GIF",
    "PPM",
    "JPEG2000",
)  # by content, whatever the suffix says
SRGB_TOLERANCE = 3  # in levels of 255. The common sRGB profiles differ from each other by rounding
TURNS = {
    2: "FLIP_LEFT_RIGHT",
    3: "ROTATE_180",
    4: "FLIP_TOP_BOTTOM",
    5: "TRANSPOSE",
    6: "ROTATE_270",
    7: "TRANSVERSE",
    8: "ROTATE_90",
}


def read_picture(path: Path) -> np.ndarray:
    try:
        with decoding(), warnings.catch_warnings(action="ignore"), Image.open(path, formats=FORMATS) as picture:
            check_size(*picture.size)
            picture.load()
            # Not `exif_transpose`, which writes the tags again and fails on those that cameras get wrong.
            turn, rgb = TURNS.get(picture.getexif().get(ExifTags.Base.Orientation, 1)), _to_rgb(picture)
            return np.asarray(rgb if turn is None else rgb.transpose(Image.Transpose[turn]))
    except Image.DecompressionBombError:
        raise too_large("a size") from None
    except Image.UnidentifiedImageError:
        if is_heic(path) or path.suffix.lower() in (".heic", ".heif"):
            raise UnreadableError("it is a HEIC picture, which we cannot read; convert it to PNG") from None
        raise UnreadableError("it does not open as a picture") from None
    except (OSError, RuntimeError, SyntaxError, ValueError) as error:
        # Pillow's own errors have no number, and it seeks to wherever a damaged file tells it.
        if getattr(error, "errno", None) not in (None, EINVAL) or is_out_of_memory(error):
            raise PassingError(f"the machine failed while reading it ({error})") from None
        raise UnreadableError(f"it is a damaged picture ({error})") from None


def picture_format(path: Path) -> str:
    """From its header, whatever its suffix says."""
    with suppress(Exception), warnings.catch_warnings(action="ignore"), Image.open(path, formats=FORMATS) as picture:
        return str(picture.format).lower()
    return "unknown"  # reading it will say what is wrong


def _to_rgb(picture: Image.Image) -> Image.Image:
    profile = picture.info.get("icc_profile")
    if picture.mode == "F":
        raise UnreadableError("its pixels are floating-point numbers; convert it to PNG")
    if picture.mode.startswith("I"):  # grey of over 8 bits, which `convert` would clip
        picture = _reduce_bit_depth(picture)
    if picture.has_transparency_data:
        picture = Image.alpha_composite(Image.new("RGBA", picture.size, "white"), picture.convert("RGBA"))
    if picture.mode not in ("RGB", "CMYK", "L"):
        picture = picture.convert("RGB")
    if profile and (transform := _build_srgb_transform(profile, picture.mode)):
        picture = transform.apply(picture)
    return picture if picture.mode == "RGB" else picture.convert("RGB")


def _reduce_bit_depth(image: Image.Image) -> Image.Image:
    """Pillow scales other formats to 16 bits, but leaves a TIFF at the bit depth that it was saved with."""
    tags = image.tag_v2 if isinstance(image, TiffImagePlugin.TiffImageFile) else {}
    values, bit_depth = np.asarray(image), tags.get(ExifTags.Base.BitsPerSample, (16,))[0]
    if bit_depth > 16 and values.min() >= 0 and values.max() < 2**16:  # as Pillow saves 16-bit values of mode I
        bit_depth = 16
    return Image.fromarray((values >> (bit_depth - 8)).astype(np.uint8))


@lru_cache(maxsize=16)
def _build_srgb_transform(profile: bytes, mode: str) -> ImageCms.ImageCmsTransform | None:
    """Return None for a profile that is sRGB, judged by its effect on a grid of colours, since names mislead."""
    try:
        transform = ImageCms.buildTransform(BytesIO(profile), ImageCms.createProfile("sRGB"), mode, "RGB")
    except ImageCms.PyCMSError:  # viewers too ignore a profile that is broken
        return None
    if mode != "RGB":
        return transform
    colours = (51 * np.indices((6, 6, 6))).reshape(3, 36, 6).T.astype(np.uint8)
    converted = np.asarray(transform.apply(Image.fromarray(colours)), int)
    return transform if np.abs(converted - colours).max() > SRGB_TOLERANCE else None


def encode_png(pixels: np.ndarray) -> bytes:
    return cv2.imencode(".png", cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR))[1].tobytes()


def thumbnail(pixels: np.ndarray, side: int) -> np.ndarray:
    return cv2.resize(pixels, (side, side), interpolation=cv2.INTER_AREA).astype(np.float32)
