"""All that the report shows, as the stage read it."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from crossfake.evaluation.matrix import Key, Matrix
from crossfake.evaluation.shared import compute_shared_aucs
from crossfake.evaluation.verdicts import describe_thresholds
from crossfake.evaluation.versions import Versions
from crossfake.faces.store import FaceStore
from crossfake.report.paper import PaperTable, paper_tables
from crossfake.training.known import Known


@dataclass
class Dataset:
    store: FaceStore
    settings: dict[str, Any]
    is_demo: bool
    losses: dict[str, dict[str, int]]
    record: dict[str, Any]  # of its split
    ignored: dict[str, list[str]]  # the media files that are no clip's, by the reason
    audit: dict[str, Any]


@dataclass
class Model:
    about: dict[str, Any]  # as its tables of scores carry it

    @property
    def path(self) -> Path | None:
        """Its model file, if that opens without the user's code."""
        return Path(self.about["file"]) if self.about.get("model", "").isidentifier() else None

    @property
    def thresholds_in_words(self) -> str:
        if known := Known.read(self.about):
            return describe_thresholds(known)
        if (given := self.about["settings"].get("threshold")) is None:
            return "It has no threshold, so it gives no verdicts. Set its `threshold` in params.yaml."
        return f"It calls a video fake above {given:g}, which its user chose."


@dataclass
class Results:
    datasets: dict[str, Dataset]
    pools: dict[str, dict[str, Any]]  # the record of each one's split
    models: dict[tuple[str, str], Model]  # by model and training dataset
    scores: dict[Key, pd.DataFrame]
    verdicts: dict[Key, pd.DataFrame]  # a row per video
    matrix: Matrix
    summary: dict[str, Any]
    differences: dict[str, Any]
    robustness: Matrix  # whose cells hold their figures by condition
    versions: Versions
    roc: pd.DataFrame
    split: dict[str, Any]

    def build_paper_tables(self, level: str) -> list[PaperTable]:
        return paper_tables(self.matrix, level, partial(compute_shared_aucs, self.scores))

    @property
    def titles(self) -> dict[str, str]:
        return {name: model.about.get("title", name) for (name, _), model in self.models.items()}
