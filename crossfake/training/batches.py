"""Make batches of network inputs. A batch depends only on the seed and its number, never on which worker made it."""

from collections.abc import Iterator
from math import ceil

import numpy as np
import torch
from torch.utils.data import DataLoader, Dataset

from crossfake.core import machine
from crossfake.detectors.base import Detector, DetectorSettings, Purpose
from crossfake.faces.crops import Crops


class Batches(Dataset[torch.Tensor]):
    """Item `step` is made of the faces in row `step` of `plan`, as (n, size, size, RGB) uint8."""

    def __init__(self, crops: Crops, plan: np.ndarray, detector: Detector, purpose: Purpose) -> None:
        self.crops, self.plan, self.purpose = crops, plan, purpose
        self.kind, self.settings = type(detector), detector.settings

    def __len__(self) -> int:
        return len(self.plan)

    def __getitem__(self, step: int) -> torch.Tensor:
        rng = np.random.default_rng([self.settings.seed, step, self.purpose != "train"])
        made = (
            self.kind.examples(self.crops[face], self.settings, rng, purpose=self.purpose) for face in self.plan[step]
        )
        return torch.from_numpy(np.stack([image for images in made for image in images]))

    def on(self, device: torch.device, first: int = 0) -> Iterator[torch.Tensor]:
        """The batches from number `first` on, each on `device`."""
        # On a CPU the network already has every core. A GPU is fed by worker processes.
        # They are not persistent, since PyTorch can wait five seconds for each of those at exit.
        workers = min(machine.workers(), 12, len(self) // 4) if device.type == "cuda" else 0
        loader = DataLoader(
            self,
            batch_size=None,
            sampler=range(first, len(self)),
            num_workers=workers,
            # Forked workers start at once, and know a user's detector class, which no other process could import.
            multiprocessing_context="fork" if workers else None,
            pin_memory=workers > 0,
            generator=torch.Generator(),  # or it would draw from the generator that the network uses
        )
        return (images.to(device, non_blocking=True) for images in loader)


def training_plan(labels: np.ndarray, settings: DetectorSettings) -> np.ndarray:
    """(epochs, steps, batch) positions in `labels`, with the classes taking turns.

    An epoch is as long as the data, or as `epoch_faces`, rounded up to whole batches. Each class is shuffled and used
    up before any of its faces comes again, so the smaller class repeats and the larger one is spread over epochs.
    """
    batch = min(settings.batch_size, len(labels))
    faces = len(labels) if settings.epoch_faces == "all" else settings.epoch_faces
    shape = (settings.epochs, ceil(faces / batch), batch)
    rng, classes = np.random.default_rng(settings.seed), np.unique(labels)
    plan = np.empty(np.prod(shape), np.int32)
    for turn, label in enumerate(classes):
        members, slots = np.flatnonzero(labels == label), plan[turn :: len(classes)]
        for start in range(0, len(slots), len(members)):
            slots[start : start + len(members)] = rng.permutation(members)[: len(slots) - start]
    return plan.reshape(shape)
