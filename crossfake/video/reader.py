"""Choose and read the frames of a clip, whether it is a video, a picture or a folder of frames."""

import hashlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np

from crossfake.core.errors import PassingError, UnreadableError
from crossfake.video.decode import Alter, Encoding, Note, decode_frames, frame_times
from crossfake.video.media import is_heic, is_picture, is_video, pictures
from crossfake.video.pictures import encode_png, picture_format, read_picture

Frame = tuple[int, np.ndarray]  # the index in display order, and (height, width, RGB) uint8
Count = int | Literal["all"]
Periods = Sequence[tuple[float, float]]  # from and to which second

# In the folder of a frame index:
INDEX, PICTURES, IGNORED, SUBGROUPS = "index.parquet", "pictures", "ignored.json", "subgroups.json"
OMITTED = "omitted.parquet"  # the names of the official training clips that a test-only dataset does not read


class Survey(NamedTuple):
    content: str | None  # a hash of the clip's files
    frames: list[int]
    note: str | None
    # For the audit:
    container: str | None = None
    codec: str | None = None
    length: int = 0  # in frames
    size: int = 0  # in bytes
    frame_rate: float | None = None


def _ignore(note: str) -> None:
    pass


def choose_frames(path: Path, count: Count, note: Note = _ignore, periods: Periods = ()) -> list[int]:
    """`count` evenly spaced frames, or all if there are no more. With `periods`, only frames that lie wholly in one."""
    return _choose(_times(path, note)[0], count, periods)


def _times(path: Path, note: Note) -> tuple[np.ndarray, Encoding]:
    if not path.is_dir():
        _check_file(path)
    if not holds_pictures(path):
        times, encoding = frame_times(path, note)
    elif files := clip_files(path):
        size = sum(file.stat().st_size for file in files if file.is_file())
        times, encoding = np.full(len(files), np.nan), Encoding("pictures", picture_format(files[0]), size)
    else:
        raise UnreadableError("it is a folder without pictures; name the videos in it")
    if not len(times):
        raise UnreadableError("none of its frames decodes")
    return times, encoding


def _choose(times: np.ndarray, count: Count, periods: Periods) -> list[int]:
    frames = np.arange(len(times))
    if periods:
        ends = np.append(times[1:], 2 * times[-1] - times[-2:][0])
        frames = frames[np.any([(start - 1e-6 <= times) & (ends <= end + 1e-6) for start, end in periods], axis=0)]
        if not len(frames):
            raise UnreadableError("none of its frames lies in the seconds that are fake")
    if count == "all" or count >= len(frames):
        return list(map(int, frames))
    return [int(frames[round(at)]) for at in np.linspace(0, len(frames) - 1, count)]


def read_frames(path: Path, wanted: Sequence[int], note: Note = _ignore, alter: Alter = iter) -> Iterator[Frame]:
    """`alter` may change or leave out a video's frames before they become RGB."""
    frames = _read_pictures(path, wanted, note) if holds_pictures(path) else decode_frames(path, wanted, note, alter)
    if (first := next(frames, None)) is None:
        raise UnreadableError("none of its frames decodes")
    yield first
    del first
    yield from frames


def clip_files(path: Path) -> list[Path]:
    return pictures(path) if path.is_dir() else [path]


def content_hash(path: Path) -> str:
    digest = hashlib.sha256()
    for file in filter(Path.is_file, clip_files(path)):
        try:
            with file.open("rb") as stream:
                digest.update(hashlib.file_digest(stream, "sha256").digest())
        except OSError as error:
            raise _read_error(error) from None
    return digest.hexdigest()[:32]


def holds_pictures(path: Path) -> bool:
    """A file without a known suffix is judged by its header."""
    if path.is_dir() or is_picture(path):
        return True
    return not is_video(path) and path.is_file() and (picture_format(path) not in ("unknown", "gif") or is_heic(path))


def _read_pictures(path: Path, wanted: Sequence[int], note: Note) -> Iterator[Frame]:
    files, problems = clip_files(path), []
    for index in wanted:
        try:
            _check_file(files[index])
            yield index, read_picture(files[index])
        except PassingError:
            raise
        except UnreadableError as error:
            problems.append(f"{files[index].name}: {error}" if path.is_dir() else str(error))
    if len(problems) == len(wanted):
        raise UnreadableError(problems[0])
    if problems:
        note(f"{len(problems)} of its chosen frames are left out, such as {problems[0]}")


def _check_file(path: Path) -> None:
    if not path.is_file():
        raise UnreadableError("it is not an ordinary file" if path.exists() else "there is no such file")
    try:
        with path.open("rb") as file:
            start = file.read(64)
    except OSError as error:
        raise _read_error(error) from None
    if not start:
        raise UnreadableError("it is empty")
    if start.startswith(b"version https://git-lfs"):
        raise UnreadableError("it is a Git LFS pointer; fetch the file with `git lfs pull`")


def _read_error(error: OSError) -> PassingError:
    return PassingError(f"it cannot be read ({error.strerror})")


def survey_clip(count: Count, job: tuple[Path, Periods, Path | None]) -> Survey:
    """What a worker does for the frame index: hash one clip, choose its frames, and perhaps store them as pictures."""
    (path, periods, pictures), notes = job, list[str]()
    content = content_hash(path)  # first, since a disk that fails here must not pass for a damaged clip
    times, (container, codec, size) = _times(path, notes.append)
    frames, rate = (
        _choose(times, count, periods),
        round((len(times) - 1) / float(times[-1]), 2) if times[-1] > 0 else None,
    )
    if pictures:
        write_pictures(read_frames(path, frames, notes.append), pictures)
    return Survey(content, frames, next(iter(notes), None), container, codec, len(times), size, rate)


def write_pictures(frames: Iterator[Frame], folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for index, pixels in frames:
        (folder / f"{index:06d}.png").write_bytes(encode_png(pixels))


def read_pictures(folder: Path, frames: Sequence[int]) -> Iterator[Frame]:
    """Those of `frames` that decoded when they were written."""
    written = [index for index in frames if (folder / f"{index:06d}.png").is_file()]
    return ((written[at], pixels) for at, pixels in read_frames(folder, range(len(written))))
