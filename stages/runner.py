"""What every stage does: read its params, report a user's error in one line, and check the code that it runs.

DVC records an output against the params and the fingerprint that it finds when the stage ends. Those must be the
ones that made the output. They are not if someone edits them while the stage runs, or if `dvc repro --single-item`
skips the `fingerprint` stage after an edit. So a stage checks them when it starts and when it ends.
"""

import hashlib
import os
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

from crossfake.core.code import AT_START, ROOT, files_used, read_code
from crossfake.core.errors import UserError, errors_in_one_line
from crossfake.core.files import hash_file
from crossfake.core.machine import hasten_exit, library_versions
from crossfake.core.settings import Settings
from crossfake.jobs.resume import SIDE, claim, clear
from crossfake.study import paths
from crossfake.study.cache import remove_damaged
from crossfake.study.inputs import hash_inputs, list_files, needs_hashes
from crossfake.study.lineage import check_lineage
from crossfake.study.models import files_of
from crossfake.study.pipeline import (
    ANY,
    PARAMS_FORMAT,
    PER_MODEL,
    check_format,
    check_sections,
    detector_names,
    family_fingerprint,
    family_modules,
    load_yaml,
    read_locked_stages,
    read_stages,
    stage_paths,
)
from crossfake.study.roots import find_file, find_folder, get_workspace

_keys_read: set[str] = set()
_watched: dict[Path, object] = {}  # the user's files that the stage depends on, with their states at its start
_input_hashes: list[str] = []


def run(main: Callable[..., None]) -> None:
    with errors_in_one_line(" Fix that and run again; finished work is kept."):
        check_format({"format": PARAMS_FORMAT} | _params_at_start())
        check_sections(_params_at_start(), read_stages())
        _check_fingerprint()
        _check_dependencies()
        main(*sys.argv[1:])
        _check_unchanged()
    hasten_exit()


def read_value(key: str) -> Any:
    """The value under a dotted key of params.yaml, as it was when the stage started."""
    _keys_read.add(key)
    return _look_up(_params_at_start(), key)


def read_params[S: Settings](key: str, kind: type[S]) -> S:
    return kind.parse(read_value(key), key)


def watch(files: Iterable[Path]) -> None:
    """The stage fails if one of these changes while it runs."""
    _watched.update({file.resolve(): _state(file) for file in files})


def watch_inputs(model: str) -> list[Path]:
    """Watch a user model's files, check them against the hashes that DVC will record, and return them."""
    entry = read_value(f"models.{model}")
    watch(files := [find_file(model, file).resolve() for file in files_of(entry)])
    for part, text in hash_inputs(model, entry).items() if needs_hashes(entry) else ():
        if not (path := paths.inputs(model, part)).is_file() or path.read_text() != text:
            raise UserError(f"The {part} of {model} changed after {path} was written. Run `dvc repro` again.")
        _input_hashes.append(text)
    return files


@cache
def read_lock() -> dict[str, Any]:
    """The locked stages. Without DVC there are none, since the outputs are then not those that the lock records."""
    return read_locked_stages(Path()) if "DVC_ROOT" in os.environ else {}


def dataset_root(dataset: str) -> Path:
    return find_folder(dataset, str(read_value(f"datasets.{dataset}.root")))


@contextmanager
def side_folder(dataset: str, settings: object, *inputs: Path, keep: bool) -> Iterator[Path]:
    """A folder to resume from, which only the same code, settings, libraries and input get again.

    Once the stage's work is done, its other side folders are removed, and this one too unless `keep`.
    """
    _check_unchanged()  # so the code that was imported is the code that names the folder
    digest = hashlib.sha256(repr([settings, library_versions(), _fingerprint(), _watched, _input_hashes]).encode())
    for path in inputs:
        digest.update(hash_file(path).encode())
    script = Path(sys.argv[0]).stem
    stage = f"{script}_{sys.argv[1]}" if script in PER_MODEL else script
    folder = get_workspace() / SIDE / stage / dataset / digest.hexdigest()[:16]
    with claim(folder):
        yield folder
        _check_unchanged()
    clear(other for other in folder.parent.iterdir() if other != folder or not keep)


@cache
def _params_at_start() -> Any:
    return load_yaml(paths.PARAMS)


def _look_up(params: Any, key: str) -> Any:
    for part in key.split("."):
        params = params.get(part) if isinstance(params, dict) else None
    return params


@cache
def _stage() -> str:
    """The family's name, as in dvc.yaml."""
    if (script := Path(sys.argv[0]).stem) not in PER_MODEL:
        return script
    detector = _look_up(_params_at_start(), f"models.{sys.argv[1]}.like") or sys.argv[1]
    return f"{script}_{detector if detector in detector_names(AT_START) else ANY}"


@cache
def _fingerprint() -> str:
    return family_fingerprint(AT_START, _stage())


@cache
def _files_covered() -> set[str]:
    return files_used(AT_START, family_modules(AT_START, _stage()))


def _check_fingerprint() -> None:
    path = paths.fingerprint(_stage())
    if not path.is_file() or path.read_text().strip() != _fingerprint():
        raise UserError(
            f"{path} is not the fingerprint of the code that {_stage()} would run now. "
            "Run `dvc repro fingerprint --force`, and then this command again."
        )
    if missed := sorted(file for file in _files_loaded() - _files_covered() if (ROOT / file).resolve() not in _watched):
        raise UserError(
            f"{_stage()} loads {missed[0]}, but an edit to that file would not re-run it. "
            "Keep it in crossfake/ or stages/, and load it with an import statement."
        )


def _check_dependencies() -> None:
    reads, writes = stage_paths(Path(sys.argv[0]).stem, sys.argv[1:])
    check_lineage(read_lock(), reads)
    if damaged := remove_damaged(read_lock(), reads, writes):
        raise UserError(
            f"{damaged[0]} was changed in place, which also damaged its copy in DVC's cache. "
            "Both are now removed. Run `dvc repro` to make it again, or `dvc pull` to fetch it."
        )


def _files_loaded() -> set[str]:
    """Those of the imported modules that came from the study's folder, and not from an environment inside it."""
    loaded = set()
    for name, module in list(sys.modules.items()):
        file, top = getattr(module, "__dict__", {}).get("__file__"), name.partition(".")[0]
        if isinstance(file, str) and file.startswith((f"{ROOT}/{top}/", f"{ROOT}/{top}.py")):
            loaded.add(file.removeprefix(f"{ROOT}/"))
    return loaded


def _state(path: Path) -> object:
    states = [file.stat() for file in list_files(path)]
    return [(state.st_ino, state.st_size, state.st_mtime_ns) for state in states]


def _check_unchanged() -> None:
    params, code = load_yaml(paths.PARAMS), read_code()
    changed = [key for key in sorted(_keys_read) if _look_up(params, key) != _look_up(_params_at_start(), key)]
    changed += [str(file) for file, state in _watched.items() if _state(file) != state]
    if family_fingerprint(code, _stage()) != _fingerprint():
        changed += [path for path in sorted(_files_covered()) if code.get(path) != AT_START[path]] or ["Its code"]
    if changed:
        raise UserError(
            f"{', '.join(changed)} changed while {_stage()} ran, so its output is out of date. Run `dvc repro` again."
        )
    _check_fingerprint()
