"""Train a backbone to tell two classes apart, with binary cross-entropy. With `tune: none`, solve a `probe` on it.

The score is the logit. That ranks faces as the probability does, but never rounds sure ones into a tie.
"""

from collections.abc import Iterable
from functools import partial
from typing import Annotated, Literal, Self

import numpy as np
import pandas as pd
import torch
from pydantic import AfterValidator, Field, ValidationInfo, field_validator
from torch import Tensor, nn
from torch.nn import functional as F
from torch.optim.lr_scheduler import CosineAnnealingLR, LambdaLR, LRScheduler, ReduceLROnPlateau

from crossfake.detectors.backbone import Normalising, check_backbone, create_at_size, failing_as, failing_at_size
from crossfake.detectors.base import Detector, DetectorSettings, Solution
from crossfake.detectors.probe import Probe, Source, varied_faces
from crossfake.detectors.texture import BACKBONE as TEXTURE_BACKBONE
from crossfake.detectors.texture import Texture
from crossfake.faces.crops import Crops
from crossfake.faces.weights import get_weights_source

WARM_UP, COOL_DOWN = 0.1, 0.5  # the shares of the steps over which the `trapezoid` rate rises and falls


class ClassifierSettings(DetectorSettings):
    backbone: Annotated[str, AfterValidator(check_backbone)] = Field(
        default="resnet50.tv_in1k", description="a timm model name, such as resnet50.tv_in1k"
    )
    pretrained: bool = Field(default=True, description="true to start from the backbone's published weights")
    pool: Literal["own", "avg"] = Field(default="own", description="own, or avg for the mean over a ViT's patches")
    tune: Literal["all", "norm", "none"] = Field(
        default="all", description="all, norm for only the norm layers and head, or none for a head on frozen features"
    )
    freeze_stats: bool = Field(default=False, description="true to keep the batch norm statistics that it starts with")
    optimizer: Literal["adamw", "sgd"] = Field(default="adamw", description="adamw, or sgd with momentum 0.9")
    weight_decay: float = Field(default=0.01, ge=0, description="a number such as 0.01")
    schedule: Literal["cosine", "plateau", "trapezoid"] = Field(
        default="cosine", description="cosine, trapezoid, or plateau to divide lr by 10 on one"
    )
    clip: float = Field(default=0, ge=0, description="the largest norm of a step's gradient, or 0 for any")
    score_mirrored: bool = Field(default=False, description="true to average a face's score with its mirror image's")
    texture: bool = Field(default=False, description="true to add a score of the face's fine texture to the logit")

    @field_validator("texture")
    @classmethod
    def _needs_training(cls, texture: bool, info: ValidationInfo) -> bool:
        if texture and info.data.get("tune") == "none":
            raise ValueError("it needs tune to be all or norm")
        return texture


class Classifier(Normalising):
    """A backbone with one logit on top, and the texture score if the settings ask for it."""

    def __init__(self, settings: ClassifierSettings, pretrained: bool) -> None:
        super().__init__(settings.backbone)
        size = settings.image_size
        self.backbone = create_at_size(settings.backbone, size, pretrained)
        with failing_at_size(settings.backbone, size):
            width = self._width(size)
        if settings.pool == "avg":
            with failing_as(f"{settings.backbone} cannot average its patches", "Set pool to own."):
                self.backbone.reset_classifier(0, global_pool="avg")
                width = self._width(size)
        self.head = nn.Linear(width, 1)
        self.texture = Texture(size, pretrained) if settings.texture else None

    @torch.no_grad()
    def _width(self, size: int) -> int:
        _, width = self.backbone.eval()(torch.zeros(1, 3, size, size)).shape
        return int(width)

    def freeze_all_but_norms(self) -> None:
        nn.init.zeros_(self.head.weight)  # a backbone that barely moves cannot undo a random start
        self.backbone.requires_grad_(False)
        for layer in self.backbone.modules():
            # By name, since timm has norm layers of its own that derive from none of PyTorch's.
            if "Norm" in type(layer).__name__:
                for weights in layer.parameters(recurse=False):
                    weights.requires_grad_(True)

    def forward(self, images: Tensor) -> Tensor:
        features = self.backbone(self.normalise(images))
        # Not as a matrix product, which autocast would do in bf16. Its logits would tie.
        return (features.float() * self.head.weight).sum(dim=1) + self.head.bias


