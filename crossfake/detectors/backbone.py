"""Check the name of a timm backbone, and give the backbone the input that it was pretrained on."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any

import timm
import torch
from torch import Tensor, nn

from crossfake.core.errors import UserError, is_out_of_memory
from crossfake.faces.weights import backbone_config, create_backbone


def check_backbone(name: str) -> str:
    if not timm.is_model(name):
        raise ValueError("timm has no such model")
    try:
        timm.models.get_pretrained_cfg(name)
    except RuntimeError:
        raise ValueError("timm has no weights with that tag") from None
    return name


def create_at_size(name: str, size: int, pretrained: bool) -> Any:
    """Without its classifier."""
    options: dict[str, Any] = {"img_size": size} if backbone_config(name).fixed_input_size else {}
    with failing_at_size(name, size):
        return create_backbone(name, pretrained, num_classes=0, **options)


def failing_at_size(name: str, size: int) -> AbstractContextManager[None]:
    return failing_as(f"{name} does not run at image_size {size}", f"Try {backbone_config(name).input_size[-1]}.")


@contextmanager
def failing_as(problem: str, advice: str) -> Iterator[None]:
    try:
        yield
    except (AssertionError, AttributeError, RuntimeError, TypeError, ValueError) as error:
        if is_out_of_memory(error):
            raise
        detail = f" ({str(error).splitlines()[0]})" if str(error) else ""
        raise UserError(f"{problem}{detail}. {advice}") from None


class Normalising(nn.Module):
    """Takes (n, size, size, RGB) bytes to what a backbone was pretrained on."""

    mean: Tensor
    std: Tensor

    def __init__(self, backbone: str) -> None:
        super().__init__()
        self.register_buffer("mean", 255 * torch.tensor(backbone_config(backbone).mean).view(3, 1, 1))
        self.register_buffer("std", 255 * torch.tensor(backbone_config(backbone).std).view(3, 1, 1))

    def normalise(self, images: Tensor) -> Tensor:
        return (images.permute(0, 3, 1, 2) - self.mean) / self.std
