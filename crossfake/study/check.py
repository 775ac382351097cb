"""The reproduction check: is dvc.lock current, and do the recorded metrics come out of a run from nothing?

It works in a copy of the files that git keeps, so the study's own outputs and cache play no part. DVC's
exit status cannot answer either question, and plain `dvc repro` skips a stage whose outputs are in git,
so we read `dvc status` and force every stage.
"""

import json
import shutil
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from crossfake.core.errors import UserError
from crossfake.core.files import read_json
from crossfake.core.machine import NONDETERMINISTIC
from crossfake.study import paths
from crossfake.study.folder import run_in
from crossfake.study.pipeline import read_locked_stages

# How far a figure may move on another machine, from the drift between instruction sets: see docs/reproducibility.md.
AUC_TOLERANCE, DIFFERENCE_TOLERANCE, OTHER_TOLERANCE = 0.04, 0.035, 0.15
VERSIONS, MACHINES = paths.metrics("versions"), paths.metrics("machines")


def check_reproduction(study: Path) -> None:
    with TemporaryDirectory(prefix="crossfake-check-") as folder:
        copy = Path(folder)
        _copy_study(study, copy)
        # Git does not keep the fingerprints, and DVC needs them to tell whether the lock is current.
        run_in(copy, "python", "-m", "stages.fingerprint")
        stages = _read_current_stages(copy)
        if stale := [*_changed_since_lock(copy), *_broken_links(stages)]:
            raise UserError(_report("dvc.lock is stale. Run `dvc repro` and commit the result.", stale))
        files = _list_metric_files(stages)
        recorded, versions, machines = read_metrics(copy, files), _read_versions(copy), read_json(copy / MACHINES)
        for file in files:
            (copy / file).unlink()
        run_in(copy, "dvc", "repro", "--force", capture=False)
        recomputed, new_machines = read_metrics(copy, files), read_json(copy / MACHINES)
        changes = differences(versions, _read_versions(copy))
    if machines != new_machines or any(NONDETERMINISTIC in machine for machine in machines):
        changes.append(f"machine: recorded {'; '.join(machines)}, recomputed {'; '.join(new_machines)}")
    if changes:
        print(_report("This run may round differently from the recorded one, so metrics get a tolerance.", changes))
    if wrong := differences(recorded, recomputed, is_exact=not changes):
        raise UserError(_report("A run from nothing does not give the recorded metrics.", wrong))
    exact = sum(recorded[key] == value for key, value in recomputed.items())
    outcome = " exactly" if exact == len(recorded) else f": {exact} exactly, and the rest within the tolerance"
    print(f"Reproduced all {len(recorded)} values{outcome}.")


def read_metrics(study: Path, files: list[Path]) -> dict[str, Any]:
    """Every value in `files`, by `file:dotted.key`."""
    return {f"{file.as_posix()}:{key}": value for file in files for key, value in flatten(read_json(study / file))}


def differences(recorded: dict[str, Any], recomputed: dict[str, Any], is_exact: bool = False) -> list[str]:
    """Counts, words and nulls must be equal. So must metrics if `is_exact`, and otherwise they must be close."""
    found = []
    for key in sorted(recorded.keys() | recomputed.keys()):
        old, new = recorded.get(key, "nothing"), recomputed.get(key, "nothing")
        close = isinstance(old, float) and isinstance(new, float) and abs(old - new) <= _tolerance(key)
        if old != new and (is_exact or not close):
            found.append(f"{key}: recorded {old}, recomputed {new}")
    return found


def _list_metric_files(stages: dict[str, Any]) -> list[Path]:
    """The JSON files that the stages write under metrics/. Versions and machines are no results."""
    outputs = {Path(output["path"]) for stage in stages.values() for output in stage.get("outs", [])}
    return sorted(path for path in outputs - {VERSIONS, MACHINES} if path.full_match("metrics/**/*.json"))


def _read_versions(study: Path) -> dict[str, str]:
    return {library: " and ".join(found) for library, found in read_json(study / VERSIONS).items()}


def _tolerance(key: str) -> float:
    figure = key.rpartition(".")[2]
    if figure.endswith("_difference"):
        return DIFFERENCE_TOLERANCE
    is_auc = key.startswith("metrics/auc.json") or (figure.endswith("_auc") and not figure.startswith("latent_"))
    return AUC_TOLERANCE if is_auc else OTHER_TOLERANCE


def _copy_study(study: Path, copy: Path) -> None:
    names = run_in(study, "git", "ls-files", "-z", "--cached", "--others", "--exclude-standard").split("\0")
    for name in [*names, ".dvc/config.local"]:
        if (study / name).is_file():
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(study / name, copy / name)
    run_in(copy, "git", "init")


def _changed_since_lock(copy: Path) -> Iterator[str]:
    for stage, changes in json.loads(run_in(copy, "dvc", "status", "--json")).items():
        for change in changes:
            if isinstance(change, str):
                if change != "always changed":  # as `mirror_links` is
                    yield f"{stage}: {change}"
                continue
            for path, state in flatten(next(iter(change.values()))):
                # The copy has no generated file, so their absence says nothing.
                if state not in ("deleted", "not in cache") or not path.startswith(("data/", "models", "plots/")):
                    yield f"{stage}: {path} is {state}"


def _read_current_stages(copy: Path) -> dict[str, Any]:
    """The locked stages, without those that were removed."""
    locked = read_locked_stages(copy)
    names = [name.rpartition(":")[2] for name in run_in(copy, "dvc", "stage", "list", "--all", "--name-only").split()]
    return {name: locked[name] for name in names if name in locked}


def _broken_links(stages: dict[str, Any]) -> Iterator[str]:
    """Stages that were not run again after one that they depend on."""
    made = {out["path"]: out["md5"] for stage in stages.values() for out in stage.get("outs", [])}
    for name, stage in stages.items():
        for dep in stage.get("deps", []):
            if dep["path"] in made and made[dep["path"]] != dep["md5"]:
                yield f"{name}: it ran on an older {dep['path']}"


def flatten(values: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    for key, value in values.items():
        if isinstance(value, dict):
            yield from ((f"{key}.{below}", leaf) for below, leaf in flatten(value))
        else:
            yield key, value


def _report(headline: str, lines: list[str], most: int = 20) -> str:
    more = [f"and {len(lines) - most} more"] if len(lines) > most else []
    return "\n  ".join([headline, *lines[:most], *more])
