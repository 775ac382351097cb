"""A classifier with `tune: none`: a frozen backbone, and a linear head that is solved without gradients."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn

from crossfake.core.machine import one_thread_each
from crossfake.core.progress import progress
from crossfake.detectors.discriminant import Head, solve_head
from crossfake.detectors.frozen import Frozen
from crossfake.jobs.pool import map_faces


class Source(NamedTuple):
    """A face to solve the head from."""

    video: str
    group: str
    labels: Sequence[int]
    images: Callable[[], list[np.ndarray]]  # one for each label


class Probe(nn.Module):
    def __init__(self, backbone: str, size: int, pretrained: bool) -> None:
        super().__init__()
        self.frozen = Frozen(backbone, size, pretrained)
        self.head = nn.Linear(sum(self.frozen.widths), 1).requires_grad_(False)

    def forward(self, images: Tensor, store: Path | None) -> Tensor:
        return self.score(self.frozen(images, store))

    def score(self, features: Tensor) -> Tensor:
        features = features.to(self.head.weight)
        return (features * self.head.weight).sum(dim=1) + self.head.bias  # a matrix product would be done in bf16

    def solve(self, sources: list[Source], store: Path | None) -> tuple[Head, pd.DataFrame]:
        """Set the head. The table has a row per image, with its out-of-fold `score` and its `fitted` one."""
        rows, parts = _tabulate_sources(sources), self._compute_features(sources, store)
        with torch.autocast("cpu", enabled=False):
            features = torch.cat(parts)
            head = solve_head(features, self.frozen.widths, rows["label"].to_numpy(), rows["group"].to_numpy())
            fitted = torch.cat([part.float() @ head.weights[0] + head.bias for part in parts])
        self.head.load_state_dict({"weight": head.weights, "bias": head.bias})
        return head, rows.assign(score=head.out_of_fold, fitted=fitted.numpy())

    def score_out_of_fold(self, head: Head, sources: list[Source], store: Path | None) -> pd.DataFrame:
        """Return a row per image, with the `score` of a head that was solved without its group."""
        parts = self._compute_features(sources, store)
        with torch.autocast("cpu", enabled=False):
            scores = [head.score_out_of_fold(part, source.group) for part, source in zip(parts, sources, strict=True)]
        return _tabulate_sources(sources).assign(score=torch.cat(scores).double().numpy())

    def _compute_features(self, sources: list[Source], store: Path | None) -> list[Tensor]:
        device = self.head.weight.device
        work = partial(_features, self.frozen, store, device, torch.is_autocast_enabled(device.type))
        if device.type != "cpu":
            return [work(source.images()) for source in progress(sources, len(sources), "Computing features")]
        with one_thread_each():
            return list(map_faces(work, _Images(sources), "Computing features", local=not self.frozen.sha256))


def _tabulate_sources(sources: list[Source]) -> pd.DataFrame:
    images = [(source.video, source.group, label) for source in sources for label in source.labels]
    return pd.DataFrame(images, columns=["video", "group", "label"])


class _Images(Sequence[list[np.ndarray]]):
    """Those of each source, made when they are asked for."""

    def __init__(self, sources: list[Source]) -> None:
        self.sources = sources

    def __len__(self) -> int:
        return len(self.sources)

    def __getitem__(self, at: Any) -> Any:
        return self.sources[at].images()


def _features(frozen: Frozen, store: Path | None, device: torch.device, bf16: bool, images: list[np.ndarray]) -> Tensor:
    with torch.autocast(device.type, torch.bfloat16, enabled=bf16, cache_enabled=False):  # each thread has its own
        return frozen(torch.from_numpy(np.stack(images)).to(device), store)


def varied_faces(rows: pd.DataFrame, count: int | None, seed: int) -> pd.DataFrame:
    """Up to `count` rows. The classes take turns, the subjects of each class do, and so do each subject's videos."""
    rows = rows.sample(frac=1, random_state=seed)
    for turns in (["video"], ["label", "subject"], ["label"]):
        rows = rows.iloc[np.argsort(rows.groupby(turns).cumcount().to_numpy(), kind="stable")]
    return rows[:count]
