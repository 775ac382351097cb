"""Say what a dataset will cost on this machine, before anything slow runs. It is good to a factor of two.

Finding faces is timed on a few clips. A network's time comes from its size and from a timed matrix product, since
loading the networks themselves would take longer than all the rest of `add`.
"""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from timeit import repeat
from typing import Any

import numpy as np

from crossfake.core import machine
from crossfake.core.graphs import cpu_has_bf16
from crossfake.core.progress import HOURS, in_words
from crossfake.datasets.clips import FAKE, Clip
from crossfake.datasets.index import FrameSettings
from crossfake.datasets.settings import DatasetSettings
from crossfake.faces.clip import try_clip
from crossfake.faces.finder import FaceSettings
from crossfake.faces.looks import MODEL, REAL_FACES
from crossfake.jobs.pool import Failed, map_clips
from crossfake.study.pipeline import model_entries
from crossfake.video.conditions import Condition

TRIED = 6  # clips
# Billions of multiply-adds for a picture of 224 pixels, by how a backbone's name starts.
SIZES = {"resnet50": 4.1, "resnet18": 1.8, "efficientnet_b0": 1.0, "convnext_tiny": 4.5, "vit_base_patch16": 17.6}
SIZES |= {"vit_large_patch14": 81.0, "vit_base_patch14": 23.2, "vit_small_patch14": 6.1}
IN_FP32, IN_BF16 = 0.7, 1.8  # a network's speed, as a share of the matrix product's in fp32
CALIBRATION_IMAGES = 240  # the plain faces that self-blend scores for its threshold
USUAL_EPOCHS = 60  # of a model that stops once it has converged


def estimate(
    study: Path, params: Any, name: str, root: Path, clips: list[Clip], dataset: DatasetSettings
) -> Iterator[str]:
    count, settings = (
        FrameSettings.parse(params["frames"], "frames").per_video,
        FaceSettings.parse(params["faces"], "faces"),
    )
    work = partial(try_clip, count, settings, [Condition("h264", dataset.reencode)] if dataset.reencode else [])
    sample = [root / clips[at].video for at in np.unique(np.linspace(0, len(clips) - 1, TRIED).astype(int))]
    if not (
        tried := [found for found in map_clips(work, sample, "Timing", local=True) if not isinstance(found, Failed)]
    ):
        return
    seconds, faces, size = np.mean(tried, axis=0) * len(clips)
    disk = f"{size / 1e9:.1f} GB" if size > 1e9 else f"{max(1, size / 1e6):.0f} MB"
    finding = in_words(seconds / machine.workers())
    yield f"On this machine, its faces will take {finding} to find, and about {disk} of disk."
    if machine.has_gpu_driver() and machine.device() != "cpu":
        return
    speed, fakes = _multiply_adds(), sum(clip.label == FAKE for clip in clips)
    if dataset.looks:
        shown = fakes + (len(clips) - fakes) * min(REAL_FACES, faces / len(clips))
        describing = shown * (_size({"backbone": MODEL}) or 0) / speed / IN_FP32
        yield f"Describing how its clips look will take {in_words(describing)}."
    tested = 1 if dataset.test_only else params["split"].get("test", 0.2) * bool(fakes)
    for model, entry in model_entries(study, params).items():
        if not params["train_on"][model] or not (size := _size(entry)):
            continue
        each = size / speed / (IN_BF16 if entry.get("precision") != "fp32" and cpu_has_bf16() else IN_FP32)
        most = entry.get("track_faces", "all")
        scoring_each = each if entry.get("tune") == "none" else size / speed / IN_FP32  # a saved graph runs in fp32
        scored_faces = tested * (faces if most == "all" else min(faces, most * len(clips)))
        scoring = f"{in_words(scored_faces * scoring_each)} to score it"
        if name not in params["train_on"][model]:
            yield from [f"{model} will take {scoring}."] * bool(tested)
            continue
        validation = params["split"].get("val", 0.1) * faces
        training = each * _passes(entry, (1 - tested) * faces, validation, 1 - fakes / len(clips))
        yield f"{model} will take {in_words(training)} to train on it on this CPU{f', and {scoring}' * bool(tested)}."
        if training > HOURS:
            yield f"  To train it sooner, lower {entry['section']}.epoch_faces and its epochs, or use a GPU."


def _multiply_adds() -> float:
    """Billions a second, on all the cores."""
    square = np.ones((1024, 1024), np.float32)
    return len(square) ** 3 / 1e9 / min(repeat(lambda: square @ square, number=1, repeat=5))


def _size(entry: dict[str, Any]) -> float | None:
    """Billions of multiply-adds to score a face."""
    side = entry.get("image_size", 224)
    if "latent" in entry:  # three networks, in which each halving of the side costs the same
        return float(3 * (side.bit_length() - 4) * 2 * (side * entry.get("width", 64)) ** 2 / 1e9)
    known = (size for start, size in SIZES.items() if str(entry.get("backbone")).startswith(start))
    return next((size * (side / 224) ** 2 * (5 / 6 if entry.get("tune") == "none" else 1) for size in known), None)


def _passes(entry: dict[str, Any], faces: float, validation: float, real_share: float) -> float:
    """How many faces could be scored in the time that training takes. `validation` are among the `faces`."""
    blends, on_reals = "painted_faces" in entry, "painted_faces" in entry or "latent" in entry
    share, is_solved = real_share if on_reals else 1, entry.get("tune") == "none"
    own = share * (faces if is_solved else faces - validation)
    faces = own if entry.get("epoch_faces", "all") == "all" else entry["epoch_faces"]
    if is_solved:
        return float((faces + entry.get("painted_faces", 0)) * 4 + CALIBRATION_IMAGES) if blends else float(faces)
    epochs = min(entry["epochs"], USUAL_EPOCHS) if entry.get("patience") else entry["epochs"]
    return float(epochs * (faces * (6 if on_reals else 3) + share * validation * (2 if blends else 1)))
