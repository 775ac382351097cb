"""Add a model of the user's to a study, or take one out. What can fail is tried now, and not hours into a run."""

from contextlib import chdir
from pathlib import Path
from typing import Any, Literal

import numpy as np
from ruamel.yaml import YAML, YAMLError

from crossfake import starter
from crossfake.core.code import read_code
from crossfake.core.errors import UserError
from crossfake.core.files import read_json
from crossfake.datasets.scores import SHEET
from crossfake.datasets.settings import check_name
from crossfake.detectors import find_detector
from crossfake.detectors.theirs import TheirCode
from crossfake.splits.seen import OFFICIAL, TrainingClip
from crossfake.study import paths
from crossfake.study.aliases import place_files
from crossfake.study.functions import FunctionSettings, their_code
from crossfake.study.models import ScoresSettings, check_trained_on, settings_in
from crossfake.study.own import write_pipelines
from crossfake.study.params import edit_params, in_one_line
from crossfake.study.pipeline import ANY, detector_names, model_entries
from crossfake.study.roots import find_file
from crossfake.study.training_clips import find_enclosing_export, read_export, write_record

# A Detector class starts from these, since no default suits every network.
FIRST_SETTINGS = {"lr": 0.0001, "epochs": 10, "batch_size": 32}
TRIAL_FACES = 4


def add_model(
    study: Path,
    name: str,
    source: dict[str, Any],
    changes: list[str],
    trained_on: str | None,
    training_clips: str | None = None,
) -> None:
    """`source` holds `like`, or `python` and perhaps `weights`, or `scores`. A known model keeps what is not given."""
    with edit_params(study) as params:
        if name == starter.NAME and not source and not changes:
            params["baselines"] = in_one_line([name])
            print("The starter model will be tested on every dataset.\nNext: dvc repro")
            return
        if name in params["train_on"] and name not in params["models"] and not source and not changes:
            params["train_on"][name] = params["train_on"][name] or in_one_line(_suitable(study, params, name))
            print(f"{name} will be trained on: {', '.join(params['train_on'][name])}.\nNext: dvc repro")
            return
        taken = {*detector_names(read_code(study)), *params["pools"], starter.NAME, "baseline", ANY}
        if check_name(name, "model") in taken:
            raise UserError(f"{name} already names a pool or a model of crossfake's. Give the model another name.")
        was, kinds = dict(params["models"].get(name, {})), [key for key in ADDERS if key in source]
        if len(kinds := kinds or [key for key in ADDERS if key in was]) != 1:
            raise UserError("Say what the model is, with one of --like, --python and --scores.")
        if "weights" in source and kinds != ["python"]:
            raise UserError("--weights is only for a model that has --python.")
        settings = _read_changes(changes) | ({"trained_on": trained_on} if trained_on else {})
        # Each check comes before an alias is moved, which is the last thing that an adder does.
        check_trained_on(name, (was | settings).get("trained_on"), [*params["datasets"], *params["pools"]])
        clips = _read_training_clips(params, source, was, settings, training_clips)
        entry = ADDERS[kinds[0]](study, params, name, source, was if kinds[0] in was else {}, settings)
        if clips and "trained_on" in entry:
            entry["training_clips"] = OFFICIAL if clips == OFFICIAL else write_record(study, clips)
        elif "trained_on" in entry and (entry["trained_on"] != was.get("trained_on") or source):
            # Other weights, scores or code may come from another training set.
            entry["training_clips"] = settings.get("training_clips")
        params["models"].fa.set_block_style()
        params["models"][name] = entry
        if "trained_on" in entry:
            params["train_on"].pop(name, None)
        elif name not in params["train_on"]:
            params["train_on"][name] = in_one_line(_suitable(study, params, name))
    write_pipelines(study)
    if "trained_on" not in entry:
        print(f"{name} will be trained on: {', '.join(params['train_on'][name]) or 'the next dataset that you add'}.")
    elif not entry["trained_on"]:
        print("Its training data counts as unknown, so no leak can be found. If you know it, add --trained-on DATASET.")
    elif not entry["training_clips"]:
        print(
            f"All of {entry['trained_on']} counts as its training data, so it is tested on none of it. To test it on "
            "the rest, add --training-clips with the export that it was trained on, or with the word official."
        )
    else:
        seen = (
            "the official training and validation sets"
            if entry["training_clips"] == OFFICIAL
            else "the clips in " + entry["training_clips"]
        )
        print(f"It counts as trained on {seen}, and is never tested on those.")
    print(f"Its settings are under models.{name} in params.yaml.\nNext: dvc repro")


