"""Progress and time left, on standard error so that standard output stays data."""

import sys
import time
from collections.abc import Iterable, Iterator
from datetime import timedelta

LINE_SECONDS = 10
HOURS = 5400  # the seconds from which a wait is counted in hours, and worth a warning


def progress[T](items: Iterable[T], total: int, title: str) -> Iterator[T]:
    """A bar in a terminal, and plain lines in a log."""
    return _bar(items, total, title) if sys.stderr.isatty() else _lines(items, total, title)


def time_left(seconds: float, done: int, total: int) -> str:
    return f"{timedelta(seconds=round(seconds / done * (total - done)))} left"


def in_words(seconds: float) -> str:
    if seconds < 90:
        return "under a minute" if seconds < 60 else "about a minute"
    return f"about {seconds / 60:.0f} minutes" if seconds < HOURS else f"about {seconds / 3600:.0f} hours"


def _bar[T](items: Iterable[T], total: int, title: str) -> Iterator[T]:
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import MofNCompleteColumn, Progress

    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=sys.stdout.isatty()) as bar:
        yield from bar.track(items, total=total, description=escape(title))


def _lines[T](items: Iterable[T], total: int, title: str) -> Iterator[T]:
    start = shown = time.monotonic()
    for done, item in enumerate(items, start=1):
        yield item
        if (now := time.monotonic()) - shown >= LINE_SECONDS and done < total:
            print(f"{title}: {done}/{total}, {time_left(now - start, done, total)}", file=sys.stderr, flush=True)
            shown = now
