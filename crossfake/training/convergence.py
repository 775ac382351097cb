"""Judge from the validation loss, and never from an AUC, whether more training would still change a model."""

from collections.abc import Sequence
from math import ceil

CONVERGED = 0.02  # the largest late gain of a model that has converged
FLOOR = 0.05  # of the first epoch's loss. A loss near zero can halve for ever and change nothing.


def late_gain(losses: Sequence[float], patience: int = 1) -> float | None:
    """The share by which the lowest loss fell in the last quarter of the epochs, or in the last `patience` if more.

    None if there were too few epochs to tell.
    """
    window = max(patience, ceil(len(losses) / 4))
    if len(losses) < max(4, window + 1):
        return None
    gain = min(losses[:-window]) - min(losses)
    return gain and gain / max(abs(min(losses)), FLOOR * abs(losses[0]), 1e-12)


def has_converged(gain: float | None) -> bool:
    return gain is not None and gain <= CONVERGED
