"""Open any model of the study by its name: one of ours, the starter model, or the user's own code."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from crossfake.core.errors import UserError
from crossfake.detectors import find_detector
from crossfake.detectors.theirs import TheirCode
from crossfake.faces.crops import Crops
from crossfake.faces.views import ViewSettings, plain_view
from crossfake.study import paths
from crossfake.study.functions import FunctionSettings, their_code
from crossfake.study.models import PUBLIC, settings_in
from crossfake.study.roots import get_workspace
from crossfake.training.scorer import FEATURES, Scorer, Scores, in_batches, in_jobs, in_turn, tabulate
from stages.runner import read_value, side_folder, watch_inputs

THEIR_BATCH = 16


class Model(NamedTuple):
    about: dict[str, Any]  # all that the stages after scoring know of the model
    score_faces: Callable[[Crops, np.ndarray, Path], pd.DataFrame]

    def score(self, crops: Crops, rows: pd.DataFrame, name: str, keep: bool) -> pd.DataFrame:
        """The table of scores for some rows of a split. It resumes from the side folder `name`."""
        with side_folder(name, self.about, keep=keep) as side:
            most = self.about["settings"].get("track_faces", "all")
            return tabulate(rows, most, lambda faces: self.score_faces(crops, faces, side))


@contextmanager
def open_code(name: str) -> Iterator[TheirCode | None]:
    """The user's Python behind a model, if there is any. Meanwhile, its faults are reported as theirs."""
    if "python" not in (entry := read_value(f"models.{name}") or {}):
        yield None
        return
    files = watch_inputs(name)
    with (code := their_code(name, entry)).blamed():
        if code.is_detector == ("trained_on" in entry):
            raise UserError(f"{code.function} now returns another kind of model. Run: crossfake add-model {name}")
        yield code
    if missed := [file for file in code.imports() if file not in files]:
        raise UserError(
            f"{name} now imports {missed[0]}, and an edit to that file would not re-run it. "
            f"Import it at the top of your file, and run: crossfake add-model {name}"
        )


def detector_class(name: str, code: TheirCode | None) -> Any:
    return code.detector_class(name) if code else find_detector(read_value(f"models.{name}.like") or name)


@contextmanager
def open_model(name: str, train: str) -> Iterator[Model]:
    with open_code(name) as code:
        if code and not code.is_detector:
            settings = FunctionSettings.parse(settings_in(read_value(f"models.{name}")), f"models.{name}")
            yield Model({"settings": settings.model_dump()}, partial(_score_theirs, code, settings))
            return
        path = paths.baseline(name) if train == PUBLIC else paths.model(name, train)
        scorer = Scorer(path, get_workspace() / FEATURES, code.detector_class(name) if code else None)
        yield Model(scorer.about | {"file": str(path)}, scorer.score)


def _score_theirs(code: TheirCode, view: ViewSettings, crops: Crops, faces: np.ndarray, side: Path) -> pd.DataFrame:
    def score(job: Crops) -> Scores:
        images = [plain_view(job[face], view) for face in range(len(job.rows))]
        return in_batches(lambda batch: {"score": code.score(batch)}, images, THEIR_BATCH)

    return in_jobs(partial(in_turn, score), crops, faces, THEIR_BATCH, side)
