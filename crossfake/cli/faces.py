"""`crossfake faces`."""

import json
import os
import sys
from collections import Counter
from pathlib import Path

from crossfake.core.errors import UserError
from crossfake.faces.clip import Found, find_in_files
from crossfake.faces.crops import Crops
from crossfake.faces.finder import FaceSettings
from crossfake.jobs.pool import Failed
from crossfake.video.pictures import encode_png

MAX_NAME_BYTES = 235  # file systems allow 255, and a number and a suffix follow


def show_faces(files: list[Path], frames: str, backend: str, out: Path | None, as_json: bool) -> bool:
    """Returns whether every file could be read."""
    if frames != "all" and not (frames.isdecimal() and int(frames) > 0):
        raise UserError(f"--frames cannot be {frames!r}. Give a number of frames, or all.")
    settings, all_read = FaceSettings.parse({"backend": backend}, "faces"), True
    folders = out_folders(files, out, ".faces") if out else [None] * len(files)
    results = find_in_files(files, "all" if frames == "all" else int(frames), settings)
    for folder, (file, found, crops) in zip(folders, results, strict=True):
        if isinstance(found, Failed):
            print(f"ERROR: {file}: {found.problem}.", file=sys.stderr)
            all_read = False
            continue
        for note in filter(None, (found.note, found.hint)):
            print(f"Note on {file}: {note}.", file=sys.stderr)
        if folder:
            _save_crops(found, crops, folder)
        if as_json:
            _print_faces(file, found)
        else:
            tracks = ", ".join(f"track {number} in {len(track)}" for number, track in enumerate(found.tracks))
            print(f"{file}: {len(found.frames)} frames, {tracks or 'no face'}")
    return all_read


def _print_faces(file: Path, found: Found) -> None:
    faces = ((int(row["frame"]), number, row) for number, track in enumerate(found.tracks) for row in track)
    for frame, track, row in sorted(faces, key=lambda face: face[:2]):
        box, confidence = row["box"].astype(int).tolist(), round(float(row["confidence"]), 4)
        print(json.dumps({"file": str(file), "frame": frame, "track": track, "box": box, "confidence": confidence}))


def _save_crops(found: Found, crops: Path, folder: Path) -> None:
    for number, track in enumerate(found.tracks):
        folder.mkdir(parents=True, exist_ok=True)
        for at, frame in enumerate(track["frame"]):
            (folder / f"track{number}_frame{frame:06d}.png").write_bytes(encode_png(Crops([crops], track)[at].pixels))


def out_folders(files: list[Path], out: Path, suffix: str) -> list[Path]:
    """A folder per file, numbered where names repeat. Its suffix keeps it from being an input folder."""
    out.mkdir(parents=True, exist_ok=True)
    stems = [_shorten_name(file.resolve().name) for file in files]
    repeats = Counter(name.lower() for name in stems)
    return [
        out / (f"{name}.{number}{suffix}" if repeats[name.lower()] > 1 else f"{name}{suffix}")
        for number, name in enumerate(stems, start=1)
    ]


def _shorten_name(name: str) -> str:
    while len(os.fsencode(name)) > MAX_NAME_BYTES:
        name = name[:-1]
    return name
