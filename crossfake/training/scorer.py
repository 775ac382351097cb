"""Score faces with a model file, for the pipeline and for `predict`.

On a CPU the faces are scored in small jobs, which resume and can go to a cluster. Our own networks run there from a
saved graph, without PyTorch. A frozen backbone stays in PyTorch, which is faster at bf16 matrix products.
"""

import hashlib
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from crossfake.core import machine
from crossfake.core.errors import UserError
from crossfake.core.graphs import NO_GRAPH, Graph, Runner, saved_graph
from crossfake.core.progress import progress
from crossfake.faces.crops import Crops
from crossfake.faces.views import ViewSettings, plain_view, select_scored_faces
from crossfake.jobs.pool import map_faces
from crossfake.jobs.resume import SIDE, journal
from crossfake.training.model_file import damaged, load_model, read_about, read_arrays

FEATURES = Path(SIDE, "features")  # of frozen backbones, in <backbone>/<key>
BATCH = 4

Scores = dict[str, list[float]]  # by column


class Scorer:
    def __init__(self, path: Path, store: Path | None = None, kind: Any = None) -> None:
        """`store` keeps frozen features. `kind` is the model's class, if that is not one of ours."""
        self.path, self.store, self.about = path, store, read_about(path)
        settings = self.about["settings"]
        self.view = ViewSettings.parse(
            {key: settings[key] for key in settings.keys() & ViewSettings.model_fields}, str(path)
        )
        self.is_frozen, self.is_ours, self.on_cpu = settings.get("tune") == "none", not kind, machine.device() == "cpu"
        machine.prepare_process()
        self.runner = self._runner() if self.on_cpu and self.is_ours and not self.is_frozen else None
        if not self.runner:
            from crossfake.training.devices import place

            self.detector = load_model(path, store, kind)
            self.device = place(self.detector)

    def __reduce__(self) -> tuple[Any, ...]:
        return _opened, (self.path, self.store, self.about.get("checksum"))

    def score(self, crops: Crops, faces: np.ndarray, side: Path | None = None, local: bool = False) -> pd.DataFrame:
        """A row per face. `side` keeps finished jobs, and `local` work avoids a cluster."""
        if not self.on_cpu:
            from crossfake.training.scoring import score_faces

            return score_faces(self.detector, crops, faces, self.device)
        size = 1 if self.is_frozen else BATCH * (1 if len(faces) < 1000 else 8)
        work = partial(_score_job, self)
        run = partial(map_faces, work, title="Scoring", local=local) if self.is_ours else partial(in_turn, work)
        with machine.one_thread_each() if self.is_ours and not self.runner else nullcontext():
            return check_finite(in_jobs(run, crops, faces, size, side), self.about["model"])

    def _runner(self) -> Runner | None:
        shape = {key: value for key, value in self.about["settings"].items() if key not in ("lr", "seed", "epochs")}
        modules = [f"crossfake.detectors.{self.about['model']}", "crossfake.training.tracing"]
        if (graph := saved_graph(modules, (self.about["model"], shape, BATCH), self._trace)) == NO_GRAPH:
            return None
        try:
            return Runner(graph, read_arrays(self.path, self.about), machine.workers())
        except KeyError:
            raise damaged(self.path) from None

    def _trace(self) -> Graph:
        from crossfake.training.tracing import trace_scores

        return trace_scores(load_model(self.path), BATCH)


@cache
def _opened(path: Path, store: Path | None, checksum: int | None) -> Scorer:
    """In a cluster's worker, which may outlive a model of the same name."""
    os.environ["CROSSFAKE_DEVICE"] = "cpu"  # as where the job comes from
    return Scorer(path, store)


def _score_job(scorer: Scorer, crops: Crops) -> Scores:
    faces = range(len(crops.rows))
    if scorer.runner:
        return in_batches(scorer.runner, [plain_view(crops[face], scorer.view) for face in faces], BATCH)
    import torch

    def score(images: np.ndarray) -> dict[str, np.ndarray]:
        with torch.no_grad():
            return {name: values.float().numpy() for name, values in detector.scores(torch.from_numpy(images)).items()}

    detector = scorer.detector
    images = [detector.examples(crops[face], detector.settings, np.random.default_rng(0), "score")[0] for face in faces]
    return in_batches(score, images, 1 if scorer.is_frozen else BATCH)


def in_turn(work: Callable[[Crops], Scores], jobs: Sequence[Crops]) -> Iterator[Scores]:
    """For a user's code, which stays in this thread, since it may use every core or a GPU."""
    return progress(map(work, jobs), len(jobs), "Scoring")


def in_batches(score: Callable[[np.ndarray], dict[str, np.ndarray]], images: list[np.ndarray], size: int) -> Scores:
    """The last batch is filled up with repeats, since another batch size can round differently."""
    parts = [score(np.resize(images[at : at + size], (size, *images[0].shape))) for at in range(0, len(images), size)]
    return {name: np.concatenate([part[name] for part in parts])[: len(images)].tolist() for name in parts[0]}


def in_jobs(
    run: Callable[[Sequence[Crops]], Iterator[Scores]], crops: Crops, faces: np.ndarray, size: int, side: Path | None
) -> pd.DataFrame:
    """Has `run` score the faces, `size` to a job, except for the jobs that the folder `side` has kept."""
    parts = [Crops(crops.shards, crops.rows[faces[at : at + size]]) for at in range(0, len(faces), size)]
    keys = [hashlib.sha256(part.rows.tobytes()).hexdigest()[:24] for part in parts]
    jobs = dict(zip(keys, parts, strict=True))
    kept: Any = (
        journal(side / "scores.jsonl", lambda key, _: key in jobs) if side else nullcontext(({}, lambda *entry: None))
    )
    with kept as (known, write_down):
        todo = [key for key in jobs if key not in known]
        for key, scores in zip(todo, run([jobs[key] for key in todo]), strict=True):
            known[key] = scores
            write_down(key, scores)
    return pd.DataFrame({name: [score for key in keys for score in known[key][name]] for name in known[keys[0]]})


def check_finite(scores: pd.DataFrame, model: str) -> pd.DataFrame:
    if not np.isfinite(scores.to_numpy()).all():
        raise UserError(f"The scores of {model} are not finite: training diverged. Lower its lr.")
    return scores


def tabulate(rows: pd.DataFrame, track_faces: Any, score: Callable[[np.ndarray], pd.DataFrame]) -> pd.DataFrame:
    """The table of scores for some rows of a split."""
    rows = select_scored_faces(rows, track_faces)
    cell = rows.filter(["video", "frame", "track", "label", "subject", "method"]).reset_index(drop=True)
    if rows.empty:
        return cell.assign(score=pd.Series(dtype=float))
    return cell.join(score(rows["face"].to_numpy()))
