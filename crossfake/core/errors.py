"""The errors that users see as one line, without a traceback."""

import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager

NO_MEMORY = r"(?i)out of memory|(can't|cannot|failed to|could not) allocate|insufficient memory|bad_alloc"


class UserError(Exception):
    """Something the user can fix. The message names the cause and the fix."""


class UnreadableError(UserError):
    """A clip that holds no picture we can use. The message goes after the clip's name."""


class PassingError(UnreadableError):
    """The machine failed on a clip, as with a read error or a lack of memory. That is never the clip's result."""


def is_out_of_memory(error: BaseException) -> bool:
    """PyTorch and OpenCV say so only in their messages."""
    return isinstance(error, MemoryError) or bool(re.search(NO_MEMORY, str(error)[:500]))


@contextmanager
def errors_in_one_line(after_os_error: str = "") -> Iterator[None]:
    try:
        yield
    except UserError as error:
        sys.exit(f"ERROR: {error}")
    except OSError as error:
        sys.exit(f"ERROR: {error}.{after_os_error}")
    except RecursionError:
        sys.exit(f"ERROR: An input is nested deeper than Python's recursion limit of {sys.getrecursionlimit()} levels.")
    except KeyboardInterrupt:
        sys.exit(130)
    except Exception as error:
        if not is_out_of_memory(error):
            raise
        sys.exit(
            "ERROR: Memory ran out. Lower batch_size, image_size or CROSSFAKE_WORKERS, or free some, and run again."
        )
