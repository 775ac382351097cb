"""What the training loop and the scorer need from a detector."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from math import ceil
from pathlib import Path
from typing import Any, ClassVar, Literal, NamedTuple

import cv2
import numpy as np
import pandas as pd
import torch
from numpy.random import Generator
from pydantic import Field, PositiveInt
from torch import Tensor, nn

from crossfake.faces.crops import Crop, Crops, resize
from crossfake.faces.views import ViewSettings, view_bounds

Purpose = Literal["prepare", "train", "validate", "score"]


class DetectorSettings(ViewSettings):
    lr: float = Field(gt=0, description="a learning rate, such as 1e-4")
    epochs: int = Field(ge=1, description="a number of epochs")
    patience: int = Field(default=0, ge=0, description="the epochs without progress before training stops, or 0")
    batch_size: int = Field(ge=2, description="a number of faces per step")
    epoch_faces: PositiveInt | Literal["all"] = Field(default="all", description="the faces in an epoch, or all")
    seed: int = Field(default=0, ge=0, lt=2**32, description="a whole number")
    min_crop: float = Field(
        default=1.0, gt=0, le=1, description="the smallest share of the crop's side that training keeps"
    )
    flip: bool = Field(default=False, description="true to mirror half of the training faces")
    precision: Literal["auto", "fp32"] = Field(default="auto", description="fp32, or auto for bf16 where it is native")


class Solution(NamedTuple):
    """What a detector that is trained without gradients says of its training."""

    scores: pd.DataFrame  # `video`, `label` and `score` of each image, from a fit that left its group out
    faces: int
    figures: dict[str, float]  # `loss`, the out-of-fold `val_loss`, and what cross-validation chose
    plain_reals: pd.DataFrame | None = None  # like `scores`, of real faces as they are scored, if those are augmented


def cut_view(
    pixels: np.ndarray, box: np.ndarray, settings: DetectorSettings, rng: Generator | None = None
) -> np.ndarray:
    """The part of a stored crop that the network sees. With `rng`, a random part of that, perhaps mirrored."""
    x0, y0, x1, y1 = view_bounds(pixels, box, settings)
    if rng:
        kept = rng.uniform(settings.min_crop, 1)
        width, height = ceil((x1 - x0) * kept), ceil((y1 - y0) * kept)
        x0, y0 = int(rng.integers(x0, x1 - width + 1)), int(rng.integers(y0, y1 - height + 1))
        x1, y1 = x0 + width, y0 + height
    view = pixels[y0:y1, x0:x1]
    return cv2.flip(view, 1) if rng and settings.flip and rng.random() < 0.5 else view


def cut_input(
    pixels: np.ndarray, box: np.ndarray, settings: DetectorSettings, rng: Generator | None = None
) -> np.ndarray:
    """A face is resized once, in training as in scoring, so that training sees no blur that scoring lacks."""
    return resize(cut_view(pixels, box, settings, rng), settings.image_size, settings.image_size)


class Detector(nn.Module, ABC):
    """Images are (n, size, size, RGB) uint8 tensors on the detector's device. Labels are 0. real and 1. fake."""

    name: ClassVar[str]  # which its file has too
    title: ClassVar[str | None] = None  # what the report calls it in mid-sentence, if not by its name
    settings_type: ClassVar[type[DetectorSettings]]
    one_class: ClassVar[bool]  # if so, the loop hands it no fake, in training or in validation
    labels_made: ClassVar[tuple[int, ...]] = ()  # of the images that `examples` makes, if not the face's own label
    # Its scores run as a saved graph on a CPU, from the plain face. A subclass must say so again.
    traceable: ClassVar[bool] = False

    network: nn.Module  # all that scoring needs, and what the model file holds
    optimizer: torch.optim.Optimizer  # a checkpoint holds this, and `schedule` if there is one

    def __init__(self, settings: DetectorSettings, to_train: bool) -> None:
        """With `to_train`, start from the initial weights. Without, the caller loads trained ones."""
        super().__init__()
        self.settings = settings
        self.public_weights: dict[str, str] = {}  # the hash of each part of `network` that a model file only names
        self.pretrained_sources: dict[str, dict[str, str]] = {}  # where each backbone's initial weights came from
        self.store: Path | None = None  # where the stages of a study keep frozen features for each other

    @classmethod
    def examples(cls, crop: Crop, settings: DetectorSettings, rng: Generator, purpose: Purpose) -> list[np.ndarray]:
        """The images that a face gives. To score, that is the plain face alone. To validate, it comes first."""
        return [cut_input(crop.pixels, crop.box, settings, rng if purpose == "train" else None)]

    @classmethod
    def images_per_face(cls, purpose: Purpose) -> int:
        return 1 if purpose == "score" else len(cls.labels_made) or 1

    @classmethod
    def labels_of(cls, labels: np.ndarray) -> np.ndarray:
        """Of the examples that faces with `labels` give."""
        return np.tile(np.array(cls.labels_made, labels.dtype), len(labels)) if cls.labels_made else labels

    def solve(self, crops: Crops, rows: pd.DataFrame) -> Solution | None:
        """Train in one step on the training and validation rows of a split, or return None to train by steps."""
        return None

    @abstractmethod
    def start_training(self, device: torch.device, steps: int) -> None:
        """Called once, when the detector is on `device`. Sets `optimizer`, which takes `optimizer_options`."""

    @abstractmethod
    def train_step(self, images: Tensor, labels: Tensor) -> dict[str, Tensor]:
        """Update the weights, and return the losses by name.

        On CUDA the step is recorded once and replayed, so Python code that must run each time goes in `after_step`.
        """

    @abstractmethod
    def scores(self, images: Tensor) -> dict[str, Tensor]:
        """`score`, where higher means fake, and any `<name>_score` to report beside it."""

    @abstractmethod
    def validation_loss(self, scores: np.ndarray, labels: np.ndarray) -> float:
        """The epoch where this is lowest is kept."""

    def prepare(self, batches: Iterable[tuple[Tensor, Tensor]]) -> None:
        """Before the first step, look at images and labels of the first steps' faces."""

    def after_step(self, losses: dict[str, float]) -> None:
        """React to the losses of a step."""

    def after_epoch(self, validation_loss: float) -> None:
        """Move the learning rate."""

    def illustrate(self, images: Tensor) -> dict[str, np.ndarray]:
        """What the report shows under a few test faces: rows of uint8 RGB pictures, one per face, by their heading."""
        return {}

    @classmethod
    def illustrates(cls) -> bool:
        return cls.illustrate is not Detector.illustrate

    def optimizer_options(self, device: torch.device) -> dict[str, Any]:
        """A replayed step sees a new learning rate only if that is a tensor."""
        lr = torch.tensor(self.settings.lr, device=device) if device.type == "cuda" else self.settings.lr
        return {"lr": lr, "fused": True}

    def autocast(self, device: torch.device) -> torch.autocast:
        enabled = self.settings.precision == "auto" and has_native_bf16(device)
        return torch.autocast(device.type, torch.bfloat16, enabled=enabled, cache_enabled=False)


def has_native_bf16(device: torch.device) -> bool:
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return bool(torch.cpu.get_capabilities().get("avx512_bf16"))
