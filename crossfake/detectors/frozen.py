"""The features of a backbone that is never trained, and the store that keeps them.

- They come from the blocks between five eighths and five sixths of its depth. Earlier blocks describe the camera and
  the codec, and later ones the person.
- Each of those blocks gives two views of an image: the class token, or the mean of a map that has none, and the mean
  over the face.
- On a CPU each image goes through alone, so its features never depend on which others had to be computed.
- The store names features by a hash of the image, in a folder named by all else that decides them. So any model and
  any cell may use them, and training that was stopped goes on where it was.
"""

import hashlib
import threading
import zlib
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext, suppress
from functools import cache
from inspect import signature
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.overrides import TorchFunctionMode

from crossfake.core.code import AT_START, fingerprint
from crossfake.core.machine import library_versions
from crossfake.detectors.backbone import Normalising, create_at_size, failing_as, failing_at_size
from crossfake.faces.weights import backbone_config

DEPTHS = np.linspace(5 / 8, 5 / 6, 6)
FACE_RADIUS, FACE_WIDTH, FACE_DROP = 0.36, 0.8, 0.05  # of an oval, in picture heights, as in `texture`

_CONVERTING = threading.Lock()


class Frozen(Normalising):
    def __init__(self, backbone: str, size: int, pretrained: bool) -> None:
        super().__init__(backbone)
        self.name, self.size, config = backbone, size, backbone_config(backbone)
        self.backbone, self.blocks, self.widths = _truncated(backbone, size, pretrained)
        self.has_token = bool(getattr(self.backbone, "num_prefix_tokens", 0)) and (
            "return_prefix_tokens" in signature(self.backbone.forward_intermediates).parameters
        )
        self.sha256 = None  # random weights have no hash and no store, since a model file replaces them after this
        if pretrained:
            # At another size timm resamples some weights, and machines would round those differently.
            resampled = config.fixed_input_size and size != config.input_size[-1]
            published = _truncated(backbone, config.input_size[-1], True)[0] if resampled else self.backbone
            self.sha256 = _hash_weights(published)

        self.is_converted = False

    def __reduce__(self) -> tuple[Any, ...]:
        """A cluster's worker loads the published weights itself, once."""
        assert self.sha256, "random weights stay in their process"
        return _published, (self.name, self.size)

    def forward(self, images: Tensor, store: Path | None) -> Tensor:
        """(n, sum of `widths`) in fp16, on the CPU."""
        names = [hashlib.sha256(image.tobytes()).hexdigest() for image in images.cpu().numpy()]
        folder = store / self.name / self._key(images.device.type) if store and self.sha256 else None
        known = {name: found for name in names if folder and (found := _read(folder, name)) is not None}
        step = 1 if images.device.type == "cpu" else len(images)
        for start in range(0, len(images), step):
            if any(name not in known for name in names[start : start + step]):
                rows = self.views(images[start : start + step]).half().cpu().numpy()
                for name, row in zip(names[start:], rows, strict=False):
                    known[name] = row
                    if folder:
                        _write(folder, name, row)
        return torch.from_numpy(np.stack([known[name] for name in names]))

    def views(self, images: Tensor) -> Tensor:
        device = images.device.type
        with _CONVERTING:
            if torch.is_autocast_enabled(device) and not self.is_converted:
                self._convert(device)
        options = {"return_prefix_tokens": True} if self.has_token else {}
        with failing_at_size(self.name, self.size):
            outputs = self.backbone.eval().forward_intermediates(
                self.normalise(images), indices=self.blocks, stop_early=True, intermediates_only=True, **options
            )
        views = []
        with torch.autocast(device, enabled=False):
            for output in outputs:
                grid, tokens = output if self.has_token else (output, None)
                patches = _standardised(grid.flatten(2).mT)
                views.append(patches.mean(dim=1) if tokens is None else _standardised(tokens[:, 0]))
                views.append(_face_weights(grid.shape[-1]).to(patches) @ patches)
        return torch.cat(views, dim=1)

    def _convert(self, device: str) -> None:
        for layer in self.backbone.modules():
            if isinstance(layer, nn.Linear):
                layer.bfloat16()  # or autocast would convert the weights again for each image
            elif device == "cpu" and hasattr(layer, "fused_attn"):
                layer.fused_attn = False  # plain attention is a tenth faster there, over so few tokens
        self.is_converted = True

    def _key(self, device: str) -> str:
        return _store_key(self.sha256, device, torch.is_autocast_enabled(device))


@cache
def _store_key(*how: object) -> str:
    return hashlib.sha256(repr([how, fingerprint(AT_START, [__name__]), library_versions()]).encode()).hexdigest()[:16]


@cache
def _published(name: str, size: int) -> Frozen:
    return Frozen(name, size, pretrained=True)


def _truncated(name: str, size: int, pretrained: bool) -> tuple[Any, list[int], list[int]]:
    """The backbone up to the last block that is used, the numbers of those blocks, and the width of each view."""
    with _LoadedInPlace() if pretrained else nullcontext():
        backbone = create_at_size(name, size, pretrained)
    with failing_as(f"{name} does not give the features of its blocks", "Choose another, or set tune to norm."):
        blocks = sorted({max(0, round(share * len(backbone.feature_info)) - 1) for share in DEPTHS})
        widths = [backbone.feature_info[block]["num_chs"] for block in blocks for _ in range(2)]
        backbone.prune_intermediate_layers(blocks)
    return backbone.requires_grad_(False), blocks, widths


class _LoadedInPlace(TorchFunctionMode):
    """Parameters are never filled, and take over the published weights without a copy. That saves seconds on ViT-L."""

    def __torch_function__(self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name, target = getattr(func, "__name__", ""), args[0] if args else (kwargs or {}).get("tensor")
        if not isinstance(target, nn.Parameter) or not name.endswith("_") or name.endswith("__"):
            return func(*args, **kwargs or {})
        if name == "copy_":
            target.data = args[1].to(target.dtype).expand_as(target)
        return target


def _hash_weights(backbone: nn.Module) -> str:
    """Of their values alone, since timm may rename them."""
    arrays = (weights.detach().contiguous().numpy() for weights in backbone.state_dict().values())
    with ThreadPoolExecutor() as threads:
        digests = threads.map(lambda array: hashlib.sha256(array.data).digest(), arrays)
        return hashlib.sha256(b"".join(sorted(digests))).hexdigest()


def _standardised(tokens: Tensor) -> Tensor:
    return F.layer_norm(tokens.float(), tokens.shape[-1:])


def _face_weights(side: int) -> Tensor:
    """(side * side) weights that average a square map over the face."""
    places = (torch.arange(side) + 0.5) / side - 0.5
    radii = torch.hypot(places / FACE_WIDTH, places[:, None] - FACE_DROP).flatten()
    inside = radii <= radii.min().clamp(min=FACE_RADIUS)
    return inside / inside.sum()


def _read(folder: Path, name: str) -> np.ndarray | None:
    """None also for a file that is damaged, or that another stage is still writing."""
    with suppress(FileNotFoundError):
        data = (folder / name[:2] / name).read_bytes()
        if len(data) > 4 and data[:4] == zlib.crc32(data[4:]).to_bytes(4):
            return np.frombuffer(data[4:], "<f2")
    return None


def _write(folder: Path, name: str, row: np.ndarray) -> None:
    data = row.astype("<f2").tobytes()
    with suppress(FileNotFoundError):  # `crossfake clean` is clearing the folder
        (folder / name[:2]).mkdir(parents=True, exist_ok=True)
        (folder / name[:2] / name).write_bytes(zlib.crc32(data).to_bytes(4) + data)