def _read_training_clips(
    params: Any, source: dict[str, Any], was: dict[str, Any], settings: dict[str, Any], argument: str | None
) -> list[TrainingClip] | Literal["official"] | None:
    """Return the clips that `argument` names, or by default those of the export that holds the new weights."""
    trained_on = (was | settings).get("trained_on")
    if not trained_on:
        if argument:
            raise UserError("--training-clips needs --trained-on, with the dataset or pool that the clips are of.")
        return None
    if argument == OFFICIAL:
        return OFFICIAL
    export = Path(argument) if argument else source.get("weights") and find_enclosing_export(source["weights"])
    return read_export(export, list(params["pools"].get(trained_on, [trained_on]))) if export else None


def remove_model(study: Path, name: str) -> None:
    with edit_params(study) as params:
        if name not in (known := dict.fromkeys([*params["train_on"], *params["baselines"], *params["models"]])):
            raise UserError(f"The study has no model {name}. It has: {', '.join(known)}.")
        for names in (params["baselines"], params.get("waiting", [])):
            if name in names:
                names.remove(name)
        if params["models"].pop(name, None):
            params["train_on"].pop(name, None)
        elif name in params["train_on"]:  # one of ours, which keeps its settings
            params["train_on"][name] = []
    write_pipelines(study)
    print(f"Removed {name} from the study. The next `dvc repro` takes it out of the matrix.")


def is_one_class(study: Path, params: Any, name: str) -> bool:
    entry = params["models"].get(name, {"like": name})
    with chdir(study):
        return bool((find_detector(entry["like"]) if "like" in entry else their_code(name, entry).made).one_class)


def _like(
    study: Path, params: Any, name: str, source: dict[str, Any], was: dict[str, Any], changes: dict[str, Any]
) -> dict[str, Any]:
    """Every setting is written out, since `dvc exp run -S` refuses a key that is absent."""
    entries = model_entries(study, params)
    like = name if source.get("like") in (None, was.get("like")) else source["like"]
    if like not in entries:
        raise UserError(f"A model cannot be like {like}. Choose from: {', '.join(entries)}.")
    _refuse_trained_on(name, changes)
    del entries[like]["section"]
    kind = find_detector(detector := entries[like]["like"])
    return {"like": detector} | kind.settings_type.parse(
        settings_in(entries[like]) | changes, f"models.{name}"
    ).model_dump()


def _python(
    study: Path, params: Any, name: str, source: dict[str, Any], was: dict[str, Any], changes: dict[str, Any]
) -> dict[str, Any]:
    if changes.get("weights", "") is None:
        was, changes = was | {"weights": None}, settings_in(changes)
    with chdir(study):
        kept = {
            key: find_file(name, was[key]).absolute()
            for key in ("python", "weights")
            if was.get(key) and key not in source
        }
    text, _, function = (
        source["python"].rpartition(":") if "python" in source else (kept["python"], "", was["function"])
    )
    if not text or not function.isidentifier():
        raise UserError(f"--python cannot be {source['python']}. Give a file and its function, as in my_model.py:load.")
    file, weights = _existing(Path(text)), source.get("weights", kept.get("weights"))
    if "python" in source and "weights" in kept:
        print(f"{name} keeps its weights, {weights}. To drop them, add -S weights=null.")
    code = TheirCode(file, function, weights := weights and _existing(weights))
    kind, start = FunctionSettings, {}
    if code.is_detector:
        _refuse_trained_on(name, changes)
        with code.blamed():
            kind = code.made.settings_type
        start = {key: value for key, value in FIRST_SETTINGS.items() if kind.model_fields[key].is_required()}
    start |= {key: value for key, value in was.items() if key in kind.model_fields}
    settings = kind.parse(start | changes, f"models.{name}")
    if not code.is_detector:
        _try_scoring(code, settings.image_size)
    python, *imports = place_files(study, f"{name}-code", [file, *code.imports()])
    stored = place_files(study, f"{name}-weights", [weights], keep_out_of_git=True)[0] if weights else None
    return {"python": python, "function": function, "weights": stored, "imports": imports} | settings.model_dump()


