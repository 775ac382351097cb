"""The user's own models, under `models` in params.yaml, and the rows that all models give the matrix.

An entry's keys say where its scores come from. `like` names one of our detectors, `python` a file of the user's, and
`scores` a CSV file. A model is trained here if it is under `train_on`.
"""

from typing import Any

from pydantic import Field

from crossfake.core.errors import UserError
from crossfake.core.settings import Settings

# The one row of a model that was trained on none of the study's datasets. No dataset can have these names.
PUBLIC, UNKNOWN = "public-paintings", "unknown-data"
SOURCES = ("like", "python", "function", "weights", "imports")  # the keys of an entry that are not settings


class Elsewhere(Settings):
    """Of a model that was trained elsewhere."""

    trained_on: str | None = Field(default=None, description="the dataset or pool that it was trained on, or null")
    training_clips: str | None = Field(
        default=None, description="official, the record that `add-model --training-clips` wrote, or null"
    )
    threshold: float | None = Field(default=None, description="the score above which it calls a video fake, or null")
    seed: int | None = Field(default=None, description="the seed that it was trained with, for `compare`, or null")


class ScoresSettings(Elsewhere):
    scores: str = Field(description="the path of a CSV file")
    skip: list[str] = Field(default=[], description="a list of the datasets that it has no scores for")


def settings_in(entry: Any) -> Any:
    return {key: entry[key] for key in entry if key not in SOURCES} if isinstance(entry, dict) else entry


def files_of(entry: dict[str, Any]) -> list[str]:
    """The user's files that a model's stages depend on."""
    return [*(entry[key] for key in ("python", "weights", "scores") if entry.get(key)), *entry.get("imports", [])]


def matrix_rows(train_on: dict[str, Any], baselines: list[str], models: dict[str, Any]) -> list[tuple[str, str]]:
    trained = [(model, train) for model, trains in train_on.items() for train in trains]
    fixed = [(name, entry.get("trained_on") or UNKNOWN) for name, entry in models.items() if name not in train_on]
    return [*trained, *((model, PUBLIC) for model in baselines), *fixed]


def check_trained_on(name: str, trained_on: object, known: list[str]) -> None:
    if trained_on is not None and trained_on not in known:
        raise UserError(
            f"{name} is said to be trained on {trained_on}, which the study does not have. Add that dataset first, so "
            f"that leaks from it can be found, or choose from: {', '.join(known)}."
        )


def check_members(pool: str, members: list[str], datasets: dict[str, Any]) -> None:
    if not isinstance(members, list) or len(set(map(str, members))) < max(2, len(members)):
        raise UserError(f"The pool {pool} needs two or more different datasets.")
    for member in members:
        if member not in datasets:
            raise UserError(f"The study has no dataset {member} for the pool {pool}. It has: {', '.join(datasets)}.")
        if datasets[member].get("test_only"):
            raise UserError(f"{member} is test-only, so it has no training set for the pool {pool}.")
