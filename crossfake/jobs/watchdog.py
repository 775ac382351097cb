"""End a process that hangs in a decoder, or whose parent is gone, even by `kill -9`."""

import os
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import psutil

from crossfake.core.machine import whole_number

_seconds = 0  # no limit, except in a worker
_calls: list[None] = []  # that are under way, in any thread

SHELLS = ("sh", "bash", "dash", "zsh", "fish", "ksh", "tcsh")


def patience() -> int:
    return whole_number("CROSSFAKE_PATIENCE") or 30


def limit_decoding() -> None:
    global _seconds
    _seconds = patience()


@contextmanager
def decoding() -> Iterator[None]:
    """Around each call into a decoder. The alarm has no handler, so it kills the process even inside C code."""
    _calls.append(None)
    if _seconds:
        signal.alarm(_seconds)
    try:
        yield
    finally:
        _calls.pop()
        if _seconds and not _calls:
            signal.alarm(0)


def exit_with_parent() -> None:
    """A process whose parent dies gets a new one. A shell in between, as DVC may leave, is watched too."""
    watched = [psutil.Process()]
    if (parent := watched[0].parent()) and parent.name() in SHELLS:
        watched.append(parent)
    parents = [process.ppid() for process in watched]

    def watch() -> None:
        with suppress(psutil.NoSuchProcess):
            while [process.ppid() for process in watched] == parents:
                time.sleep(0.2)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
