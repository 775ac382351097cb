"""All that training needs to go on after it was stopped, and to end with the weights of an unbroken run."""

import time
from dataclasses import dataclass, field
from math import inf
from pathlib import Path
from typing import Any

import torch

from crossfake.core.errors import UserError
from crossfake.core.files import whole_file
from crossfake.detectors.base import Detector

PAUSE = 100  # train for this many times as long as the last save took, so that saving costs a hundredth
LEAST_SECONDS = 1


@dataclass
class State:
    step: int = 0  # how many are done, over all epochs
    losses: list[dict[str, float]] = field(default_factory=list)  # of each step of this epoch
    curves: list[dict[str, float]] = field(default_factory=list)  # of each finished epoch
    best_loss: float = inf
    best_epoch: int = 0
    best_weights: dict[str, torch.Tensor] = field(default_factory=dict)
    best_scores: list[float] = field(default_factory=list)  # of the validation images


class Checkpoint:
    def __init__(self, folder: Path, detector: Detector, device: torch.device) -> None:
        self.path, self.device = folder / "checkpoint.pt", device
        parts = {"detector": detector, "optimizer": detector.optimizer, "schedule": getattr(detector, "schedule", None)}
        self.parts = {name: part for name, part in parts.items() if part is not None}
        self.due = time.monotonic() + LEAST_SECONDS

    def load(self) -> State:
        if not self.path.exists():
            return State()
        saved = torch.load(self.path, map_location=self.device, weights_only=True)
        if saved["device"] != self.device.type:  # the optimiser's state is of one kind of device
            print(f"Starting again, since the checkpoint is from {saved['device']}.", flush=True)
            return State()
        for name, part in self.parts.items():
            part.load_state_dict(saved[name])
        torch.set_rng_state(saved["random"].cpu())
        if self.device.type == "cuda":
            torch.cuda.set_rng_state(saved["cuda_random"].cpu(), self.device)
        print(f"Going on from step {saved['state']['step']}.", flush=True)
        return State(**saved["state"])

    def save_if_due(self, state: State) -> None:
        if (start := time.monotonic()) < self.due:
            return
        saved: dict[str, Any] = {name: part.state_dict() for name, part in self.parts.items()}
        saved |= {"state": vars(state), "device": self.device.type, "random": torch.get_rng_state()}
        if self.device.type == "cuda":
            saved["cuda_random"] = torch.cuda.get_rng_state(self.device)
        try:
            with whole_file(self.path) as file:
                torch.save(saved, file)
        except RuntimeError:  # PyTorch's word for any failed write
            raise UserError(f"Could not write {self.path}. Free some disk space, and run again to go on.") from None
        self.due = time.monotonic() + max(LEAST_SECONDS, PAUSE * (time.monotonic() - start))
