"""Check outputs against the hashes in dvc.lock, to remove damaged files and orphans and never a file of the user's.

An output is a hard link to its file in the cache, so that faces take their disk space once. The link is read-only,
but root can write through it. DVC then goes on restoring the damaged file, even after `dvc repro --force`, because
it takes a file's name in the cache for its hash. So each stage checks the cached files that it reads and writes.
"""

from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from crossfake.core.files import hash_file, read_json
from crossfake.study.roots import cache_path, in_dvc_cache

# The outputs that are cleared when their dataset, model or condition is removed.
RESULT_PATTERNS = ("data/scores/*/*/*", "data/degraded/*/*", "metrics/*/**/*.json", "plots/train/*/*.csv")


def remove_damaged(locked: dict[str, Any], reads: list[str], writes: list[str]) -> list[Path]:
    """Remove each damaged file from the cache and the study, so that DVC makes it again. Returns those in `reads`."""
    damaged = []
    for path, md5 in _list_locked_files(locked, lambda output: any(map(output.is_relative_to, [*reads, *writes]))):
        is_read = any(map(path.is_relative_to, reads))
        if is_read and path.suffix == ".bin":  # shards are large, and each face is checked when it is read
            continue
        if (cached := in_dvc_cache(md5)) and hash_file(cached, "md5") != md5:
            cached.unlink()
            if is_read and path.is_file() and hash_file(path, "md5") != md5:
                path.unlink()
                damaged.append(path)
    return damaged


def remove_orphans(locked: dict[str, Any], current: set[Path]) -> None:
    """Remove each result of the `locked` stages that is not `current`, if it still holds what its stage wrote."""

    def is_orphan(output: Path) -> bool:
        return output not in current and any(map(output.full_match, RESULT_PATTERNS))

    for path, md5 in _list_locked_files(locked, is_orphan):
        if path.is_file() and hash_file(path, "md5") == md5:
            path.unlink()
            with suppress(OSError):  # at the first directory that holds other files
                for directory in path.parents[:-2]:
                    directory.rmdir()


def _list_locked_files(locked: dict[str, Any], select: Callable[[Path], bool]) -> Iterator[tuple[Path, str]]:
    """Yield the files of the selected outputs, each with the hash that the lock gives it."""
    for output in (output for stage in locked.values() for output in stage.get("outs", [])):
        path, md5 = Path(output["path"]), output.get("md5", "")
        if not select(path):
            continue
        if not md5.endswith(".dir"):
            yield path, md5
        elif (listing := cache_path(md5)).is_file():
            yield from ((path / file["relpath"], file["md5"]) for file in read_json(listing))
