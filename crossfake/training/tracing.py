"""Trace a detector's scores into a graph, and use the graph only if it gives what PyTorch gives."""

import numpy as np
import torch
from torch import Tensor, nn

from crossfake.core.errors import is_out_of_memory
from crossfake.core.graphs import NO_GRAPH, Graph, Runner, trace
from crossfake.detectors.base import Detector
from crossfake.faces.crops import resize

TOLERANCE = 1e-3


class _Scores(nn.Module):
    def __init__(self, detector: Detector) -> None:
        super().__init__()
        self.detector = detector

    def forward(self, images: Tensor) -> tuple[Tensor, ...]:
        return tuple(self.detector.scores(images).values())


@torch.no_grad()
def trace_scores(detector: Detector, batch: int) -> Graph:
    """This spoils the detector's weights.

    It is traced with other weights than it is checked with, since a graph that held on to one would give another model
    of its shape wrong scores.
    """
    if not vars(type(detector)).get("traceable") or getattr(detector.settings, "texture", False):
        return NO_GRAPH
    detector.settings, size = detector.settings.model_copy(update={"precision": "fp32"}), detector.settings.image_size
    rng, own = np.random.default_rng(0), detector.network.state_dict()
    patterns = rng.integers(0, 256, (batch, 8, 8, 3), np.uint8)
    images = torch.from_numpy(np.stack([resize(pattern, size, size) for pattern in patterns]))
    expected, weights = detector.scores(images), {name: values.numpy().copy() for name, values in own.items()}
    for values in (values for values in own.values() if values.is_floating_point()):
        values.mul_(1.5).add_(0.1)
    try:
        graph = trace(
            _Scores(detector),
            255 - images,
            list(images.shape),
            list(expected),
            {f"detector.network.{name}": name for name in own},
        )
        found = Runner(graph, weights)(images.numpy())
    except Exception as error:  # OpenVINO lacks some operation, and has no one way to say so
        if isinstance(error, OSError) or is_out_of_memory(error):  # which may pass, and so must not be kept
            raise
        return NO_GRAPH
    errors = (
        np.abs(found[name] - values.numpy()).max() / (values.abs().max() + 1e-6) for name, values in expected.items()
    )
    return graph if all(error < TOLERANCE for error in errors) else NO_GRAPH
