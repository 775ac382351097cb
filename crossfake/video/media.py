"""Which files are videos and pictures, the order they come in, and the largest that we read.

Anything over the limits is refused before it is decoded.
"""

import re
from pathlib import Path

from crossfake.core.errors import UnreadableError, UserError

VIDEO_SUFFIXES = {
    *(".mp4", ".m4v", ".mov", ".qt", ".3gp", ".mkv", ".webm", ".avi", ".mpg", ".mpeg"),
    *(".ts", ".mts", ".m2ts", ".wmv", ".flv", ".ogv", ".gif"),
    *(".3g2", ".f4v", ".mxf", ".vob", ".y4m", ".dv", ".h264", ".hevc"),
}
# HEIC cannot be read. It is here so that such a file is named and counted, not passed over.
PICTURE_SUFFIXES = {
    ".png",
    ".jpg",
    ".jpeg",
    ".jfif",
    ".webp",
    ".avif",
    ".bmp",
    ".tif",
    ".tiff",
    ".ppm",
    ".pgm",
    ".jp2",
    ".heic",
    ".heif",
}
LITTER = {"__MACOSX", "@eaDir", "__pycache__"}  # left by macOS's zip and Synology's disks; the last is unseen by DVC

MOST_PIXELS, LONGEST_SIDE = 70_000_000, 16_384  # 8K video has 33 million pixels, and a 64-megapixel photo fits
MOST_FRAMES = 2_000_000  # nine hours at 60 frames a second
MAX_DEPTH = 100  # levels of nested directories

# How the files of the containers that we read start: ISO media, Matroska, AVI, FLV, Ogg, ASF, MPEG-PS and MPEG-TS.
VIDEO_SIGNATURE = (
    rb"(?s)....(ftyp|moov|mdat|wide)|\x1a\x45\xdf\xa3|RIFF....AVI |FLV\x01|OggS|\x30\x26\xb2\x75|\0\0\x01\xba"
    rb"|(G.{187}){4}|GIF8[79]a"
)
HEIC_SIGNATURE = rb"(?s)....ftyp(hei[cxms]|hev[cxms]|mif1|msf1)"


def is_video(path: Path) -> bool:
    return path.suffix.lower() in VIDEO_SUFFIXES


def is_picture(path: Path) -> bool:
    return path.suffix.lower() in PICTURE_SUFFIXES


def has_video_signature(path: Path) -> bool:
    return _has_signature(path, VIDEO_SIGNATURE)


def is_heic(path: Path) -> bool:
    return _has_signature(path, HEIC_SIGNATURE)


def _has_signature(path: Path, pattern: bytes) -> bool:
    with path.open("rb") as file:
        return bool(re.match(pattern, file.read(1024)))


def check_depth(directory: Path, depth: int) -> None:
    """`depth` is how many levels `directory` lies below the root of the walk."""
    if depth > MAX_DEPTH:
        root = directory.parents[depth - 1]
        raise UserError(f"{root} has directories nested deeper than the limit of {MAX_DEPTH} levels.")


def entries(folder: Path) -> list[Path]:
    """What a folder holds, without hidden files, and with 2.png before 10.png."""
    paths = (path for path in folder.iterdir() if not path.name.startswith(".") and path.name not in LITTER)
    return sorted(paths, key=_natural)


def pictures(folder: Path) -> list[Path]:
    return [path for path in entries(folder) if is_picture(path)]


def _natural(path: Path) -> tuple[list[int | str], str]:
    parts = re.split(r"(\d+)", path.name.lower())
    return [int(part) if at % 2 else part for at, part in enumerate(parts)], path.name


def check_size(width: int, height: int) -> None:
    if width * height > MOST_PIXELS or max(width, height) > LONGEST_SIDE:
        raise too_large(f"{width} x {height} pixels,")


def too_large(size: str) -> UnreadableError:
    return UnreadableError(f"it has {size} over the limit of {MOST_PIXELS:,} pixels or {LONGEST_SIDE:,} a side")


def check_length(frames: int) -> None:
    if frames > MOST_FRAMES:
        raise UnreadableError(f"it has more frames than the limit of {MOST_FRAMES:,}")