def _scores(
    study: Path, params: Any, name: str, source: dict[str, Any], was: dict[str, Any], changes: dict[str, Any]
) -> dict[str, Any]:
    settings = ScoresSettings.parse({"scores": ""} | was | changes, f"models.{name}")
    for dataset in {*settings.skip} - {*params["datasets"]}:
        raise UserError(
            f"skip names {dataset}, which is not a dataset. The study has: {', '.join(params['datasets'])}."
        )
    if "scores" not in source:
        return settings.model_dump()
    if not next(SHEET.read_rows(file := _existing(source["scores"])), None):
        raise UserError(f"{file} has no rows under its header.")
    return settings.model_dump() | {"scores": place_files(study, f"{name}-scores", [file])[0]}


ADDERS = {"like": _like, "python": _python, "scores": _scores}


def _read_changes(changes: list[str]) -> dict[str, Any]:
    pairs = [change.partition("=") for change in changes]
    try:
        if all(equals for _, equals, _ in pairs):
            return {key.strip(): YAML(typ="safe").load(value) for key, _, value in pairs}
    except YAMLError:
        pass
    raise UserError(f"Write each setting as -S KEY=VALUE, such as -S lr=3e-5, and not: {' '.join(changes)}")


def _existing(path: Path) -> Path:
    if not path.exists():
        raise UserError(f"There is no file {path}.")
    return path.absolute().parent.resolve() / path.name


def _refuse_trained_on(name: str, changes: dict[str, Any]) -> None:
    if "trained_on" in changes:
        raise UserError(
            f"--trained-on is for a model that was trained elsewhere. This study trains {name}, on the datasets that "
            f"it lists under train_on.{name} in params.yaml."
        )


def _try_scoring(code: TheirCode, size: int) -> None:
    images = np.random.default_rng(0).integers(0, 256, (TRIAL_FACES, size, size, 3), np.uint8)
    first = code.score(images.copy())
    images[1:] //= 4
    if not np.isclose(code.score(images)[0], first[0], rtol=0.01, atol=0.01 * first.std() + 1e-6):
        print("WARNING: a face's score changes with the other faces in its batch, or by chance. Is .eval() missing?")


def _suitable(study: Path, params: Any, name: str) -> list[str]:
    """The datasets and pools that are not test-only, less any that is known to lack the fakes that the model needs."""

    def has_fakes(dataset: str) -> bool:
        if (counts := study / paths.face_counts(dataset)).is_file():
            return bool(read_json(counts)["fake"]["clips"])
        models = [model for model, names in params["train_on"].items() if names]
        supervised = [model for model in models if not is_one_class(study, params, model)]
        listing = [model for model in models if dataset in params["train_on"][model]]
        return not (supervised and listing) or bool({*supervised} & {*listing})  # as `add` left it

    datasets = [dataset for dataset, entry in params["datasets"].items() if not entry.get("test_only")]
    one_class = is_one_class(study, params, name)
    if not (found := [dataset for dataset in [*datasets, *params["pools"]] if one_class or has_fakes(dataset)]):
        params.setdefault("waiting", []).append(name)
    return found
