"""Side folders, where finished work outlives a stage's run. DVC deletes a stage's outputs before it starts."""

import fcntl
import json
import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from crossfake.core.files import write_whole

SIDE = ".resume"  # holds <stage>/<dataset>/<key>


@contextmanager
def claim(folder: Path, wait: bool = True) -> Iterator[None]:
    """Sole use of `folder`. The system frees the lock of a process that dies."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    with folder.with_suffix(".lock").open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            if not wait:
                raise
            print("Waiting for another run of the same work.", flush=True)
            fcntl.flock(lock, fcntl.LOCK_EX)
        folder.mkdir(exist_ok=True)
        yield


def clear(folders: Iterable[Path]) -> None:
    """Remove those that no running stage uses."""
    for folder in [folder for folder in folders if folder.is_dir()]:
        with suppress(BlockingIOError), claim(folder, wait=False):
            shutil.rmtree(folder)


def clear_all(study: Path) -> int:
    """Returns how many folders stay, because running stages use them."""
    clear((study / SIDE).glob("*/*/*"))
    return sum(path.is_dir() for path in (study / SIDE).glob("*/*/*"))


@contextmanager
def journal(
    path: Path, keep: Callable[[str, Any], bool]
) -> Iterator[tuple[dict[str, Any], Callable[[str, Any], None]]]:
    """The finished work in a file of JSON lines that `keep` still wants, by its key, and the call that adds to it."""
    done = {}
    with suppress(FileNotFoundError, ValueError), path.open() as lines:  # the last line may have been cut off
        for key, value in map(json.loads, lines):
            if keep(key, value):
                done[key] = value
    write_whole(path, "".join(json.dumps(entry) + "\n" for entry in done.items()))
    with path.open("a", buffering=1) as lines:
        yield done, lambda key, value: print(json.dumps([key, value]), file=lines)
