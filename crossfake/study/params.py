"""Edit a study's params.yaml without losing its comments: presets, and migration from earlier formats."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from io import StringIO
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from ruamel.yaml import YAML, CommentedMap, CommentedSeq, YAMLError

from crossfake.core.errors import UserError
from crossfake.core.files import write_whole
from crossfake.study import paths
from crossfake.study.pipeline import PARAMS_FORMAT, check_format


def read_params(study: Path, oldest: int = PARAMS_FORMAT) -> Any:
    try:
        params = YAML().load(study / paths.PARAMS)
    except YAMLError as error:
        raise UserError(f"params.yaml is not valid YAML: {error}") from None
    for section in ("demo", "datasets", "train_on", "split"):
        if not isinstance(params, dict) or not isinstance(params.get(section), dict):
            raise UserError(f"params.yaml needs a `{section}` section. An empty one is written `{section}: {{}}`.")
    check_format(params, oldest)
    if not isinstance(params.setdefault("linked", {}), dict):
        raise UserError("`linked` in params.yaml must name datasets. An empty one is written `linked: {}`.")
    for section in ("models", "pools", "robustness"):
        if not isinstance(params.get(section, {}), dict):
            raise UserError(f"`{section}` in params.yaml must hold names. An empty one is written `{section}: {{}}`.")
    check_train_on(params["train_on"])
    return params


def params_text(params: Any) -> str:
    yaml, text = YAML(), StringIO()
    yaml.width = 4096
    yaml.dump(params, text)
    return text.getvalue()


def in_one_line(names: list[str]) -> Any:
    (listed := CommentedSeq(names)).fa.set_flow_style()
    return listed


@contextmanager
def edit_params(study: Path) -> Iterator[Any]:
    """The params, written back only if the block ends without an error and nobody else has edited the file."""
    path = study / paths.PARAMS
    with lock_study(study):
        original = path.read_bytes()
        yield (params := read_params(study))
        if path.read_bytes() != original:
            raise UserError("params.yaml was edited while this command ran. That edit is kept. Run the command again.")
        write_whole(path, params_text(params))


@contextmanager
def lock_study(study: Path) -> Iterator[None]:
    """Wait until no other command is changing the study's configuration. One process can take the lock again."""
    lock = FileLock(study.absolute() / ".dvc/tmp/crossfake.lock", is_singleton=True)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        print("Waiting for another crossfake command in this study.", file=sys.stderr)
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


def check_train_on(train_on: dict[str, Any]) -> None:
    for model, names in train_on.items():
        if not isinstance(names, list):
            raise UserError(f"train_on.{model} must be a list of datasets, such as [first, second]. [] turns it off.")


def first_params(presets: Path) -> str:
    return (presets / "start.yaml").read_text() + (presets / "demo.yaml").read_text().partition("\n")[2]


def apply_preset(params: Any, presets: Path, name: str, replacing: str | None = None) -> list[str]:
    """Set a preset's values, and say what changed. With `replacing`, values that differ from that preset stay."""
    old = _read_preset(presets, replacing) if replacing else {}
    changes = []
    for section, values in _read_preset(presets, name).items():
        current = params.setdefault(section, {})
        for key, value in values.items():
            was = current.get(key)
            if was == value:
                continue
            if key in current and was != old.get(section, {}).get(key, was):
                changes.append(f"{section}.{key}: kept your {was}")
            else:
                changes.append(f"{section}.{key}: {was} -> {value}")
                current[key] = value
    params["preset"] = name
    return changes


def migrate_params(params: Any, presets: Path) -> list[str]:
    """Add what the release in `presets` expects and the params lack, and say what that was. No value changes.

    A new model is added turned off. A new key inside a section is not added, since its default is what happened before.
    """
    changes = []
    if params.get("format") != PARAMS_FORMAT:
        params["format"] = PARAMS_FORMAT
        changes.append(f"It now has format {PARAMS_FORMAT}.")
    for section, values in _read_preset(presets, "demo" if params.get("preset") == "demo" else "standard").items():
        if section not in params:
            params[section] = values
            changes.append(f"It gains the section `{section}`.")
    if "baselines" not in params:
        params.insert(list(params).index("train_on") + 1, "baselines", [])
        changes.append("It gains `baselines: []`. Set that to [starter] to see the starter model in the matrix.")
    for section in ("robustness", "pools", "models"):
        if section not in params:
            params.insert(list(params).index("baselines") + 1, section, CommentedMap())
            changes.append(f"It gains `{section}: {{}}`.")
    for model in _read_preset(presets, "start")["train_on"]:
        if model not in params["train_on"]:
            params["train_on"][model] = []
            changes.append(f"The new model {model} is turned off. To train it, list datasets under train_on.{model}.")
    return changes


def _read_preset(presets: Path, name: str) -> Any:
    return YAML().load(presets / f"{name}.yaml")
