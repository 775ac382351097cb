"""Add a dataset or a pool of datasets to a study's params, or take one out."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from crossfake.core.errors import UserError
from crossfake.datasets import faceforensics
from crossfake.datasets.clips import FAKE, Listing
from crossfake.datasets.layouts import LAYOUTS, recognise, select_clips
from crossfake.datasets.links import needs_mirror, walk, write_mirror
from crossfake.datasets.lists import check_copy, copy_lists, require_lists
from crossfake.datasets.settings import DatasetSettings, check_name
from crossfake.datasets.tree import Tree
from crossfake.study import paths
from crossfake.study.adding import is_one_class
from crossfake.study.aliases import check_place, keep_from_git, set_alias
from crossfake.study.estimate import estimate
from crossfake.study.models import check_members, matrix_rows
from crossfake.study.overview import describe_dataset
from crossfake.study.own import write_pipelines
from crossfake.study.params import apply_preset, edit_params, in_one_line
from crossfake.study.roots import refuse_hidden


def add_dataset(study: Path, name: str, path: Path, options: dict[str, Any], lists: Path | None) -> None:
    """`options` are keys of the dataset's entry. For a name that the study has, they replace only those keys."""
    root = path.resolve()
    check_name(name)
    if path.is_file() and path.suffix.lower() in (".csv", ".tsv", ".txt"):
        root, options = path.parent.resolve(), {"layout": "manifest", **options, "manifest": path.name}
    check_place(study, root)
    with edit_params(study) as params, _as_stages_see(study, root) as seen:
        if name in params["pools"]:
            raise UserError(f"{name} names a pool. Give the dataset another name.")
        was = {} if name in params["demo"] else params["datasets"].get(name, {})
        entry = {**was, "root": f"remote://{name}" if seen == root else f"data/mirror/{name}", **options}
        if "split" in options:
            entry["split"] = {**was.get("split", {}), **options["split"]}
        tree = Tree(seen, unwrap="manifest" not in entry)
        tree.root = tree.top  # the alias will point there
        dataset = _settle_layout(name, tree, entry, kept="layout" in was and "layout" not in options)
        supplied = require_lists(lists, dataset.layout) if lists else None
        if dataset.lists and not supplied:
            supplied = check_copy(study / dataset.lists, dataset.layout)
        listing = select_clips(tree, dataset, supplied)
        _check_on_disk(tree, listing)
        if listing.is_presplit and not was and "split" not in entry:
            if dataset.test_only or _can_train_without_test_identities(listing):
                entry["split"] = {"by": "official_test"}
            else:
                print("Its own test set is not used, since no training set would be left without its identities.")
        by = entry.get("split", {}).get("by", params["split"].get("by", "person"))

        set_alias(study, name, top := root / tree.top.relative_to(seen))
        keep_from_git(study, top)
        if supplied:
            entry["lists"] = copy_lists(supplied, dataset.layout, study / paths.LISTS).relative_to(study).as_posix()
        print(*describe_dataset(name, tree, listing, dataset, by), sep="\n")
        has_fakes = any(clip.label == FAKE for clip in listing.clips)
        with _keeping_models_on(params) as models:
            _enter(study, params, name, entry)
            if not dataset.test_only and (not was or was.get("test_only")):
                for model in models:
                    if name not in params["train_on"][model] and (has_fakes or is_one_class(study, params, model)):
                        params["train_on"][model].append(name)
        if seen != root:
            params["linked"][name] = f"remote://{name}"
            print("It holds links that DVC cannot see behind, so every `dvc repro` first lists its files again.")
        for line in estimate(study, params, name, tree.root, listing.clips, dataset):
            print(line)
    _finish(study, params, name)


def add_pool(study: Path, name: str, members: list[str]) -> None:
    with edit_params(study) as params, _keeping_models_on(params) as models:
        if check_name(name, "pool") in params["datasets"] or name in params["models"]:
            raise UserError(f"{name} already names a dataset or a model. Give the pool another name.")
        check_members(name, members, params["datasets"])
        if name not in params["pools"]:
            for model in models:
                params["train_on"][model].append(name)
        params["pools"].fa.set_block_style()
        params["pools"][name] = in_one_line(members)
    print(f"{name} pools the training and validation sets of {', '.join(members)}.")
    _finish(study, params, name)


def _finish(study: Path, params: Any, name: str) -> None:
    write_pipelines(study)
    if models := [model for model, names in params["train_on"].items() if name in names]:
        print(f"These models will be trained on it: {', '.join(models)}.")
    has_rows = matrix_rows(params["train_on"], params["baselines"], params["models"])
    print("Next: dvc repro" if has_rows else "Next: add a dataset to train on, or a model with `crossfake add-model`.")


