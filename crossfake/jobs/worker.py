"""A handle on one worker process, which runs `crossfake.jobs.serve`.

This file imports only the standard library. It is sent whole to a cluster's machines, which then start
their workers from the study's folder, so they need no crossfake of their own.
"""

import os
import pickle
import subprocess
import sys
import threading
from contextlib import suppress
from dataclasses import dataclass

ATTEMPTS = 3  # a worker that dies once may have been killed from outside; three times, and the job is the cause
IDLE_EXIT = 75
ONE_CORE = {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}


@dataclass(frozen=True)
class Launch:
    folder: str  # where the worker runs
    library: str  # the folder that holds the crossfake package
    module: str  # that holds the work
    code: str  # names the code and libraries that the worker must find there
    source: str  # a hash of the same, byte for byte


class Worker:
    def __init__(self, launch: Launch) -> None:
        self.launch, self.stopped, self.lock = launch, False, threading.Lock()
        self.process: subprocess.Popen[bytes] | None = None

    def run(self, request: bytes) -> bytes | int:
        """The worker's answer, or the exit status that it died with on the last attempt."""
        deaths = status = 0
        while deaths < ATTEMPTS:
            with self.lock:
                if self.stopped:
                    break
                process = self.process = self.process or self._start()
            assert process.stdin and process.stdout
            with suppress(BrokenPipeError, EOFError, pickle.UnpicklingError):
                pickle.dump(request, process.stdin)
                process.stdin.flush()
                answer: bytes = pickle.load(process.stdout)
                return answer
            status, self.process = process.wait(), None
            deaths += status != IDLE_EXIT
        return status

    def start(self) -> None:
        self.process = self._start()

    def stop(self) -> None:
        with self.lock:
            self.stopped = True
        if process := self.process:
            process.kill()
            process.wait()

    def _start(self) -> subprocess.Popen[bytes]:
        launch = self.launch
        path = os.pathsep.join(filter(None, [launch.library, os.environ.get("PYTHONPATH")]))
        return subprocess.Popen(
            [sys.executable, "-P", "-m", "crossfake.jobs.serve", launch.module, launch.code, launch.source],
            cwd=launch.folder,
            env=os.environ | ONE_CORE | {"PYTHONPATH": path},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            process_group=0,  # Ctrl-C is for the parent, which then stops its workers
        )


def worker_of_thread(launch: Launch) -> Worker:
    """The worker of a cluster's thread. It hangs on the thread, since each task gets a new copy of this file."""
    thread = vars(threading.current_thread())
    worker: Worker | None = thread.get("crossfake")
    if worker and vars(worker.launch) == vars(launch):
        return worker
    if worker:
        worker.stop()
    worker = thread["crossfake"] = Worker(launch)
    return worker
