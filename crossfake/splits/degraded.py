"""The test set of a split, among the faces that were found again in its degraded clips."""

from typing import Any

import numpy as np
import pandas as pd

from crossfake.datasets.clips import CLASSES
from crossfake.faces.store import FaceStore
from crossfake.video.conditions import Condition

ROWS = "rows.parquet"  # in the folder of the degraded faces


def degraded_rows(split: pd.DataFrame, store: FaceStore, condition: Condition) -> tuple[pd.DataFrame, dict[str, Any]]:
    """Rows like the split's, and notes: how many test frames of each class lost their face, and what was done."""
    tested, rows = split[split["split"] == "test"], store.columns("video", "frame", "track")
    rows = rows.assign(face=np.arange(len(rows)))
    rows = rows.merge(tested.drop_duplicates("video")[["video", "label", "subject", "method"]], on="video")
    # Under a split of frames, a video's other frames are no test faces.
    divided = split.loc[split["split"] != "test", "video"]
    rows = rows[_frames(rows).isin(_frames(tested)) | ~rows["video"].isin(divided).to_numpy()]
    gone = tested[~_frames(tested).isin(_frames(rows))].drop_duplicates(["video", "frame"])
    lost = {f"lost_{name}_frames": int((gone["label"] == label).sum()) for label, name in CLASSES.items()}
    alone = condition.kind == "h264" and (store.clips["container"] == "pictures").any()
    return rows, {"lost": lost, "how": "Its pictures were each encoded alone, as a keyframe." * bool(alone)}


def _frames(rows: pd.DataFrame) -> pd.MultiIndex:
    return pd.MultiIndex.from_frame(rows[["video", "frame"]])
