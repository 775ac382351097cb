"""Where a classifier looks: at one layer, the score's gradient times how far each place's features are from their mean.

That is the first-order change in the score if a place held the average of the picture. It needs no more than a grid of
features, so it serves a CNN and a ViT alike. Places that lower the score get no heat.
"""

from math import isqrt

import cv2
import numpy as np
import torch
from torch import Tensor, nn

from crossfake.detectors.base import Detector
from crossfake.detectors.classifier import Classifying
from crossfake.detectors.probe import Probe

LEAST_SIDE = 7  # places along a side. A coarser grid would say little
DEPTH = 5 / 8  # in a ViT, where patches still reach the class token


def heat_map(detector: Detector, image: np.ndarray) -> np.ndarray | None:
    """(size, size) from 0 to 1 for one (size, size, RGB) input, or None if this is no classifier with such a grid."""
    if not isinstance(detector, Classifying):
        return None
    network, seen = detector.network, list[Tensor]()
    backbone = network.frozen.backbone if isinstance(network, Probe) else network.backbone
    if not (found := _layer(backbone, len(image), network.frozen.blocks[0] if isinstance(network, Probe) else None)):
        return None

    def keep(layer: nn.Module, inputs: object, output: Tensor) -> Tensor:
        seen.append(output.detach().requires_grad_())  # so nothing before it is differentiated
        return seen[0].clone()  # the next layer may work in place

    images = torch.from_numpy(image[None]).to(network.head.weight.device)
    with found[0].register_forward_hook(keep), torch.enable_grad(), detector.eval().autocast(images.device):
        score = network.score(network.frozen.views(images)) if isinstance(network, Probe) else network(images)
    features, gradient = (
        _by_place(part[0].detach(), found[1]) for part in (seen[0], torch.autograd.grad(score, seen)[0])
    )
    side = isqrt(len(features))  # any class tokens come first
    features, gradient = features[-side * side :], gradient[-side * side :]
    heat = (gradient * (features - features.mean(dim=0))).sum(dim=1).view(side, side).cpu().numpy()
    heat = cv2.GaussianBlur(cv2.resize(heat, image.shape[:2]), (0, 0), len(image) / side / 2).clip(0)
    return heat / max(heat.max(), 1e-30)


def overlay(image: np.ndarray, heat: np.ndarray) -> np.ndarray:
    """The picture in grey, with the heat on it in colour."""
    grey = 0.8 * cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)[..., None]
    colours = cv2.applyColorMap((255 * heat).astype(np.uint8), cv2.COLORMAP_AUTUMN)[..., ::-1]
    return (grey + (colours - grey) * 0.75 * heat[..., None]).astype(np.uint8)


def _layer(backbone: nn.Module, size: int, last: int | None) -> tuple[nn.Module, int] | None:
    """The deepest layer with a fine enough grid, up to number `last`, and its number of channels."""
    levels = list(getattr(backbone, "feature_info", []))
    if len({level["reduction"] for level in levels}) == 1 and last is None:
        last = max(0, round(DEPTH * len(levels)) - 1)
    levels = levels if last is None else levels[: last + 1]
    fine = [level for level in levels if size / level["reduction"] >= LEAST_SIDE] or levels[-1:]
    modules = dict(backbone.named_modules())
    return (modules[fine[-1]["module"]], fine[-1]["num_chs"]) if fine and fine[-1]["module"] in modules else None


def _by_place(features: Tensor, channels: int) -> Tensor:
    """(places, channels), from channels first or last."""
    is_first = features.dim() == 3 and features.shape[0] == channels and features.shape[1] == features.shape[2]
    return (features.flatten(1).T if is_first else features.flatten(0, -2)).float()
