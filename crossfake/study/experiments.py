"""Read the results of commits and DVC experiments, and group each model's runs that differ only in a seed.

What made a result is read from the revision's lock files and not from its params.yaml, which may have been edited
since. So a model's settings are the params, code and files of every stage above its scores, and nothing else.
"""

import hashlib
import json
import subprocess
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd
from ruamel.yaml import YAML

from crossfake.core.errors import UserError
from crossfake.core.tables import read_table
from crossfake.evaluation.cell import deciding_faces, matches_cell
from crossfake.evaluation.matrix import cells
from crossfake.evaluation.seeds import Group, Run
from crossfake.study import paths
from crossfake.study.check import flatten
from crossfake.study.folder import run_in
from crossfake.study.roots import cache_path


def read_groups(study: Path, revisions: list[str]) -> dict[str, Group]:
    """By a name that says what sets each group apart. Without `revisions`, of HEAD and the experiments on it."""
    found: dict[str, dict[str, tuple[dict[str, Any], dict[str, Run]]]] = {}  # by model, recipe, and seeds
    seed_of_file: dict[tuple[str, str], int] = {}
    for name, commit in _commits(study, revisions).items():
        revision = Revision(study, name, commit)
        if not revision.matrix and (revisions or name != "HEAD"):
            raise UserError(f"{name} holds no results. Compare commits or experiments in which the pipeline has run.")
        for model in revision.matrix:
            recipe = revision.recipe(model)
            seeds = {
                key: recipe.pop(key) for key in list(recipe) if key.endswith(".seed") and not key.startswith("demo.")
            }
            if f"models.{model}.trained_on" in recipe and seeds.get(f"models.{model}.seed") is not None:
                # A model from elsewhere has a file of weights or scores for each seed.
                file = recipe.pop(f"models.{model}.weights", None) or recipe.pop(f"models.{model}.scores", None)
                seeds["file"] = recipe.pop(str(paths.inputs(model, "data")), None) or recipe.pop(str(file), None)
                if file:
                    _check_distinct_file(seed_of_file, (model, seeds["file"]), seeds[f"models.{model}.seed"])
            runs = found.setdefault(model, {}).setdefault(json.dumps(recipe, sort_keys=True), (recipe, {}))[1]
            if (key := json.dumps(seeds, sort_keys=True)) not in runs:  # a repeat is no further evidence
                runs[key] = revision.run(model)
    if not found:
        raise UserError(
            "There is nothing to compare. Run `dvc repro` and commit, or run experiments with `dvc exp run`."
        )
    groups = {}
    for model, by_recipe in found.items():
        recipes = [recipe for recipe, _ in by_recipe.values()]
        keys = Counter(key for recipe in recipes for key in recipe)
        differing = [key for key in keys if len({json.dumps(recipe.get(key)) for recipe in recipes}) > 1]
        for recipe, runs in by_recipe.values():
            own = {key: recipe.get(key) for key in differing}
            groups[_title(model, own, next(iter(runs.values())).name)] = Group(model, own, list(runs.values()))
    return groups


def _check_distinct_file(seed_of_file: dict[tuple[str, str], int], key: tuple[str, str], seed: int) -> None:
    if seed_of_file.setdefault(key, seed) != seed:
        raise UserError(
            f"Seeds {seed_of_file[key]} and {seed} of {key[0]} ran with the same file of weights or scores, so they "
            "are not two runs. A queued experiment reads its file when it runs: give each seed a file of its own."
        )


