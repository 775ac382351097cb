"""A worker process: it answers pickled jobs until it is idle for a while, or its parent is gone."""

import hashlib
import multiprocessing
import os
import pickle
import select
import sys
import traceback
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module
from typing import Any

from crossfake.core import machine
from crossfake.core.code import AT_START, fingerprint
from crossfake.core.errors import PassingError, UnreadableError, UserError, is_out_of_memory
from crossfake.core.machine import library_versions
from crossfake.jobs.watchdog import exit_with_parent, limit_decoding
from crossfake.jobs.worker import ATTEMPTS, IDLE_EXIT

IDLE_SECONDS = 30


def describe_code(module: str) -> str:
    """Names the code and libraries that would run the work in `module`. A worker's must equal its caller's."""
    code = fingerprint(AT_START, ["crossfake.jobs.serve", module])
    return ", ".join([f"code {code}", *(f"{name} {version}" for name, version in library_versions().items())])


def hash_source() -> str:
    """Where this is equal, so is `describe_code`, which takes a quarter of a worker's start."""
    return hashlib.sha256(repr([AT_START, library_versions()]).encode()).hexdigest()


def serve(module: str, expected: str, source: str) -> None:
    found = expected if source == hash_source() else describe_code(module)
    # Under any other method, Python reports the locks that libraries make as leaked when this process is stopped.
    multiprocessing.set_start_method("fork")
    exit_with_parent()
    limit_decoding()
    machine.prepare_process()
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # what a library prints must not get among the answers
    with suppress(Exception):  # the first job meets the same fault, and reports it
        import_module(module).warm_up()
    while select.select([sys.stdin], [], [], IDLE_SECONDS)[0] and sys.stdin.buffer.peek():  # type: ignore[union-attr]
        pickle.dump(pickle.dumps(_answer(pickle.load(sys.stdin.buffer), found, expected)), answers)
        answers.flush()
    os._exit(IDLE_EXIT)


def _answer(request: bytes, found: str, expected: str) -> Any:
    if found != expected:
        return UserError(
            f"A worker found other code or libraries than the stage did: {found}, not {expected}. If you "
            "edited the code, run again. A cluster needs the study's folder at the same path, and the study's .venv."
        )
    work, job, machine.job_cores = pickle.loads(request)
    try:
        return _confirmed(work, job)
    except (UserError, OSError) as error:
        return error
    except Exception as error:
        if is_out_of_memory(error):
            return PassingError("memory ran out while it was read")
        return RuntimeError(f"A worker failed on {job!r:.300}:\n{traceback.format_exc()}")


def _confirmed(work: Callable[[Any], Any], job: Any) -> Any:
    """A failing disk looks like a damaged clip. So an error, or a result with a `note`, counts once it comes twice."""
    before = None
    for _ in range(ATTEMPTS):
        try:
            if not getattr(outcome := work(job), "note", None):
                return outcome
        except UnreadableError as error:
            outcome = error
        if repr(outcome) == before:
            return outcome
        before = repr(outcome)
    return PassingError("it reads differently each time")


if __name__ == "__main__":
    serve(*sys.argv[1:])
