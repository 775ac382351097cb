"""Atomic writes, so that a file is whole or absent whenever the process dies or the disk fills, and file hashes."""

import hashlib
import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, BinaryIO

GENERATED = ".generated.json"  # the hash of each file that `replace_generated` wrote into a directory
MIN_CACHED_BYTES = 16 << 20


@contextmanager
def whole_file(path: Path) -> Iterator[BinaryIO]:
    path.parent.mkdir(parents=True, exist_ok=True)
    part = path.with_name(f".{path.name}.part")
    try:
        with part.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        part.replace(path)
    finally:
        part.unlink(missing_ok=True)


def write_whole(path: Path, content: str | bytes) -> None:
    with whole_file(path) as file:
        file.write(content.encode() if isinstance(content, str) else content)


@contextmanager
def replace_generated(directory: Path) -> Iterator[Path]:
    """Yield an empty directory, whose files then replace those generated in `directory` before. Other files stay."""
    with TemporaryDirectory() as staging:
        yield Path(staging)
        files = sorted(Path(staging).iterdir())
        index = directory / GENERATED
        for name, digest in read_json(index).items() if index.is_file() else ():
            if (path := directory / Path(name).name).is_file() and hash_file(path) == digest:
                path.unlink()
        for file in files:
            write_whole(directory / file.name, file.read_bytes())
        write_json({file.name: hash_file(file) for file in files}, index)


def link_or_copy(source: Path, path: Path) -> None:
    path.unlink(missing_ok=True)
    try:
        path.hardlink_to(source)
    except OSError:  # they are on different disks
        shutil.copyfile(source, path)


def write_json(values: object, path: Path) -> None:
    write_whole(path, json.dumps(values, indent=2, allow_nan=False) + "\n")


def read_json(path: Path) -> Any:
    return json.loads(path.read_bytes())


def get_file_state(path: Path) -> tuple[int, int, int, int]:
    """Changes whenever the file does. The time of a status change cannot be set back, as `cp -p` does to mtime."""
    state = path.stat()
    return state.st_ino, state.st_size, state.st_mtime_ns, state.st_ctime_ns


def hash_file(path: Path, algorithm: str = "sha256") -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, lambda: hashlib.new(algorithm, usedforsecurity=False)).hexdigest()


def hash_file_cached(path: Path) -> str:
    """Return the SHA-256 hash. A large file is read again only when its state changes."""
    if path.stat().st_size < MIN_CACHED_BYTES:
        return hash_file(path)
    entry = get_cache_directory() / "hashes" / hashlib.sha256(bytes(path.resolve())).hexdigest()
    state = list(get_file_state(path))
    with suppress(OSError, ValueError):
        cached_state, digest = read_json(entry)
        if cached_state == state:
            return str(digest)
    digest = hash_file(path)
    with suppress(OSError):
        write_json([state, digest], entry)
    return digest


def get_cache_directory() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path("~/.cache").expanduser(), "crossfake")
