"""How far bf16 moves a model's AUC: `python -m benchmarks.precision MODEL_FILE DATASET...`, in a study.

A CPU without bf16 instructions emulates them: each matrix product takes bf16 operands, accumulates in fp32 and rounds
its result to bf16, as the instructions do.
"""

import sys
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import pandas as pd
import torch
from sklearn.metrics import roc_auc_score
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_map_only

from crossfake.core.tables import read_table
from crossfake.detectors.base import has_native_bf16
from crossfake.evaluation.cell import by_video, deciding_faces
from crossfake.faces.store import FaceStore
from crossfake.study import paths
from crossfake.training.devices import place
from crossfake.training.model_file import load_model
from crossfake.training.scorer import FEATURES
from crossfake.training.scoring import score_rows

MATRIX_PRODUCTS = {torch.ops.aten.convolution, torch.ops.aten.mm, torch.ops.aten.addmm, torch.ops.aten.bmm}


class EmulatedBf16(TorchDispatchMode):
    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func.overloadpacket in MATRIX_PRODUCTS and args[0].dtype == torch.bfloat16:
            return func(*tree_map_only(torch.Tensor, torch.Tensor.float, args), **kwargs or {}).bfloat16()
        return func(*args, **kwargs or {})


def score_at_precision(path: Path, dataset: str, use_bf16: bool) -> pd.DataFrame:
    detector = load_model(path, FEATURES)
    device = place(detector)
    detector.autocast = lambda device: torch.autocast(device.type, torch.bfloat16, enabled=use_bf16)  # type: ignore[method-assign]
    rows = read_table(paths.splits(dataset)).query("split == 'test'")
    with EmulatedBf16() if use_bf16 and not has_native_bf16(device) else nullcontext():
        return deciding_faces(score_rows(detector, FaceStore(paths.faces(dataset)).crops, rows))


def main(path: str, *datasets: str) -> None:
    for dataset in datasets:
        tables = [score_at_precision(Path(path), dataset, use_bf16) for use_bf16 in (False, True)]
        for level, pair in (("frame", tables), ("video", list(map(by_video, tables)))):
            fp32, bf16 = (roc_auc_score(rows["label"], rows["score"]) for rows in pair)
            print(
                f"{path} on {dataset}, {level} AUC: fp32 {fp32:.4f}, bf16 {bf16:.4f} ({bf16 - fp32:+.4f})", flush=True
            )


if __name__ == "__main__":
    main(*sys.argv[1:])
