"""Two checks of a study's trained models: `python -m benchmarks.trained DATASET [PICTURE]`, in the study.

How far do the saved graphs move each model's AUC on the dataset's test set? And does GANomaly
reconstruct its real test faces, and flag them once they carry a patch of noise? PICTURE shows some.
"""

import sys
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from sklearn.metrics import roc_auc_score

from crossfake.core.tables import read_table
from crossfake.detectors.base import cut_input
from crossfake.detectors.ganomaly import Ganomaly
from crossfake.evaluation.cell import by_video, deciding_faces
from crossfake.faces.store import FaceStore
from crossfake.study import paths
from crossfake.training.devices import place
from crossfake.training.model_file import load_model
from crossfake.training.scorer import FEATURES, Scorer, tabulate
from crossfake.training.scoring import score_rows
from crossfake.video.pictures import encode_png


def compare_precisions(path: Path, store: FaceStore, test: pd.DataFrame) -> None:
    detector, scorer = load_model(path), Scorer(path, FEATURES)
    detector.settings = detector.settings.model_copy(update={"precision": "fp32"})
    ways = {
        "as the pipeline scores": tabulate(test, scorer.view.track_faces, partial(scorer.score, store.crops)),
        "PyTorch in fp32": score_rows(detector, store.crops, test),
    }
    for way, scores in ways.items():
        frame, video = (
            roc_auc_score(rows["label"], rows["score"]) for rows in (scores, by_video(deciding_faces(scores)))
        )
        distinct = f"{scores['score'].nunique()} distinct of {len(scores)} scores"
        print(f"{path}, {way}: frame AUC {frame:.4f}, video AUC {video:.4f}, {distinct}", flush=True)


@torch.no_grad()
def try_noise_patches(detector: Ganomaly, store: FaceStore, reals: pd.DataFrame, picture: Path | None) -> None:
    device, rng = place(detector), np.random.default_rng(0)
    clean = np.stack([cut_input(*store.read(face), detector.settings) for face in reals["face"][:1000]])
    patched, side = clean.copy(), clean.shape[1] // 4
    for image in patched:
        y, x = rng.integers(0, 3 * side, 2)
        image[y : y + side, x : x + side] = rng.integers(0, 256, (side, side, 3))
    images = torch.from_numpy(np.concatenate([clean, patched])).to(device)
    errors = torch.cat([detector.scores(batch)["score"] for batch in images.split(32)]).cpu().numpy()
    baseline = (clean / 127.5).var(axis=0).mean()
    print(f"Squared error on {len(clean)} real faces: {errors[: len(clean)].mean():.4f}; of their mean: {baseline:.4f}")
    print(f"AUC of patched against clean: {roc_auc_score(np.repeat([0, 1], len(clean)), errors):.3f}")
    if picture:
        x, copy, *_ = detector.reconstruct(images[:: max(1, len(images) // 10)])
        sheet = torch.cat([torch.cat(list(row), dim=2) for row in (x, copy)], dim=1)
        picture.write_bytes(encode_png(((sheet.permute(1, 2, 0) + 1) * 127.5).byte().cpu().numpy()))


def main(dataset: str, picture: str | None = None) -> None:
    store, test = FaceStore(paths.faces(dataset)), read_table(paths.splits(dataset)).query("split == 'test'")
    for path in sorted(Path().glob(str(paths.model("*", "*")))):
        compare_precisions(path, store, test)
        if isinstance(detector := load_model(path), Ganomaly):
            try_noise_patches(detector, store, test.query("label == 0"), Path(picture) if picture else None)


if __name__ == "__main__":
    main(*sys.argv[1:])
