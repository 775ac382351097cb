"""Work for the tests of the pool. Workers import it by name."""

import multiprocessing
import os
import signal
import time
from pathlib import Path

from crossfake.core.errors import UnreadableError
from crossfake.jobs.watchdog import decoding


def act(job):
    if job == "crash":
        os.kill(os.getpid(), signal.SIGKILL)
    if job == "segfault":
        os.kill(os.getpid(), signal.SIGSEGV)
    if job == "hang":
        with decoding():
            time.sleep(60)
    if job == "slow":  # longer than the limit, but never still
        for _ in range(3):
            with decoding():
                time.sleep(0.5)
    if job == "unreadable":
        raise UnreadableError("it is empty")
    if job == "bug":
        return 1 / 0
    if isinstance(job, Path) and not job.exists():
        job.touch()
        os._exit(1)
    print("a library's noise")
    return job


def hold_a_lock(job, held=[]):  # noqa: B006  # as tqdm does while a network is traced
    held.append(multiprocessing.RLock())
