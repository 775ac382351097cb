"""The files that a release puts into a study, and the record by which an upgrade tells them from the user's."""

import hashlib
import re
import tomllib
from pathlib import Path
from typing import Any

from crossfake import __version__
from crossfake.core.code import ROOT, Code, read_code
from crossfake.core.errors import UserError
from crossfake.core.files import read_json

RECORD, FORMAT = Path(".crossfake.json"), 1
EARLIER = Path(__file__).with_name("earlier")  # the records of releases that wrote none into their studies


def source_folder() -> Path:
    """Where the installed release keeps a study's files besides the library: in its checkout, or in its wheel."""
    return ROOT if (ROOT / "dvc.yaml").is_file() else ROOT / "crossfake_study"


def _listed(source: Path) -> list[str]:
    project = tomllib.loads((source / "pyproject.toml").read_text())
    return list(project["tool"]["hatch"]["build"]["targets"]["wheel"]["force-include"])


def release_files() -> Code:
    source = source_folder()
    return read_code(ROOT, ["crossfake"]) | read_code(source, _listed(source))


def describe_release(files: Code) -> dict[str, Any]:
    return {"format": FORMAT, "release": __version__, "files": {name: blob_id(files[name]) for name in sorted(files)}}


def released_ids(study: Path, installed: Code) -> dict[str, str]:
    """The id that each file had when the study's release wrote it."""
    for path in (study / RECORD, EARLIER / f"{version_of(study)}.json"):
        if path.is_file():
            try:
                return dict(read_json(path)["files"])
            except ValueError, KeyError, TypeError:
                raise UserError(f"{path} is damaged. Restore it from git's history.") from None
    if version_of(study) == __version__:
        return describe_release(installed)["files"]
    raise UserError(
        f"This study has no {RECORD}, which tells crossfake's files from yours. Restore it from git's history. "
        "If this is a clone of crossfake itself, run `git pull`, and then `crossfake upgrade` for the params."
    )


def version_of(study: Path) -> str | None:
    """None if the study holds no crossfake. The first release named its version only in pyproject.toml."""
    for path in (study / "crossfake/__init__.py", study / "pyproject.toml") if (study / "crossfake").is_dir() else ():
        if path.is_file() and (found := re.search(r"""(?m)^_*version_* = ["'](\d+(\.\d+)*)""", path.read_text())):
            return found[1]
    return None


def blob_id(content: bytes) -> str:
    """The name that git gives these bytes, by which they can be read from a study's history."""
    return hashlib.sha1(b"blob %d\0%b" % (len(content), content), usedforsecurity=False).hexdigest()
