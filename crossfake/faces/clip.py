"""Find the faces of one clip in a worker. Crops go to a file as they are found, so no clip is ever whole in memory."""

import hashlib
import time
from collections.abc import Generator, Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from itertools import chain, compress
from math import nan
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile
from typing import BinaryIO

import numpy as np

from crossfake.core import machine
from crossfake.core.errors import UserError
from crossfake.faces.backdrop import Backdrop, measure_backdrop
from crossfake.faces.boxes import SURE
from crossfake.faces.crops import ROW, write_face
from crossfake.faces.finder import FaceSettings, find_tracks
from crossfake.faces.packs import Entry, Packed, write_pack
from crossfake.faces.tracks import lasting
from crossfake.jobs.pool import Failed, map_clips
from crossfake.video.conditions import Condition
from crossfake.video.degrade import Degrader
from crossfake.video.reader import Count, Frame, choose_frames, content_hash, read_frames, read_pictures

ROTATIONS = {1: "90 degrees anticlockwise", 2: "180 degrees", 3: "90 degrees clockwise"}  # by `np.rot90`'s turns


@dataclass
class Found:
    frames: list[int] = field(default_factory=list)  # those that decoded
    first_frame: bytes = b""  # a hash of its pixels
    tracks: list[np.ndarray] = field(default_factory=list)  # of ROW, the main one first
    notes: list[str] = field(default_factory=list)
    backdrop: Backdrop = field(default_factory=Backdrop)  # of the first frame with a face
    hint: str | None = None  # why it may have no face

    @property
    def note(self) -> str | None:
        return next(iter(self.notes), None)

    def search(self, frames: Iterable[Frame], settings: FaceSettings, crops: BinaryIO) -> None:
        tracks = find_tracks(frames, settings, partial(write_face, crops), self._see)
        self.tracks = [np.frombuffer(bytearray().join(track), ROW) for track in tracks]

    def _see(self, index: int, pixels: np.ndarray, faces: np.ndarray) -> None:
        self.first_frame = self.first_frame or hashlib.sha256(np.ascontiguousarray(pixels).data).digest()
        self.frames.append(index)
        if len(faces) and not self.backdrop.width:
            self.backdrop = measure_backdrop(pixels, faces)


@dataclass
class ClipJob:
    key: str
    path: Path
    content: str
    frames: list[int]
    pictures: Path | None  # where `frames.store: png` put them
    frame_rate: float


def warm_up() -> None:
    """A worker calls this while it waits for its first job."""
    from crossfake.faces.mtcnn import load_networks

    load_networks(machine.device(prefer_gpu=False))


def every_track(count: Count, settings: FaceSettings, job: tuple[Path, Path]) -> Found:
    """The tracks of the clip in the job's first path, with their crops in the second."""
    (path, crops), found = job, Found()
    frames = read_frames(path, choose_frames(path, count, found.notes.append), found.notes.append)
    with crops.open("wb") as file:
        found.search(frames, settings, file)
    if not found.tracks:
        found.hint = _suggest_rotation(path, found.frames[len(found.frames) // 2], settings)
    return found


def _suggest_rotation(path: Path, index: int, settings: FaceSettings) -> str | None:
    """MTCNN finds only upright faces, and some files are saved sideways without a rotation tag."""
    ((_, pixels),) = read_frames(path, [index])
    confidences = {}
    for quarter_turns, rotation in ROTATIONS.items():
        rotated = np.ascontiguousarray(np.rot90(pixels, quarter_turns))
        tracks = find_tracks([(index, rotated)], settings, lambda face: face.confidence)
        confidences[rotation] = max((track[0] for track in tracks), default=0)
    rotation = max(confidences, key=confidences.__getitem__)
    if confidences[rotation] < SURE:
        return None
    return f"it shows a face only when rotated by {rotation}, so its rotation tag is missing or wrong; save it upright"


def try_clip(count: Count, settings: FaceSettings, conditions: list[Condition], path: Path) -> tuple[float, int, int]:
    """The seconds that a clip takes, its faces, and their bytes."""
    start, found = time.perf_counter(), Found()
    with TemporaryFile() as file:
        found.search(
            Degrader(conditions, nan, 0).read(path, choose_frames(path, count), found.notes.append), settings, file
        )
        return time.perf_counter() - start, sum(map(len, found.tracks)), file.tell()


def pack_lasting_tracks(settings: FaceSettings, conditions: list[Condition], side: Path, job: ClipJob) -> Packed:
    found, degrader = Found(), Degrader(conditions, job.frame_rate, seed=int(job.content, 16))
    with TemporaryFile(dir=side) as file:
        try:
            frames = (
                read_pictures(job.pictures, job.frames)
                if job.pictures
                else degrader.read(job.path, job.frames, found.notes.append)
            )
            found.search(frames, settings, file)
        finally:  # also after an error, which a file that is gone for a moment would cause
            if not job.pictures and content_hash(job.path) != job.content:
                raise UserError(f"{job.path} changed after its frames were chosen. Run `dvc repro` again.")
        tracks = list(compress(found.tracks, lasting(found.tracks, len(found.frames))))
        faces = np.concatenate([np.empty(0, ROW), *tracks])
        seen, rows = hashlib.sha256(found.first_frame), faces.copy()
        for crop in _crops(file, faces):
            seen.update(crop)
        rows["track"] = np.repeat(range(len(tracks)), list(map(len, tracks)))
        rows["offset"] = np.cumsum(rows["length"]) - rows["length"]
        counts = len(rows), int((rows["track"] == 0).sum()), len(found.frames)
        backdrop = found.backdrop._replace(bits_per_pixel=degrader.bits / degrader.pixels if degrader.pixels else None)
        entry = Entry(job.key, int(rows["length"].sum()), *counts, seen.hexdigest()[:32], found.note, backdrop)
        return write_pack(side, [entry], chain(_crops(file, faces), [rows.tobytes()]))[0]


def _crops(file: BinaryIO, rows: np.ndarray) -> Iterator[bytes]:
    for row in rows:
        file.seek(row["offset"])
        yield file.read(row["length"])


def find_in_files(
    files: list[Path], count: Count, settings: FaceSettings
) -> Generator[tuple[Path, Found | Failed, Path]]:
    """Each file, what it holds, and the file with its crops, which lasts until the next is asked for."""
    with TemporaryDirectory(prefix="crossfake-") as folder:
        jobs = [(file, Path(folder, str(number))) for number, file in enumerate(files)]
        work = partial(every_track, count, settings)
        results = map_clips(work, jobs, "Finding faces", ahead=4 * machine.workers(), local=True)
        for (file, crops), result in zip(jobs, results, strict=True):
            yield file, result, crops
            crops.unlink(missing_ok=True)
