"""Run commands as users do, each in a process of its own, and measure their time and memory."""

import os
import subprocess
import sys
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import psutil

ROOT = Path(__file__).parents[1]


@dataclass
class Run:
    seconds: float = 0
    peak_bytes: int = 0  # resident memory of the process and its workers, shared pages counted in each
    epoch_ends: list[float] = field(default_factory=list)

    @property
    def seconds_per_epoch(self) -> float:
        """Without the first epoch, which holds the start-up that a real run pays only once."""
        return (self.epoch_ends[-1] - self.epoch_ends[0]) / (len(self.epoch_ends) - 1)


def measure(folder: Path, *commands: str, **env: str) -> Run:
    """Run each `python -m` command in turn, in `folder`."""
    run, start = Run(), time.perf_counter()
    path = os.pathsep.join([str(ROOT), *filter(None, [os.environ.get("PYTHONPATH")])])
    for command in commands:
        process = subprocess.Popen(
            [sys.executable, "-m", *command.split()],
            cwd=folder,
            env=os.environ | {"PYTHONPATH": path, "PYTHONUNBUFFERED": "1"} | env,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        threading.Thread(target=_watch_memory, args=(psutil.Process(process.pid), run), daemon=True).start()
        output = []
        for line in process.stdout or ():
            output.append(line)
            if line.startswith("Epoch "):
                run.epoch_ends.append(time.perf_counter())
        if process.wait():
            sys.exit(f"{command} failed:\n{''.join(output)}")
    run.seconds = time.perf_counter() - start
    return run


def report(work: str, peer: str, count: int, ours: Run, theirs: Run, per_epoch: bool = False) -> None:
    rates = [count / (run.seconds_per_epoch if per_epoch else run.seconds) for run in (ours, theirs)]
    print(
        f"| {work} | {peer} | {rates[0]:.1f} | {rates[1]:.1f} | {rates[0] / rates[1]:.2f}x "
        f"| {ours.seconds:.0f}, {theirs.seconds:.0f} | {ours.peak_bytes / 1e9:.1f}, {theirs.peak_bytes / 1e9:.1f} |",
        flush=True,
    )


def print_headings() -> None:
    print("| Work | Peer | Ours, images/s | Peer, images/s | Ratio | Seconds (ours, peer) | Peak GB (ours, peer) |")
    print("|---" * 7 + "|", flush=True)


def _watch_memory(process: psutil.Process, run: Run) -> None:
    while process.is_running():
        with suppress(psutil.NoSuchProcess):
            total = sum(member.memory_info().rss for member in [process, *process.children(recursive=True)])
            run.peak_bytes = max(run.peak_bytes, total)
        time.sleep(0.25)
