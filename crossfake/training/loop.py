"""The one training loop. It never receives a test face, and a one-class detector never receives a fake."""

import time
from dataclasses import dataclass
from math import ceil, isfinite
from pathlib import Path

import numpy as np
import pandas as pd
import torch

from crossfake.core.errors import UserError
from crossfake.core.progress import progress, time_left
from crossfake.datasets.clips import FAKE, REAL
from crossfake.detectors.base import Detector, DetectorSettings
from crossfake.faces.crops import Crops
from crossfake.faces.views import select_main_tracks, select_scored_faces
from crossfake.training.batches import Batches, training_plan
from crossfake.training.checkpoint import Checkpoint, State
from crossfake.training.convergence import has_converged, late_gain
from crossfake.training.devices import Replayed, allow_nondeterministic_kernels, make_cuda_repeatable, place
from crossfake.training.duration import describe_duration
from crossfake.training.scoring import score_faces

PREPARE_IMAGES = 2400
TIMED_STEPS = 3


@dataclass
class Trained:
    detector: Detector  # with the weights of `best_epoch`
    best_epoch: int
    curves: pd.DataFrame  # a row per epoch: the mean of each training loss, and `val_loss`
    counts: dict[str, int]
    scores: pd.DataFrame  # `video`, `label` and `score` of images that it was not fitted to, for its thresholds
    solved: bool = False  # if so, those scores are out of fold, and otherwise they are of the validation set


def train(
    kind: type[Detector],
    settings: DetectorSettings,
    crops: Crops,
    split: pd.DataFrame,
    side: Path,
    store: Path | None = None,
) -> Trained:
    """Checkpoints go into the folder `side`, and training goes on from one there. `store` keeps frozen features."""
    if not kind.one_class and not (split["label"] == FAKE).any():
        raise UserError(f"{kind.name} needs fakes, and this dataset has none. Remove it from train_on.{kind.name}.")
    allowed = split[split["label"] == REAL] if kind.one_class else split
    training, validation = (allowed[allowed["split"] == name] for name in ("train", "val"))
    if training["label"].nunique() + validation["label"].nunique() < 2 * allowed["label"].nunique():
        raise UserError(
            f"{kind.name} has no fake left to train or validate on, because each shows several people and it is not "
            f"known whose face was changed. Add their originals, or remove the dataset from train_on.{kind.name}."
        )
    torch.manual_seed(settings.seed)
    detector = kind(settings, to_train=True)
    device, detector.store = place(detector), store
    if solution := detector.solve(crops, pd.concat([training, validation])):
        counts = {"images_seen": len(solution.scores), "train_faces": solution.faces, "val_faces": solution.faces}
        # What a detector adds to the dataset, such as paintings, says nothing of how it does on this footage.
        scores = solution.scores.loc[solution.scores["video"].isin(allowed["video"]), ["video", "label", "score"]]
        if solution.plain_reals is not None:
            scores = pd.concat([solution.plain_reals[scores.columns], scores[scores["label"] == FAKE]])
        return Trained(
            detector.eval(), 1, pd.DataFrame([{"epoch": 1, **solution.figures}]), counts, scores, solved=True
        )
    return _descend(detector, crops, training, validation, device, side)