def remove_dataset(study: Path, name: str) -> None:
    with edit_params(study) as params, _keeping_models_on(params):
        if name not in (known := [*params["datasets"], *params["pools"]]):
            raise UserError(f"The study has no dataset {name}. It has: {', '.join(known)}.")
        _forget(params, name)
    write_pipelines(study)
    print(f"Removed {name} from params.yaml. The next `dvc repro` clears its metrics.")


@contextmanager
def _as_stages_see(study: Path, root: Path) -> Iterator[Path]:
    """The dataset's folder, or a mirror of it if it holds links that DVC cannot see behind."""
    if not needs_mirror(found := list(walk(root))):
        refuse_hidden(root, filter(Path.is_file, found), study)
        yield root
        return
    with TemporaryDirectory() as scratch:
        write_mirror(root, found, mirror := Path(scratch, root.name))
        try:
            yield mirror
        except UserError as error:
            raise UserError(str(error).replace(str(mirror), str(root))) from None


def _settle_layout(name: str, tree: Tree, entry: dict[str, Any], kept: bool) -> DatasetSettings:
    """Write into `entry` what was recognised, so that files which come later cannot change how it is read."""
    entry["layout"] = entry.get("layout") or recognise(tree, entry.get("fake_label"))
    dataset = DatasetSettings.parse(entry, f"datasets.{name}")
    if (
        kept
        and dataset.layout != "manifest"
        and dataset.fake_label is None
        and not LAYOUTS[dataset.layout].matches(tree)
    ):
        raise UserError(
            f"{name} has the {dataset.layout} layout and {tree.root} does not. Check the path, or remove {name} first."
        )
    if dataset.layout == "faceforensics":
        entry["methods"], entry["compression"] = faceforensics.choose(tree, dataset.methods, dataset.compression)
    return dataset


def _can_train_without_test_identities(listing: Listing) -> bool:
    """Judge by names alone. The `split` stage also compares embeddings."""
    test = [clip for clip in listing.clips if listing.sides.get(clip.video) == "test"]
    identities = {clip.target for clip in test} - {None}
    sources = {clip.source for clip in test}
    remaining = (
        clip for clip in listing.clips if clip.source not in sources and not {clip.target, clip.donor} & identities
    )
    return {clip.label for clip in remaining} == {clip.label for clip in listing.clips}


def _check_on_disk(tree: Tree, listing: Listing) -> None:
    if absent := [clip.video for clip in listing.clips if not (tree.root / clip.video).exists()]:
        if len(absent) == len(listing.clips):
            raise UserError(
                f"None of the manifest's files, such as {absent[0]}, is in {tree.top}. Write each path from there."
            )
        print(f"{len(absent)} of the manifest's files are not there, such as {absent[0]}.")


@contextmanager
def _keeping_models_on(params: Any) -> Iterator[list[str]]:
    """The models that are turned on. An empty list turns a model off, so `waiting` names those that only lack data."""
    train_on, waiting = params["train_on"], params.pop("waiting", None) or []
    models = [model for model, names in train_on.items() if names or model in waiting]
    models = models if models or params["models"] or params["baselines"] else list(train_on)
    yield models
    if waiting := [model for model in models if not train_on[model]]:
        params.insert(list(params).index("train_on") + 1, "waiting", waiting)


def _enter(study: Path, params: Any, name: str, entry: dict[str, Any]) -> None:
    if demo := list(params["demo"]):
        for other in demo:
            _forget(params, other)
        print(f"Removed the demo's datasets: {', '.join(demo)}.")
    if not params["datasets"] and params.get("preset") not in ("standard", "paper"):
        changes = apply_preset(params, study / "presets", "standard", replacing="demo")
        print("Swapped the demo's shortened training for the standard preset:", *changes, sep="\n  ")
    params["datasets"].fa.set_block_style()
    params["datasets"].setdefault(name, {}).update(entry)
    params["linked"].pop(name, None)
    if entry.get("test_only"):
        _stop_training(params, name)


def _forget(params: Any, name: str) -> None:
    params["demo"].pop(name, None)
    params["datasets"].pop(name, None)
    params["linked"].pop(name, None)
    params["pools"].pop(name, None)
    _stop_training(params, name)
    for model, entry in params["models"].items():
        if entry.get("trained_on") == name:
            entry.update(trained_on=None, training_clips=None)
            print(f"{model} was trained on {name}, so its training data now counts as unknown.")


def _stop_training(params: Any, name: str) -> None:
    for pool in [pool for pool, members in params["pools"].items() if name in members]:
        print(f"Removed the pool {pool}, which trained on {name}.")
        _forget(params, pool)
    for names in params["train_on"].values():
        if name in names:
            names.remove(name)
