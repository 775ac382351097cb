"""Score faces with a detector in PyTorch, each independently of the others in its batch."""

from collections import defaultdict
from math import ceil

import numpy as np
import pandas as pd
import torch

from crossfake.core.progress import progress
from crossfake.detectors.base import Detector, Purpose
from crossfake.faces.crops import Crops
from crossfake.training.batches import Batches
from crossfake.training.devices import place
from crossfake.training.scorer import check_finite, tabulate

BATCH_SIZE = {"cpu": 8, "cuda": 64}


def score_rows(detector: Detector, crops: Crops, rows: pd.DataFrame) -> pd.DataFrame:
    """The table of scores for some rows of a split."""
    return tabulate(
        rows, detector.settings.track_faces, lambda faces: score_faces(detector, crops, faces, place(detector))
    )


@torch.no_grad()
def score_faces(
    detector: Detector, crops: Crops, faces: np.ndarray, device: torch.device, purpose: Purpose = "score"
) -> pd.DataFrame:
    """A row per face. To validate, a row per image that the detector makes of it."""
    made = detector.images_per_face(purpose)
    # The last batch is filled up with repeats, since another batch size can round differently.
    size = BATCH_SIZE[device.type] // made
    plan = np.resize(faces, (ceil(len(faces) / size), size))
    detector.eval()
    # Scores stay on the device until the end, so that a GPU is not waited for after each batch.
    columns: dict[str, torch.Tensor] = defaultdict(lambda: torch.empty(len(plan), size * made, device=device))
    batches = progress(Batches(crops, plan, detector, purpose).on(device), len(plan), "Scoring")
    for step, images in enumerate(batches):
        for name, values in detector.scores(images).items():
            columns[name][step] = values
    scores = pd.DataFrame({name: values.flatten().cpu().numpy() for name, values in columns.items()}, dtype=float)
    return check_finite(scores.head(len(faces) * made), detector.name)
