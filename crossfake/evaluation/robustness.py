"""What one condition does to one cell: its figures on the degraded clips, and their paired drop from the clean ones."""

from collections.abc import Callable
from typing import Any

import pandas as pd

from crossfake.datasets.clips import CLASSES
from crossfake.evaluation.cell import deciding_faces, figures
from crossfake.evaluation.differences import Resampler, difference, with_ends
from crossfake.evaluation.matrix import LEVELS, Cell
from crossfake.evaluation.subgroups import error_rates
from crossfake.evaluation.verdicts import Thresholds


def evaluate_conditions(
    clean: pd.DataFrame, degraded: dict[str, pd.DataFrame], limits: Callable[[int], Thresholds]
) -> dict[str, Cell]:
    """By condition. A video that lost its face is counted, and is in neither side of a comparison."""
    kept = {name: scores[scores["video"].isin(clean["video"])] for name, scores in degraded.items()}
    tables: dict[Any, pd.DataFrame] = {name: deciding_faces(scores) for name, scores in (kept | {"": clean}).items()}
    resampler, found = Resampler(tables), {}
    for name, scores in kept.items():
        cell = figures(tables[name][["video", "label", "subject", "score"]], LEVELS)
        for level in LEVELS:
            both = resampler.paired(["", name], level)
            cell |= with_ends(f"{level}_drop", difference(*both) if both else None)
        before = error_rates(clean[is_left := clean["video"].isin(scores["video"])], limits)
        lost = clean[~is_left].drop_duplicates("video")["label"]
        cell |= {f"lost_{word}_videos": int((lost == label).sum()) for label, word in CLASSES.items()}
        cell |= scores.attrs["lost"] | error_rates(scores, limits)
        found[name] = cell | {"clean_video_fpr": before["video_fpr"], "how": scores.attrs["how"]}
    return found
