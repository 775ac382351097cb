"""Start the `crossfake` command. A command on a study runs that study's copy of the code, as the stages do.

Every other command runs the installed release, so judging a downloaded directory never runs code that came with it.
"""

import os
import sys
from pathlib import Path

from crossfake.core.errors import errors_in_one_line
from crossfake.study.folder import find_study

STUDY_COMMANDS = (
    *("add", "remove", "pool", "add-model", "remove-model", "preset", "robustness"),
    *("export", "compare", "matrix", "methods", "check", "no-videos", "clean"),
)
# Not `-m` with PYTHONPATH, which would reach every program that the command starts.
START = "import sys; sys.path.insert(0, sys.argv.pop(1)); from crossfake.cli.__main__ import main; main()"


def main() -> None:
    study = find_study() if sys.argv[1:] and sys.argv[1] in STUDY_COMMANDS else None
    if study and (own := study / "crossfake/cli/__main__.py").is_file() and not own.samefile(Path(__file__)):
        os.execv(sys.executable, [sys.executable, "-P", "-c", START, str(study), *sys.argv[1:]])
    if not study:  # multiprocessing starts `python -c`, which would import modules from the working directory
        os.environ["PYTHONSAFEPATH"] = "1"

    from crossfake.cli.commands import app

    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]  # a file name can be any bytes
    with errors_in_one_line():
        app(prog_name="crossfake")


if __name__ == "__main__":
    main()
