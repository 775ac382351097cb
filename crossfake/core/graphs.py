"""Run a PyTorch network on a CPU through OpenVINO, without importing PyTorch again.

- Importing PyTorch and timm takes seconds, which every stage and worker would pay. So a network is traced once, and its
  graph is kept in the user's cache folder, under a hash of the code and libraries that made it.
- A graph is kept without the weights that a model file holds, so it serves every model of that shape.
- Each run has one thread, so its result does not depend on how many cores there are. Callers bring the threads.
- It runs in fp32. OpenVINO would use bf16 on a CPU that has it, and the effect of that on an AUC is unmeasured.
"""

import hashlib
import sys
import threading
import warnings
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from zipfile import ZipFile

import numpy as np

from crossfake.core.code import AT_START, fingerprint
from crossfake.core.files import get_cache_directory, whole_file
from crossfake.core.machine import library_versions

sys.modules.setdefault("openvino.tools.ovc", None)  # type: ignore[arg-type]  # it reports each import to Intel

import openvino as ov  # noqa: E402
from openvino import opset13  # noqa: E402

Graph = tuple[bytes, bytes]  # OpenVINO's XML, and its constants
NO_GRAPH = b"", b""

_core = cache(ov.Core)


def saved_graph(modules: list[str], shape: object, make: Callable[[], Graph]) -> Graph:
    """The graph of the network that the code in `modules` builds from `shape`. `make` traces it if it is not kept."""
    key = repr([shape, fingerprint(AT_START, [*modules, __name__]), library_versions()])
    path = get_cache_directory() / "graphs" / f"{hashlib.sha256(key.encode()).hexdigest()[:32]}.zip"
    # The archive has a checksum of each part. Damage to its directory can raise nearly any exception.
    with suppress(Exception), ZipFile(path) as kept:
        return kept.read("xml"), kept.read("bin")
    xml, constants = make()
    with suppress(OSError), whole_file(path) as file, ZipFile(file, "w") as kept:
        kept.writestr("xml", xml)
        kept.writestr("bin", constants)
    return xml, constants


def trace(network: Any, example: Any, shape: list[int], outputs: list[str], left_out: Mapping[str, str]) -> Graph:
    """`shape` is that of the uint8 input, with -1 where it varies. `left_out` renames the weights to leave out."""
    import torch
    from openvino.frontend import FrontEndManager
    from openvino.frontend.pytorch.fx_decoder import TorchFXPythonDecoder

    varying = {axis: torch.export.Dim.AUTO for axis, size in enumerate(shape) if size < 0}
    with torch.no_grad(), warnings.catch_warnings(action="ignore"):
        program = torch.export.export(network, (example,), dynamic_shapes=(varying,))
        program = program.run_decompositions({})  # or OpenVINO misreads some networks, such as ViTs
        decoder = TorchFXPythonDecoder(program.module(check_guards=False))
        frontend = FrontEndManager().load_by_framework("pytorch")
        model = frontend.convert(frontend.load(decoder))
    # The constants have no names, but they share the weights' memory.
    names = {values.data_ptr(): left_out.get(name) for name, values in network.state_dict().items()}
    (pixels,) = model.get_parameters()
    pixels.set_partial_shape(ov.PartialShape(shape))
    pixels.set_element_type(ov.Type.u8)
    for node in model.get_ordered_ops():
        if node.get_type_name() == "Constant" and (name := names.get(node.data.ctypes.data)):
            model.add_parameters([gap := opset13.parameter(node.shape, node.get_element_type(), name=name)])
            ov.utils.replace_node(node, gap)
            gap.friendly_name = name
    model.validate_nodes_and_infer_types()
    for output, name in zip(model.outputs, outputs, strict=True):
        output.tensor.set_names({name})
    with TemporaryDirectory() as folder:
        ov.serialize(model, xml := Path(folder, "graph.xml"))
        return xml.read_bytes(), xml.with_suffix(".bin").read_bytes()


def cpu_has_bf16() -> bool:
    return "BF16" in _core().get_property("CPU", "OPTIMIZATION_CAPABILITIES")


class Runner:
    """Calls a graph with its `weights` put back, from up to `threads` threads at once."""

    def __init__(self, graph: Graph, weights: Mapping[str, np.ndarray], threads: int = 1) -> None:
        core = _core()
        model = core.read_model(*graph)
        for gap in model.get_parameters()[1:]:
            if (values := weights[gap.friendly_name]).shape != tuple(gap.shape):
                raise KeyError(gap.friendly_name)
            ov.utils.replace_node(gap, opset13.constant(values, shared_memory=values.ndim > 0))
            model.remove_parameter(gap)
        options = {"NUM_STREAMS": threads, "INFERENCE_NUM_THREADS": threads, "ENABLE_CPU_PINNING": False}
        self.compiled = core.compile_model(model, "CPU", options | {"INFERENCE_PRECISION_HINT": "f32"})
        self.weights, self.own = weights, threading.local()  # it reads the weights in place
        self.names = [output.any_name for output in self.compiled.outputs]

    def __call__(self, pixels: np.ndarray) -> dict[str, np.ndarray]:
        if not hasattr(self.own, "request"):
            self.own.request = self.compiled.create_infer_request()
        request = self.own.request
        request.set_input_tensor(ov.Tensor(np.ascontiguousarray(pixels), shared_memory=True))
        return dict(zip(self.names, request.infer().to_tuple(), strict=True))
