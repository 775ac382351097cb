"""GANomaly (Akcay et al., 2018): learn to reconstruct real faces, and suspect what reconstructs badly.

The score is the mean squared pixel error, as in the study. The authors' own score, the mean squared
difference of the two latents, is reported beside it. Neither is rescaled over the test set.
"""

from itertools import pairwise

import cv2
import numpy as np
import torch
from pydantic import Field, field_validator
from torch import Tensor, nn
from torch.nn import functional as F

from crossfake.detectors.base import Detector, DetectorSettings

FEATURE_WEIGHT, PIXEL_WEIGHT, LATENT_WEIGHT = 1, 50, 1
COLLAPSED = 1e-5  # a discriminator loss this low teaches the generator nothing, so the discriminator restarts


class GanomalySettings(DetectorSettings):
    latent: int = Field(default=100, ge=1, description="the length of the latent vector")
    width: int = Field(default=64, ge=1, description="the number of channels of the first convolution")

    @field_validator("image_size")
    @classmethod
    def _power_of_two(cls, size: int) -> int:
        if size & (size - 1):
            raise ValueError("GANomaly needs a power of two, such as 64 or 256")
        return size


class Generator(nn.Module):
    def __init__(self, channels: list[int], latent: int) -> None:
        super().__init__()
        self.encoder = _encoder(channels, latent)
        self.decoder = _decoder(channels, latent)
        self.second_encoder = _encoder(channels, latent)

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        latent = self.encoder(x)
        copy = self.decoder(latent)
        return copy, latent, self.second_encoder(copy)


class Ganomaly(Detector):
    name = "ganomaly"
    title = "GANomaly"
    settings_type = GanomalySettings
    one_class = True
    traceable = True

    def __init__(self, settings: GanomalySettings, to_train: bool) -> None:
        super().__init__(settings, to_train)
        halvings = settings.image_size.bit_length() - 3  # down to 4 x 4
        channels = [settings.width * 2**level for level in range(halvings)]
        self.network = Generator(channels, settings.latent)
        if to_train:
            self.discriminator = _encoder(channels, 1)
            self.apply(_initialise)

    def start_training(self, device: torch.device, steps: int) -> None:
        # Adam treats each weight alone, so one optimiser for both networks equals the authors' two.
        self.optimizer = torch.optim.Adam(
            self.parameters(), betas=(0.5, 0.999), capturable=device.type == "cuda", **self.optimizer_options(device)
        )

    def train_step(self, images: Tensor, labels: Tensor) -> dict[str, Tensor]:
        x, copy, latent, second_latent = self.reconstruct(images)
        # One discriminator pass per batch serves both losses; `inputs` keeps each loss to its own network.
        (real_features, real_logits), (copy_features, copy_logits) = self._discriminate(x), self._discriminate(copy)
        pixel_loss = F.l1_loss(copy, x)
        generator_loss = (
            FEATURE_WEIGHT * F.mse_loss(copy_features, real_features.detach())
            + PIXEL_WEIGHT * pixel_loss
            + LATENT_WEIGHT * F.mse_loss(second_latent, latent)
        )
        discriminator_loss = (F.softplus(-real_logits).mean() + F.softplus(copy_logits).mean()) / 2
        self.zero_grad()
        generator_loss.backward(inputs=list(self.network.parameters()), retain_graph=True)
        discriminator_loss.backward(inputs=list(self.discriminator.parameters()))
        self.optimizer.step()
        return {"loss": generator_loss, "pixel_loss": pixel_loss, "discriminator_loss": discriminator_loss}

    def after_step(self, losses: dict[str, float]) -> None:
        if losses["discriminator_loss"] < COLLAPSED:
            self.discriminator.apply(_initialise)

    def scores(self, images: Tensor) -> dict[str, Tensor]:
        x, copy, latent, second_latent = self.reconstruct(images)
        return {
            "score": (copy - x).square().mean(dim=(1, 2, 3)),
            "latent_score": (second_latent - latent).square().mean(dim=(1, 2, 3)),
        }

    def validation_loss(self, scores: np.ndarray, labels: np.ndarray) -> float:
        return float(scores.mean())

    def illustrate(self, images: Tensor) -> dict[str, np.ndarray]:
        x, copy, *_ = self.reconstruct(images)
        errors = (copy - x).square().mean(dim=1).sqrt()
        levels = (255 * errors / errors.max()).byte().numpy()  # one scale for all the faces
        return {
            "Reconstructions": ((copy + 1) * 127.5).round().byte().permute(0, 2, 3, 1).numpy(),
            "Reconstruction error, where brighter is larger": np.stack(
                [cv2.applyColorMap(level, cv2.COLORMAP_INFERNO)[..., ::-1] for level in levels]
            ),
        }

    def reconstruct(self, images: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """The images as (n, 3, size, size) in [-1, 1], their reconstructions, and the latent of each."""
        x = images.permute(0, 3, 1, 2) / 127.5 - 1
        with self.autocast(x.device):
            copy, latent, second_latent = self.network(x)
        return x, copy.float(), latent.float(), second_latent.float()

    def _discriminate(self, x: Tensor) -> tuple[Tensor, Tensor]:
        with self.autocast(x.device):
            features = self.discriminator[:-1](x)
            return features.float(), self.discriminator[-1](features).float()


def _encoder(channels: list[int], outputs: int) -> nn.Sequential:
    layers = [nn.Conv2d(3, channels[0], 4, 2, 1, bias=False), nn.LeakyReLU(0.2, inplace=True)]
    for narrow, wide in pairwise(channels):
        layers += [nn.Conv2d(narrow, wide, 4, 2, 1, bias=False), nn.BatchNorm2d(wide), nn.LeakyReLU(0.2, inplace=True)]
    return nn.Sequential(*layers, nn.Conv2d(channels[-1], outputs, 4, bias=False))


def _decoder(channels: list[int], latent: int) -> nn.Sequential:
    layers: list[nn.Module] = [nn.ConvTranspose2d(latent, channels[-1], 4, bias=False)]
    for wide, narrow in pairwise([*reversed(channels), 3]):
        layers += [nn.BatchNorm2d(wide), nn.ReLU(inplace=True), nn.ConvTranspose2d(wide, narrow, 4, 2, 1, bias=False)]
    return nn.Sequential(*layers, nn.Tanh())


def _initialise(layer: nn.Module) -> None:
    if isinstance(layer, nn.Conv2d | nn.ConvTranspose2d):
        nn.init.normal_(layer.weight, 0, 0.02)
    elif isinstance(layer, nn.BatchNorm2d):
        nn.init.normal_(layer.weight, 1, 0.02)
        nn.init.zeros_(layer.bias)
