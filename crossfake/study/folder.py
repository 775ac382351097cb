"""Find the study around the current folder, and run git or DVC in it."""

import os
import subprocess
import sys
from pathlib import Path

from crossfake.core.errors import UserError


def find_study() -> Path | None:
    folders = (Path.cwd(), *Path.cwd().parents)
    return next((at for at in folders if (at / "dvc.yaml").is_file() and (at / "params.yaml").is_file()), None)


def require_study() -> Path:
    if not (study := find_study()):
        raise UserError("This is not a study. Go to the folder that holds dvc.yaml and params.yaml.")
    return study


def run_in(folder: Path, *command: str, capture: bool = True) -> str:
    """With this Python first on the path, since DVC starts each stage as `python`."""
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    done = subprocess.run(command, cwd=folder, env=os.environ | {"PATH": path}, capture_output=capture, text=True)
    if done.returncode:
        raise UserError(f"`{' '.join(command)}` failed. {done.stderr or 'Its own message is above.'}".strip())
    return done.stdout
