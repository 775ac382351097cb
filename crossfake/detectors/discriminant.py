"""Linear discriminants, which are solved in one step and repeat exactly."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from crossfake.core.errors import UserError

RIDGES = (0.1, 0.3, 1.0, 3.0)  # one is added to the variances of the standardised features
FOLDS = 5
TIE = 0.01  # AUCs this close are as good as equal, and the larger ridge holds up better on other footage


class Head(NamedTuple):
    weights: Tensor
    bias: Tensor
    ridge: float
    out_of_fold: np.ndarray  # each row's score from a head that was solved without its group
    fold_heads: dict[str, tuple[Tensor, Tensor]]  # the weights and bias of that head, by group

    def score_out_of_fold(self, features: Tensor, group: str) -> Tensor:
        """Score further images of `group` with a head that has seen none of it."""
        weights, bias = self.fold_heads.get(group, (self.weights[0], self.bias[0]))
        return features.float() @ weights + bias


def discriminants(rows: Tensor, fake: Tensor, ridges: Sequence[float]) -> tuple[Tensor, Tensor]:
    """Per ridge, the weights and bias of a score that is zero midway between the classes, in units of their spread."""
    scale = rows.std(dim=0) + 1e-6
    reals, fakes = rows[~fake] / scale, rows[fake] / scale
    spread = (reals.T.cov(correction=0) + fakes.T.cov(correction=0)) / 2
    gap, middle = fakes.mean(dim=0) - reals.mean(dim=0), (fakes.mean(dim=0) + reals.mean(dim=0)) / 2
    weights = torch.stack([torch.linalg.solve(spread + ridge * torch.eye(len(scale)), gap) for ridge in ridges])
    weights /= (weights @ gap).sqrt().clamp(min=1e-6)[:, None]
    return weights / scale, -weights @ middle


def solve_head(features: Tensor, widths: list[int], labels: np.ndarray, groups: np.ndarray) -> Head:
    """The mean of a discriminant for each view, with the ridge whose AUC is highest on groups that were left out."""
    from sklearn.metrics import roc_auc_score  # scoring need not wait for it

    def solve(rows: np.ndarray, ridges: Sequence[float]) -> tuple[Tensor, Tensor]:
        fake = torch.from_numpy(labels[rows] == 1)
        solved = [discriminants(view[rows].double(), fake, ridges) for view in features.split(widths, dim=1)]
        weights, biases = zip(*solved, strict=True)
        return torch.cat(weights, dim=1).float() / len(widths), torch.stack(biases).float().mean(dim=0)

    scores = np.empty((len(RIDGES), len(labels)))
    fold_heads: dict[str, tuple[Tensor, Tensor]] = {}
    for left_out in _folds(labels, groups):
        weights, biases = solve(~left_out, RIDGES)
        fold_heads |= dict.fromkeys(groups[left_out], (weights, biases))
        scores[:, left_out] = (features[left_out].float() @ weights.T + biases).T.numpy()
    aucs = np.array([roc_auc_score(labels, row) for row in scores])
    best = np.flatnonzero(aucs >= aucs.max() - TIE)[-1]
    weights, bias = solve(np.ones(len(labels), bool), [RIDGES[best]])
    chosen = {group: (fold_weights[best], biases[best]) for group, (fold_weights, biases) in fold_heads.items()}
    return Head(weights, bias, RIDGES[best], scores[best], chosen)


def _folds(labels: np.ndarray, groups: np.ndarray) -> Iterator[np.ndarray]:
    """Which rows each fold leaves out. Groups are dealt in turn, so each class is spread over the folds."""
    _, codes, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    has_fakes, has_reals = (np.bincount(codes, labels == label) > 0 for label in (1, 0))
    # Groups of fakes alone come first, then those with both classes, and then those of reals alone.
    folds = (np.argsort(np.lexsort((-sizes, ~has_fakes, has_reals))) % FOLDS)[codes]
    for fold in np.unique(folds):
        if len(np.unique(labels[folds != fold])) < 2:
            raise UserError(
                "tune: none needs each class in at least two groups of clips, to cross-validate its head. "
                "Raise epoch_faces, add videos of other people, or set tune to norm or all."
            )
        yield folds == fold
