"""The functions that all work on clips and on faces goes through.

Results come in the order of the input, and each job runs in a process of its own. So the
number and place of the workers change no output, and a crash costs one job.

The pool is our own because no library's keeps both promises: that a clip which hangs or crashes its worker costs only
itself, and that no worker outlives a killed parent.

- In `concurrent.futures` and in loky (joblib's pool), one dead worker fails every job that is waiting.
- Pebble fails only that job, but its workers share a lock, so one that is killed while it answers breaks the pool.
  They also import the caller's script again, which fails for a script that calls `predict` outside `__main__`.
- All three leave a busy worker running after `kill -9` of its parent.
"""

import atexit
import os
import pickle
import signal
import sys
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from importlib.util import find_spec
from itertools import islice
from multiprocessing.pool import ThreadPool
from pathlib import Path
from queue import LifoQueue
from typing import Any

from crossfake.core import machine
from crossfake.core.code import ROOT
from crossfake.core.errors import PassingError, UnreadableError, UserError
from crossfake.core.progress import progress
from crossfake.jobs import worker
from crossfake.jobs.serve import describe_code, hash_source
from crossfake.jobs.watchdog import patience
from crossfake.jobs.worker import Launch, Worker

CLUSTER = "DASK_SCHEDULER_ADDRESS"
MOST_CORES = 32  # for one job
MOST_CRASHES = 100  # in a row; then the machine is at fault, not the clips

Submit = Callable[[bytes], Callable[[], bytes | int]]  # takes a request, and returns the call that awaits its answer


@dataclass
class Failed:
    """Stands for the result of a clip that cannot be read."""

    problem: str
    passing: bool = False  # if the machine may be the cause, so that this is no result


_early: dict[Launch, Worker] = {}


def start_early(module: str) -> None:
    """Start one worker for the work in `module`, so that it loads its libraries while the caller loads its own."""
    if not os.environ.get(CLUSTER):
        patience()
        (one := _early.setdefault(launch := _launch(module), Worker(launch))).start()
        atexit.register(one.stop)


def _launch(module: str) -> Launch:
    return Launch(str(Path.cwd()), str(ROOT), module, describe_code(module), hash_source())


