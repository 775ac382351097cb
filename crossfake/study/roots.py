"""Find a dataset's folder, or a file in DVC's cache, on this machine."""

import os
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Any

from crossfake.core.errors import UserError

ABSENT = ".absent"  # names the empty folder that stands in for a dataset which is not on this machine


def get_workspace() -> Path:
    """The study itself, also under `dvc exp run --temp`, whose copy lacks what git ignores."""
    return Path(os.environ.get("DVC_ROOT", ".")).absolute()


def split_root(root: str) -> tuple[str | None, str]:
    """The alias that a dataset's root names, if any, and the rest of its path."""
    alias, _, below = root.removeprefix("remote://").partition("/")
    return (alias, below) if root.startswith("remote://") else (None, root)


def resolve(root: str) -> str:
    alias, below = split_root(root)
    return str(Path(remote["url"], below)) if alias and (remote := _dvc_config()["remote"].get(alias.lower())) else root


def find_folder(dataset: str, root: str) -> Path:
    if not Path(root := resolve(root)).is_dir() or Path(root).name == ABSENT:
        raise UserError(f"Dataset {dataset} is not at {root}. Point the study at it: crossfake add {dataset} PATH")
    return Path(root)


def find_file(model: str, place: str) -> Path:
    """An experiment's copy of the study lacks the files that git does not track, so those are taken from the study."""
    path = Path(resolve(place))
    if not path.exists() and (get_workspace() / path).exists():
        return get_workspace() / path
    if not path.exists():
        raise UserError(f"{model} needs {path}, which is not there. Point the study at it with `crossfake add-model`.")
    return path


def refuse_hidden(root: Path, files: Iterable[Path], study: Path) -> None:
    """DVC does not hash what .dvcignore hides inside the study, so it would never see such a file change."""
    if not (root.absolute().is_relative_to(study.absolute()) and (study / ".dvc").is_dir()):
        return
    from dvc.fs import localfs
    from dvc.ignore import DvcIgnoreFilter

    rules = DvcIgnoreFilter(localfs, str(study.absolute()))
    seen = set() if rules.is_ignored_dir(str(root.absolute())) else set(rules.find(localfs, str(root.absolute())))
    if hidden := next((file for file in files if str(file.absolute()) not in seen), None):
        raise UserError(
            f".dvcignore hides {hidden} from DVC, which would never see it change. "
            "Remove the pattern that matches it, or move the dataset out of the study."
        )


def in_dvc_cache(md5: str) -> Path | None:
    return path if "DVC_ROOT" in os.environ and (path := cache_path(md5)).is_file() else None


def cache_path(md5: str) -> Path:
    return Path(_dvc_config()["cache"].get("dir", ".dvc/cache"), "files", "md5", md5[:2], md5[2:])


@cache
def _dvc_config() -> Any:
    from dvc.config import Config  # slow, and the benchmarks run without it

    return Config.from_cwd()
