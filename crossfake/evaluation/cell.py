"""The figures of one cell: AUC, average precision, error rates and the ROC curve. Fake is the positive class."""

import numpy as np
import pandas as pd

from crossfake.evaluation.matrix import DECIMALS, Cell, Key, levels_of, rounded
from crossfake.evaluation.resampling import auc_interval, equal_error_rate, plain_auc

FALSE_ALARMS = (1, 5)  # percentages. Each needs so many real videos that one of them is at most that share
MEASURES = ("auc", "auc_low", "auc_high", "ap", "eer", *(f"tpr_at_{percent}" for percent in FALSE_ALARMS))


def drop_seen_identities(scores: pd.DataFrame) -> pd.DataFrame:
    """Leave out the videos of identities that the model saw in another dataset."""
    return scores[~scores["seen_identity"]].drop(columns="seen_identity") if "seen_identity" in scores else scores


def deciding_faces(scores: pd.DataFrame) -> pd.DataFrame:
    """The faces that a cell's metrics use: of each video of an unseen identity, the track with the highest mean score.

    That is how `predict` judges a video.
    """
    scores = drop_seen_identities(scores)
    if not scores["track"].any():
        return scores
    means = scores.groupby(["video", "track"])["score"].mean().sort_values(ascending=False, kind="stable")
    deciding = means.reset_index().drop_duplicates("video").set_index("video")["track"]
    return scores[scores["track"] == scores["video"].map(deciding)]


def by_video(scores: pd.DataFrame) -> pd.DataFrame:
    """A video's score is the mean over the faces of its deciding track."""
    rules = {name: "mean" if name.endswith("score") else "first" for name in scores.columns.drop("video")}
    return scores.groupby("video").agg(rules)


def evaluate_cell(scores: pd.DataFrame) -> Cell:
    """Figures for frames and for videos; with several manipulation methods, also each one's fakes against all reals."""
    levels = levels_of(scores.attrs["cell"])
    cell = figures(scores, levels) | scores.attrs["cell"]
    if "method" in scores and len(methods := sorted(scores["method"].dropna().unique())) > 1:
        main = scores[["video", "label", "subject", "score"]]
        cell["methods"] = {
            name: figures(main[(scores["method"] == name) | (main["label"] == 0)], levels) for name in methods
        }
    return cell


def evaluate_complete(scores: pd.DataFrame) -> Cell:
    """Return the metrics of a table of scores with its seen identities, as papers report them."""
    complete = deciding_faces(scores[["video", "track", "label", "subject", "score"]])
    return figures(complete, levels_of(scores.attrs["cell"]))


def matches_cell(scores: pd.DataFrame, cell: Cell) -> bool:
    """Return whether `cell` was computed from these deciding faces."""
    videos = by_video(scores)
    if len(videos) != cell["real_videos"] + cell["fake_videos"]:
        return False
    labels, video_scores = videos["label"].to_numpy(), videos["score"].to_numpy()
    return cell["video_auc"] is None or abs(plain_auc(labels, video_scores) - cell["video_auc"]) < 1e-4


def figures(scores: pd.DataFrame, levels: tuple[str, ...]) -> Cell:
    """Those of any other level than `levels` are None."""
    names, videos = [name for name in scores.columns if name.endswith("score")], by_video(scores)
    cell: Cell = {}
    real_videos = int((videos["label"] == 0).sum())
    for name in names:
        for level, rows in (("frame", scores), ("video", videos)):
            arrays = rows["label"].to_numpy(), rows[name].to_numpy(), pd.factorize(rows["subject"])[0]
            found = measures(*arrays, real_videos) if level in levels else {}
            cell |= {f"{name.removesuffix('score')}{level}_{key}": rounded(found.get(key)) for key in MEASURES}
    for unit, rows in (("frames", scores if "frame" in levels else scores[:0]), ("videos", videos)):
        fakes = int(rows["label"].sum())
        cell |= {f"real_{unit}": len(rows) - fakes, f"fake_{unit}": fakes}
    return cell | {"subjects": scores["subject"].nunique()}


def roc_table(scores: dict[Key, pd.DataFrame]) -> pd.DataFrame:
    """The frame-level ROC curve of each cell that has both classes."""
    rows = [
        (*key, *point)
        for key, cell in scores.items()
        if cell["label"].nunique() == 2 and "frame" in levels_of(cell.attrs["cell"])
        for point in zip(*roc_points(cell["label"].to_numpy(), cell["score"].to_numpy()), strict=True)
    ]
    return pd.DataFrame(rows, columns=["model", "train", "test", "fpr", "tpr"]).round(DECIMALS)


def measures(labels: np.ndarray, scores: np.ndarray, subjects: np.ndarray, real_videos: int) -> dict[str, float | None]:
    if len(np.unique(labels)) < 2:
        return {}
    low, high = auc_interval(labels, scores, subjects) or (None, None)
    false_alarms, hits = roc_curve(labels, scores)
    found, wrong = hits * labels.sum(), false_alarms * (len(labels) - labels.sum())
    rates = {f"tpr_at_{percent}": percent / 100 + 1e-9 for percent in FALSE_ALARMS if real_videos * percent >= 100}
    return {
        "auc": float(np.trapezoid(hits, false_alarms)),
        "auc_low": low,
        "auc_high": high,
        "ap": float(np.diff(hits) @ (found[1:] / (found + wrong)[1:])),
        "eer": equal_error_rate(false_alarms, hits),
        **{key: float(hits[false_alarms <= rate].max()) for key, rate in rates.items()},
    }


def roc_curve(labels: np.ndarray, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """False and true positive rates at each score, from 0 to 1. scikit-learn would take a second to import."""
    ranks = np.unique(-scores, return_inverse=True)[1]
    reals, fakes = (np.r_[0, np.bincount(ranks, labels == label).cumsum()] for label in (0, 1))
    return reals / reals[-1], fakes / fakes[-1]


def roc_points(labels: np.ndarray, scores: np.ndarray, most: int = 100) -> tuple[np.ndarray, np.ndarray]:
    """False and true positive rates at up to `most` corners of the curve, evenly spread along it."""
    curve = np.stack(roc_curve(labels, scores))
    is_corner = np.r_[True, np.abs(np.diff(curve, 2)).max(axis=0) > 1e-12, True]
    false_alarms, hits = curve[:, is_corner]
    kept = np.unique(np.searchsorted(false_alarms + hits, np.linspace(0, 2, most)))
    return false_alarms[kept], hits[kept]