def map_clips[Job, Result](
    work: Callable[[Job], Result], jobs: Sequence[Job], title: str, ahead: int = 2048, local: bool = False
) -> Iterator[Result | Failed]:
    """Work starts on at most `ahead` jobs past the one that the caller waits for. `local` work avoids a cluster."""
    if not jobs:
        return
    patience()  # a wrong setting is reported here, not by every worker
    launch = _launch((work.func if isinstance(work, partial) else work).__module__)
    address = None if local else os.environ.get(CLUSTER)
    cores = 1 if address else max(1, min(machine.workers() // len(jobs), MOST_CORES))
    with _cluster(address, launch) if address else _this_machine(launch) as submit:
        submitted = (submit(pickle.dumps((work, job, cores))) for job in jobs)
        pending, crashes = deque(islice(submitted, ahead)), 0
        for _ in progress(range(len(jobs)), len(jobs), title):
            answer = pending.popleft()()
            pending.extend(islice(submitted, 1))
            crashes = crashes + 1 if isinstance(answer, int) else 0
            if crashes == MOST_CRASHES:
                raise UserError(
                    f"Workers died on {crashes} clips in a row. If memory is short, lower CROSSFAKE_WORKERS; "
                    "otherwise look for their message above."
                )
            yield _result(answer)


def map_faces[Job, Result](
    work: Callable[[Job], Result], jobs: Sequence[Job], title: str, local: bool = False
) -> Iterator[Result]:
    """For a network's work on stored faces. It goes to a cluster as clips do, and a job is made only when it is due.

    On this machine it runs in a thread for each core, since those share one copy of the weights and start at once.
    """
    if os.environ.get(CLUSTER) and not local:
        for result in map_clips(work, jobs, title, ahead=512):
            if isinstance(result, Failed):
                raise UserError(f"{title} failed on the cluster: {result.problem}. Run again to go on.")
            yield result
        return
    threads = ThreadPoolExecutor(machine.workers())
    try:
        yield from progress(threads.map(lambda at: work(jobs[at]), range(len(jobs))), len(jobs), title)
    finally:
        threads.shutdown(cancel_futures=True)


def refuse_passing(failures: dict[str, Failed]) -> None:
    """A stage calls this once its other clips are done and kept, so a second run has only these left."""
    if passing := [f"\n  {name}: {failed.problem}" for name, failed in failures.items() if failed.passing]:
        raise UserError(
            f"{len(passing)} clips failed for a reason that may pass, so they have no result yet:"
            f"{''.join(passing[:20])}\n"
            "Run again; the other clips are kept. If it happens again, lower CROSSFAKE_WORKERS, raise "
            "CROSSFAKE_PATIENCE, or list these clips under datasets.NAME.exclude in params.yaml."
        )


def _result(answer: bytes | int) -> Any:
    if answer == -signal.SIGALRM:
        return Failed(f"the decoder hung on it for {patience()} seconds", passing=True)
    if isinstance(answer, int):
        if -answer in (signal.SIGSEGV, signal.SIGFPE, signal.SIGILL):  # the decoder's own doing, three times over
            return Failed(f"it crashed the decoder (exit status {answer})")
        return Failed(f"its worker was ended, perhaps because memory ran out (exit status {answer})", passing=True)
    result = pickle.loads(answer)
    if isinstance(result, UnreadableError):
        return Failed(str(result), passing=isinstance(result, PassingError))
    if isinstance(result, Exception):
        raise result
    return result


@contextmanager
def _this_machine(launch: Launch) -> Iterator[Submit]:
    workers = [*(Worker(launch) for _ in range(machine.workers() - 1)), _early.pop(launch, Worker(launch))]
    free: LifoQueue[Worker] = LifoQueue()
    for one in workers:
        free.put(one)

    def run(request: bytes) -> bytes | int:
        one = free.get()
        try:
            return one.run(request)
        finally:
            free.put(one)

    threads = ThreadPool(len(workers))  # unlike an executor's, its threads do not hold up the exit after an error
    try:
        yield lambda request: threads.apply_async(run, (request,)).get
    finally:
        if not sys.is_finalizing():  # by then the threads are frozen, and the workers end by themselves
            threads.terminate()
            for one in workers:
                one.stop()


@contextmanager
def _cluster(address: str, launch: Launch) -> Iterator[Submit]:
    """Send jobs to a Dask cluster, whose threads each pass them on to a worker process of their own."""
    if not find_spec("distributed"):
        raise UserError("DASK_SCHEDULER_ADDRESS is set, but Dask is missing. Run: pip install distributed")
    import cloudpickle
    from distributed import Client, KilledWorker

    cloudpickle.register_pickle_by_value(worker)

    def run(request: bytes) -> bytes | int | None:
        if not (Path(launch.folder).is_dir() and Path(launch.library, "crossfake").is_dir()):
            return None
        return worker.worker_of_thread(launch).run(request)

    def wait(future: Any) -> bytes | int:
        try:
            answer: bytes | int | None = future.result()
        except (KilledWorker, CancelledError, OSError) as error:
            raise UserError(f"The cluster at {address} failed ({error}). Run again to go on.") from None
        if answer is None:
            raise UserError(f"A Dask worker cannot see the study's code in {launch.folder}. Share that folder with it.")
        return answer

    def submit(request: bytes) -> Callable[[], bytes | int]:
        future = client.submit(run, request, pure=False)
        return lambda: wait(future)

    try:
        client = Client(address, set_as_default=False)
    except (OSError, ValueError) as error:
        raise UserError(f"No Dask scheduler answers at {address} ({error}). Check DASK_SCHEDULER_ADDRESS.") from None
    with client:
        threads = sum(client.nthreads().values())
        print(
            f"Running on {threads} threads of {address}." if threads else "Waiting for Dask workers.", file=sys.stderr
        )
        yield submit