class Classifying(Detector):
    settings_type = ClassifierSettings
    settings: ClassifierSettings
    network: Classifier | Probe
    schedule: LRScheduler

    def __init__(self, settings: ClassifierSettings, to_train: bool) -> None:
        super().__init__(settings, to_train)
        if settings.tune == "none":
            self.network = Probe(settings.backbone, settings.image_size, settings.pretrained)
            if self.network.frozen.sha256:
                self.public_weights = {"frozen.backbone": self.network.frozen.sha256}
        else:
            self.network = Classifier(settings, to_train and settings.pretrained)
            if to_train and settings.tune == "norm":
                self.network.freeze_all_but_norms()
        if to_train and settings.pretrained:
            names = [settings.backbone, TEXTURE_BACKBONE] if settings.texture else [settings.backbone]
            self.pretrained_sources = {name: get_weights_source(name) for name in names}

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        for layer in self.modules():
            if self.settings.freeze_stats and isinstance(layer, nn.modules.batchnorm._BatchNorm):
                layer.eval()
        return self

    def solve(self, crops: Crops, rows: pd.DataFrame) -> Solution | None:
        if not isinstance(self.network, Probe):
            return None
        count = None if self.settings.epoch_faces == "all" else self.settings.epoch_faces
        sources = self.sources(crops, varied_faces(rows, count, self.settings.seed))
        with self.autocast(self.network.head.weight.device):
            head, scores = self.network.solve(sources, self.store)
            plain = self.select_calibration_sources(crops, rows)
            plain_reals = self.network.score_out_of_fold(head, plain, self.store) if plain else None
        losses = {
            loss: self.validation_loss(scores[column].to_numpy(), scores["label"].to_numpy())
            for loss, column in (("loss", "fitted"), ("val_loss", "score"))
        }
        return Solution(scores, len(sources), losses | {"ridge": head.ridge}, plain_reals)

    def select_calibration_sources(self, crops: Crops, rows: pd.DataFrame) -> list[Source]:
        """Return the plain real faces that set a probe's threshold, if `sources` are not plain faces."""
        return []

    def sources(self, crops: Crops, rows: pd.DataFrame) -> list[Source]:
        """What a probe is solved from. Here that is each face as it is scored, so models share its features."""

        def images(face: int) -> list[np.ndarray]:
            return self.examples(crops[face], self.settings, np.random.default_rng(0), "score")

        return [Source(row.video, str(row.group), [row.label], partial(images, row.face)) for row in rows.itertuples()]

    def start_training(self, device: torch.device, steps: int) -> None:
        options = {**self.optimizer_options(device), "weight_decay": self.settings.weight_decay}
        self.tuned = [weights for weights in self.parameters() if weights.requires_grad]
        self.optimizer = (
            torch.optim.SGD(self.tuned, momentum=0.9, **options)
            if self.settings.optimizer == "sgd"
            else torch.optim.AdamW(self.tuned, capturable=device.type == "cuda", **options)
        )
        if self.settings.schedule == "plateau":
            self.schedule = ReduceLROnPlateau(self.optimizer, factor=0.1, patience=5)
        elif self.settings.schedule == "cosine":
            self.schedule = CosineAnnealingLR(self.optimizer, self.settings.epochs)
        else:
            self.schedule = LambdaLR(
                self.optimizer, lambda step: min(1, (step + 1) / (WARM_UP * steps), (1 - step / steps) / COOL_DOWN)
            )

    def prepare(self, batches: Iterable[tuple[Tensor, Tensor]]) -> None:
        if isinstance(self.network, Classifier) and self.network.texture:
            self.network.texture.fit(batches)

    def train_step(self, images: Tensor, labels: Tensor) -> dict[str, Tensor]:
        with self.autocast(images.device):
            logits = self.network(images)
        loss = F.binary_cross_entropy_with_logits(logits, labels)
        self.optimizer.zero_grad()
        loss.backward()
        if self.settings.clip:
            nn.utils.clip_grad_norm_(self.tuned, self.settings.clip)
        self.optimizer.step()
        return {"loss": loss}

    def scores(self, images: Tensor) -> dict[str, Tensor]:
        scores = self._scores_of(images)
        if not self.settings.score_mirrored:
            return scores
        return {name: (scores[name] + values) / 2 for name, values in self._scores_of(images.flip(2)).items()}

    def _scores_of(self, images: Tensor) -> dict[str, Tensor]:
        with self.autocast(images.device):
            if isinstance(self.network, Probe):
                return {"score": self.network(images, self.store)}
            logits = self.network(images)
        if not self.network.texture:
            return {"score": logits}
        texture = self.network.texture(images)
        return {"score": logits + texture, "backbone_score": logits, "texture_score": texture}

    def validation_loss(self, scores: np.ndarray, labels: np.ndarray) -> float:
        """Cross-entropy, with the classes weighted equally as they are in training."""
        reals, fakes = scores[labels == 0], scores[labels == 1]
        return float(np.logaddexp(0, reals).mean() + np.logaddexp(0, -fakes).mean()) / 2

    def after_step(self, losses: dict[str, float]) -> None:
        if isinstance(self.schedule, LambdaLR):
            self.schedule.step()

    def after_epoch(self, validation_loss: float) -> None:
        if isinstance(self.schedule, ReduceLROnPlateau):
            self.schedule.step(validation_loss)
        elif isinstance(self.schedule, CosineAnnealingLR):
            self.schedule.step()
