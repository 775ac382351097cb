"""The pipeline's stages: what dvc.yaml says of them, the params that they expect, and the code that they run.

A family of stages is a script in stages/, or such a script with one detector. Each family has one fingerprint.
"""

import json
import re
from functools import cache
from itertools import zip_longest
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from crossfake.core.code import Code, files_used, fingerprint
from crossfake.core.errors import UserError
from crossfake.core.settings import suggest
from crossfake.study import paths

PARAMS_FORMAT = 2

# These scripts take a model's name, and their families are named as in train_resnet.
PER_MODEL = ("train", "score", "sweep")
ANY = "any"  # stands for the detector of a family that may load any, as the user's own code may


def load_yaml(path: Path) -> Any:
    return YAML(typ="safe").load(path)  # DVC's own parser, so both read `1e-5` and `no` alike


@cache
def read_stages(study: Path = Path()) -> dict[str, Any]:
    """What each entry of dvc.yaml does, by its name: with its `vars` filled in, and without `do` and `desc`."""
    files = [study / "dvc.yaml", *own_pipelines(study)]
    return {name: _filled_in(entry) for file in files for name, entry in load_yaml(file)["stages"].items()}


def model_entries(study: Path, params: Any) -> dict[str, dict[str, Any]]:
    """Each model that is one of our detectors, with its settings, its `like`, and the `section` that holds them."""
    stages, entries = read_stages(study), {}
    for model in params["train_on"]:
        if "like" in (own := params["models"].get(model, {})):
            entries[model] = {**own, "section": f"models.{model}"}
        elif not own and (stage := stages.get(f"train_{model}")):
            entries[model] = {"like": model, **params[stage["params"][0]], "section": stage["params"][0]}
    return entries


def own_pipelines(study: Path) -> list[Path]:
    return sorted(study.glob(f"{paths.OWN}/*/dvc.yaml"))


def locks(study: Path) -> list[Path]:
    files = (file.with_suffix(".lock") for file in [study / "dvc.yaml", *own_pipelines(study)])
    return [file for file in files if file.is_file()]


def read_locked_stages(study: Path) -> dict[str, Any]:
    """The entries of all lock files by stage name. A lock also keeps the stages that were removed."""
    return {name: stage for lock in locks(study) for name, stage in load_yaml(lock)["stages"].items()}


def stage_paths(script: str, arguments: list[str]) -> tuple[list[str], list[str]]:
    """What the stage with this command reads and writes. Some of `arguments` stand where dvc.yaml has ${item}."""
    command, stage, values = ["python", "-m", f"stages.{script}", *arguments], {}, {}
    for entry in read_stages().values():
        pairs = list(zip_longest(str(entry.get("cmd")).split(), command, fillvalue=""))
        if all(word == given or word.startswith("${") for word, given in pairs):
            stage, values = entry, dict(pairs)

    def fill(paths: list[Any]) -> list[str]:
        return [
            re.sub(r"\$\{.+?\}", lambda name: values.get(name[0], name[0]), path)
            for path in paths
            if isinstance(path, str)
        ]

    return fill(stage.get("deps", [])), fill(stage.get("outs", []))


def check_format(params: dict[str, Any], oldest: int = PARAMS_FORMAT) -> None:
    if (found := params.get("format", 1)) not in range(oldest, PARAMS_FORMAT + 1):
        fix = "Run" if found in range(PARAMS_FORMAT) else "Install a newer release, and run"
        raise UserError(
            f"params.yaml has format {found!r}, but this code reads format {PARAMS_FORMAT}. {fix}: crossfake upgrade"
        )


def check_sections(params: dict[str, Any], stages: dict[str, Any]) -> None:
    """DVC passes over a misspelt section, and the stage would run with the old values."""
    given = [key for stage in stages.values() for key in stage.get("params", [])]
    keys = [key for entry in given for key in ([entry] if isinstance(entry, str) else entry.get("params.yaml") or [])]
    used = {key.split(".")[0] for key in keys}
    known = sorted(
        {"format", "preset", "waiting", *used, *re.findall(r"\$\{(\w+)", json.dumps(stages))} - {"item", "key"}
    )
    for section in params:
        if section not in known:
            raise UserError(f"No stage reads `{section}` in params.yaml. {suggest(str(section), known)}")


def _filled_in(entry: dict[str, Any]) -> Any:
    stage = {key: value for key, value in (entry | entry.get("do", {})).items() if key not in ("do", "desc")}
    names = {key: value for given in stage.pop("vars", []) if isinstance(given, dict) for key, value in given.items()}
    return json.loads(
        re.sub(r"\$\{(\w+)\}", lambda match: str(names.get(match[1], match[0])), json.dumps(stage, default=str))
    )


def families(code: Code) -> list[str]:
    files = (found for path in sorted(code) if (found := re.fullmatch(r"stages/(\w+)\.py", path)))
    own = [file[1] for file in files if b"__main__" in code[file[0]] and file[1] not in ("fingerprint", *PER_MODEL)]
    return own + [f"{script}_{model}" for model in (*detector_names(code), ANY) for script in PER_MODEL]


def family_of(stage: dict[str, Any]) -> str | None:
    return next((Path(dep).name for dep in stage.get("deps", []) if Path(dep).parent == paths.fingerprint("")), None)


def detector_names(code: Code) -> list[str]:
    """The files in detectors/ that give a class their own name. Importing them to ask would take seconds."""
    files = (found for path in sorted(code) if (found := re.fullmatch(r"crossfake/detectors/(\w+)\.py", path)))
    return [
        file[1] for file in files if re.search(rf"""(?m)^\s+name(:.*)? *= *["']{file[1]}["']""".encode(), code[file[0]])
    ]


def family_modules(code: Code, family: str) -> list[str]:
    """Its script, and the detectors that this can import by name: the family's own, or else any."""
    script, _, model = family.partition("_")
    if script in PER_MODEL and model in detector_names(code):
        return [f"stages.{script}", f"crossfake.detectors.{model}"]
    module = f"stages.{script if script in PER_MODEL and model == ANY else family}"
    loads_any = "crossfake/detectors/__init__.py" in files_used(code, [module])
    return [module, *(f"crossfake.detectors.{name}" for name in detector_names(code) if loads_any)]


def family_fingerprint(code: Code, family: str) -> str:
    return fingerprint(code, family_modules(code, family))