def _descend(
    detector: Detector, crops: Crops, training: pd.DataFrame, validation: pd.DataFrame, device: torch.device, side: Path
) -> Trained:
    settings, labels = detector.settings, training["label"].to_numpy()
    plan = training_plan(labels, settings).reshape(-1, min(settings.batch_size, len(labels)))
    steps = len(plan) // settings.epochs
    detector.start_training(device, len(plan))
    train_step = allow_nondeterministic_kernels(detector.train_step)
    if device.type == "cuda":
        make_cuda_repeatable()
        train_step = Replayed(train_step)
    checkpoint = Checkpoint(side, detector, device)
    state = checkpoint.load()

    faces = training["face"].to_numpy(np.int32)[plan]
    targets = torch.tensor(detector.labels_of(labels.astype(np.int8)[plan.ravel()]), device=device).view(len(plan), -1)
    if not state.step:
        opening = Batches(crops, faces[: ceil(PREPARE_IMAGES / targets.shape[1])], detector, "prepare")
        detector.prepare(zip(progress(opening.on(device), len(opening), "Preparing"), targets, strict=False))
    batches = Batches(crops, faces, detector, "train").on(device, state.step)
    start, first = time.monotonic(), state.step
    for epoch in range(len(state.curves) + 1, settings.epochs + 1):
        if settings.patience and has_converged(late_gain([row["val_loss"] for row in state.curves], settings.patience)):
            print(f"The validation loss has converged after {len(state.curves)} epochs.")
            break
        title, left = f"Epoch {epoch}/{settings.epochs}", range(state.step, epoch * steps)
        detector.train()
        for step in progress(left, len(left), title):
            losses = {name: value.item() for name, value in train_step(next(batches), targets[step].float()).items()}
            _check_finite(losses, detector, f"{title}, step {step % steps + 1}")
            detector.after_step(losses)
            state.losses.append(losses)
            state.step = step + 1
            if step == first:  # which also sets things up
                warm = time.monotonic()
            elif step == first + TIMED_STEPS and device.type == "cpu":
                each = (time.monotonic() - warm) / TIMED_STEPS
                if duration := describe_duration(each, steps, len(validation), settings):
                    print(duration, flush=True)
            checkpoint.save_if_due(state)
        means = _end_epoch(detector, crops, validation, device, state)
        remaining = time_left(time.monotonic() - start, max(1, state.step - first), len(plan) - first)
        print(
            f"{title}: " + ", ".join(f"{name} {value:.4g}" for name, value in means.items()),
            f"({remaining})",
            flush=True,
        )
        checkpoint.save_if_due(state)

    detector.network.load_state_dict(state.best_weights)
    images = validation.iloc[np.arange(len(validation)).repeat(detector.images_per_face("validate"))]
    images = images.assign(label=detector.labels_of(validation["label"].to_numpy()), score=state.best_scores)
    main = images["face"].isin(select_scored_faces(select_main_tracks(validation), settings.track_faces)["face"])
    counts = {
        "images_seen": plan[: state.step].size * detector.images_per_face("train"),
        "train_faces": len(training),
        "val_faces": len(validation),
    }
    return Trained(
        detector.eval(),
        state.best_epoch,
        pd.DataFrame(state.curves),
        counts,
        images.loc[main, ["video", "label", "score"]],
    )


def _end_epoch(
    detector: Detector, crops: Crops, validation: pd.DataFrame, device: torch.device, state: State
) -> dict[str, float]:
    """Validate, keep the weights if they are the best yet, and return the epoch's losses."""
    scores = score_faces(detector, crops, validation["face"].to_numpy(), device, "validate")["score"].to_numpy()
    loss = detector.validation_loss(scores, detector.labels_of(validation["label"].to_numpy()))
    detector.after_epoch(loss)
    means = {name: float(np.mean([step[name] for step in state.losses])) for name in state.losses[0]}
    means["val_loss"] = loss
    state.curves.append({"epoch": len(state.curves) + 1, **means})
    state.losses.clear()
    if loss < state.best_loss:
        state.best_loss, state.best_epoch = loss, len(state.curves)
        state.best_weights = {name: value.clone() for name, value in detector.network.state_dict().items()}
        state.best_scores = scores.tolist()
    return means


def _check_finite(losses: dict[str, float], detector: Detector, when: str) -> None:
    for name, value in losses.items():
        if not isfinite(value):
            raise UserError(
                f"{when}: the {name} of {detector.name} is not finite ({value}). "
                f"Training diverged; lower its lr from {detector.settings.lr}."
            )
