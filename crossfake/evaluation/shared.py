"""Compare cells on the videos that they all have. Cells of one test set differ by what each left out as seen."""

import pandas as pd

from crossfake.evaluation.cell import by_video
from crossfake.evaluation.matrix import Key, rounded
from crossfake.evaluation.resampling import plain_auc


def compute_shared_aucs(
    scores: dict[Key, pd.DataFrame], groups: list[list[Key]], level: str
) -> dict[Key, float | None]:
    """Return each cell's AUC on the videos that all cells have, or nothing if the `groups` compare as they are.

    A group is one model's cells of one test set. `scores` are the deciding faces.
    """
    videos = {key: frozenset(scores[key]["video"].unique()) for group in groups for key in group}
    if len({frozenset(map(videos.get, group)) for group in groups}) < 2:
        return {}
    shared, aucs = frozenset.intersection(*videos.values()), dict[Key, float | None]()
    for key in videos:
        rows = scores[key].loc[scores[key]["video"].isin(shared), ["video", "label", "score"]]
        rows = by_video(rows) if level == "video" else rows
        has_both_classes = rows["label"].nunique() == 2
        aucs[key] = rounded(plain_auc(rows["label"].to_numpy(), rows["score"].to_numpy())) if has_both_classes else None
    return aucs
