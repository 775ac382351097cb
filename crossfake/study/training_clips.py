"""Record which clips a model was trained on elsewhere, from an export of the study or a CSV file like it.

The record is named by its hash, and params hold that name, so DVC sees another record as a changed parameter.
"""

import hashlib
import json
import subprocess
from pathlib import Path

from crossfake.core.errors import UserError
from crossfake.core.files import write_whole
from crossfake.datasets.sheet import FILE_WORDS, Sheet, unguard_text
from crossfake.datasets.words import SIDES, plain
from crossfake.faces.export import TABLE
from crossfake.splits.seen import TrainingClip
from crossfake.study import paths

FORMAT = 1
SHEET = Sheet(("video",), ("dataset", "split", "content"), {"video": ("videoname", *FILE_WORDS, "path")})


def read_export(path: Path, datasets: list[str]) -> list[TrainingClip]:
    """Return the clips of the rows that are not test rows. `datasets` are the dataset, or the members of the pool."""
    table = path / TABLE if path.is_dir() else path
    if not table.is_file():
        raise UserError(f"There is no file {table}. Give --training-clips an export, a CSV file, or the word official.")
    clips = set()
    for where, row in SHEET.read_rows(table):
        dataset = plain(row["dataset"]) or (datasets[0] if len(datasets) == 1 else "")
        if dataset not in datasets:
            raise UserError(f"{where}: the dataset is {dataset!r}, but --trained-on means {' and '.join(datasets)}.")
        if not row["video"]:
            raise UserError(f"{where}: the video is empty. Write its path in the dataset, or remove the row.")
        if SIDES.get(plain(row["split"])) != "test":
            clips.add(TrainingClip(dataset, unguard_text(row["video"]).replace("\\", "/"), row["content"]))
    if not clips:
        raise UserError(f"{table} lists no training or validation clip.")
    return sorted(clips)


def find_enclosing_export(weights: Path) -> Path | None:
    """Return the export that is `weights` or holds them directly, which shows what they were trained on."""
    tables = (directory / TABLE for directory in (weights, weights.parent))
    return next((table for table in tables if table.is_file() and "content" in SHEET.read_header(table)), None)


def write_record(study: Path, clips: list[TrainingClip]) -> str:
    """Return the record's path in the study."""
    path = _name_record(clips)
    write_whole(study / path, json.dumps({"format": FORMAT, "clips": clips}) + "\n")
    subprocess.run(["git", "add", path], cwd=study, capture_output=True)
    return path.as_posix()


def read_record(path: Path) -> list[TrainingClip]:
    try:
        clips = [TrainingClip(*clip) for clip in json.loads(path.read_bytes())["clips"]]
    except FileNotFoundError, KeyError, TypeError, ValueError:
        clips = []
    if path.name != _name_record(clips).name:
        raise UserError(f"{path} is not as `add-model` left it. Run: crossfake add-model NAME --training-clips EXPORT")
    return clips


def _name_record(clips: list[TrainingClip]) -> Path:
    return paths.LISTS / f"clips-{hashlib.sha256(json.dumps(clips).encode()).hexdigest()[:12]}.json"
