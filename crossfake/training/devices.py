"""Put a detector on the machine's device, set up so that runs repeat exactly.

On CUDA a training step is replayed as a graph, so that the GPU does not wait for Python to launch each kernel.
"""

import os
import warnings
from collections.abc import Callable

import torch
from torch import Tensor

from crossfake.core import machine
from crossfake.detectors.base import Detector

Step = Callable[[Tensor, Tensor], dict[str, Tensor]]

WARM_UP = 3  # ordinary steps first, in which cuDNN and the optimisers set themselves up


def place(detector: Detector) -> torch.device:
    device = torch.device(machine.device())
    machine.prepare_process()
    if device.type == "cuda":
        torch.cuda.set_device(device.index or 0)
        os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
        torch.backends.cudnn.deterministic = True
        torch.backends.cudnn.allow_tf32 = False
    detector.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    return device


def make_cuda_repeatable() -> None:
    """Backward passes need more than `place` sets. This is slow to import, so scoring does without."""
    torch.use_deterministic_algorithms(True)
    torch.utils.deterministic.fill_uninitialized_memory = False  # type: ignore[attr-defined]


def allow_nondeterministic_kernels(step: Step) -> Step:
    """Return `step`, which gives up exact repetition if it needs an operation that has no deterministic kernel."""

    def run_step(images: Tensor, labels: Tensor) -> dict[str, Tensor]:
        try:
            return step(images, labels)
        except RuntimeError as error:
            operation, is_unavailable, _ = str(error).partition(" does not have a deterministic implementation")
            if not is_unavailable:
                raise
        print(f"{operation} has no deterministic kernel, so this training will not repeat exactly.", flush=True)
        torch.use_deterministic_algorithms(True, warn_only=True)
        warnings.filterwarnings("ignore", ".* does not have a deterministic implementation")
        return step(images, labels)

    return run_step


class Replayed:
    """Does what `step` does, on inputs of one shape. Each call overwrites the last call's results."""

    def __init__(self, step: Step) -> None:
        self.step, self.calls = step, 0
        self.stream = torch.cuda.Stream()
        self.graph: torch.cuda.CUDAGraph | None = None
        self.recordable = True

    def __call__(self, images: Tensor, labels: Tensor) -> dict[str, Tensor]:
        self.calls += 1
        if self.calls <= WARM_UP or not self.recordable:
            return self._run(images, labels)
        if self.graph is None:
            self.graph, self.inputs = torch.cuda.CUDAGraph(), (images.clone(), labels.clone())
            # Thread-local, because the loader's thread pins memory meanwhile.
            with torch.cuda.graph(self.graph, stream=self.stream, capture_error_mode="thread_local"):
                self.results = self.step(*self.inputs)
        for recorded, new in zip(self.inputs, (images, labels), strict=True):
            recorded.copy_(new)
        self.graph.replay()
        return self.results

    def _run(self, images: Tensor, labels: Tensor) -> dict[str, Tensor]:
        """An ordinary step. One that waits for the GPU, as a few backbones do, cannot be recorded."""
        self.stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(self.stream), warnings.catch_warnings(record=True, action="always") as caught:
            torch.cuda.set_sync_debug_mode("warn")
            try:
                results = self.step(images, labels)
            finally:
                torch.cuda.set_sync_debug_mode("default")
        torch.cuda.current_stream().wait_stream(self.stream)
        if self.calls == WARM_UP:
            self.recordable = not any("called a synchronizing" in str(warning.message) for warning in caught or [])
        return results