class Revision:
    def __init__(self, study: Path, name: str, commit: str) -> None:
        self.study, self.name = study, name
        files = run_in(
            study, "git", "ls-tree", "-r", "--name-only", commit, "dvc.lock", str(paths.OWN), "metrics"
        ).split("\n")
        texts = {
            file: run_in(study, "git", "show", f"{commit}:./{file}")
            for file in files
            if file.endswith("dvc.lock") or file == str(paths.metrics("matrix"))
        }
        self.matrix = json.loads(texts.pop(str(paths.metrics("matrix")), "{}"))
        stages = [stage for text in texts.values() for stage in YAML(typ="safe").load(text)["stages"].values()]
        self.makers = {out["path"]: (stage, out["md5"]) for stage in stages for out in stage.get("outs", [])}

    def recipe(self, model: str) -> dict[str, Any]:
        """Its params by their dotted keys, and the hash of each piece of code and of each file from outside."""
        recipe: dict[str, Any] = {"train_on": list(self.matrix[model])}
        waiting = [str(paths.scores(model, train, test)) for train, test, _ in cells(self.matrix[model])]
        seen = set(waiting)
        while waiting:
            stage = self._maker(waiting.pop())[0]
            recipe |= dict(flatten(stage.get("params", {}).get(str(paths.PARAMS), {})))
            for dep in stage.get("deps", []):
                if (path := dep["path"]) not in self.makers or Path(path).parent == paths.inputs(model, ""):
                    recipe[path] = dep["md5"][:8]
                elif dep["md5"] != self.makers[path][1]:
                    raise self._unfinished()
                elif path not in seen:
                    seen.add(path)
                    waiting.append(path)
        return recipe

    def run(self, model: str) -> Run:
        scores, by_train = {}, self.matrix[model]
        for train, test, cell in cells(by_train):
            (table := self._table(paths.scores(model, train, test))).attrs.pop("model", None)
            scores[train, test] = table = deciding_faces(table)
            if not matches_cell(table, cell):
                raise self._unfinished()
        return Run(self.name, by_train, scores, {test: self._test_set(test) for test in {test for _, test in scores}})

    def _test_set(self, dataset: str) -> str:
        split = self._table(paths.splits(dataset), ["video", "frame", "label", "content", "split"])
        return hashlib.sha256(split[split["split"] == "test"].to_csv(index=False).encode()).hexdigest()

    def _table(self, path: Path, columns: list[str] | None = None) -> pd.DataFrame:
        if not (cached := cache_path(self._maker(str(path))[1])).is_file():
            raise UserError(
                f"{path} of {self.name} is not in DVC's cache. Get it with `dvc exp pull`, or `dvc fetch -A`."
            )
        return read_table(cached, columns)

    def _maker(self, path: str) -> tuple[dict[str, Any], str]:
        if path not in self.makers:
            raise self._unfinished()
        return self.makers[path]

    def _unfinished(self) -> UserError:
        return UserError(f"The pipeline did not run to its end in {self.name}. Run it again, or name the others.")


def _commits(study: Path, revisions: list[str]) -> dict[str, str]:
    experiments = list(_experiments(study))
    head = _commit(study, "HEAD")
    on_head = {name: commit for baseline, name, commit in experiments if baseline == head}
    if not revisions:
        return {"HEAD": head} | on_head
    commits = {}
    for name in revisions:
        named = {on_head[name]} if name in on_head else {commit for _, own, commit in experiments if own == name}
        if len(named) > 1:
            raise UserError(f"Several experiments are named {name}. Give its hash, from `dvc exp list --all-commits`.")
        commits[name] = named.pop() if named else _commit(study, name)
    return commits


def _experiments(study: Path) -> Iterator[tuple[str, str, str]]:
    """The baseline, name and commit of each. DVC keeps them as refs/exps/BA/SELINE/NAME."""
    refs = run_in(study, "git", "for-each-ref", "--sort=creatordate", "--format=%(objectname) %(refname)", "refs/exps")
    for commit, ref in map(str.split, refs.splitlines()):
        if len(parts := ref.split("/")[2:]) == 3 and len(parts[0]) == 2:
            yield parts[0] + parts[1], parts[2], commit


def _commit(study: Path, name: str) -> str:
    command = ["git", "rev-parse", "--verify", "--end-of-options", f"{name}^{{commit}}"]
    if (done := subprocess.run(command, cwd=study, capture_output=True, text=True)).returncode:
        raise UserError(f"{name} is neither a commit nor an experiment. `dvc exp list --all-commits` lists those.")
    return done.stdout.strip()


def _title(model: str, settings: dict[str, Any], first_run: str) -> str:
    named = (
        ", ".join(f"{key}={value}" for key, value in settings.items()) if len(settings) <= 3 else f"as in {first_run}"
    )
    return f"{model} ({named})" if settings else model
