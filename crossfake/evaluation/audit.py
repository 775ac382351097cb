"""Can a dataset's classes be told apart without looking at a face? If so, a detector can score well by doing that.

- The model is a ridge regression on a clip's properties, cross-validated by the split's groups. There is one on all the
  properties, and one on each.
- The same is done for shuffled labels. Each shuffle's best model sets the bar, so trying many raises no false alarm.
- A shuffle keeps together the clips of one recording and class, and those of a group that has only one class.
- Its predictions are linear in the labels, so all shuffles are solved at once.
"""

from typing import Any

import numpy as np
import pandas as pd

from crossfake.datasets.clips import CLASSES
from crossfake.evaluation.matrix import rounded
from crossfake.evaluation.resampling import auc_interval, plain_auc
from crossfake.faces.boxes import sizes
from crossfake.faces.store import FaceStore

ALL = "all"
FOLDS, SHUFFLES, RIDGE = 5, 399, 3
FALSE_ALARMS = 0.02  # the largest p-value of a shortcut
USEFUL = 0.6  # and its lowest AUC. A large dataset shows differences that are too small for any model to use
FEW_VALUES, BINS = 12, 5  # a property with more values than that is cut into this many parts
MOST_CLIPS = 4000  # a sample of so many recordings' clips tells as much as the whole


def clip_properties(store: FaceStore) -> pd.DataFrame:
    """By `video`. Finding the faces has measured them all."""
    clips, rows = store.clips_with_faces().set_index("video"), store.crops.rows
    properties = {
        "container": clips["container"],
        "codec": clips["codec"],
        "bits per pixel": clips["bits_per_pixel"],
        "resolution": np.sqrt(clips["width"] * clips["height"]).round(),
        "frame rate": clips["frame_rate"],
        "length": clips["length"],
        "face size": sizes(rows["box"][clips["first_face"] + clips["main_faces"] // 2]).max(axis=1),
        "background brightness": clips["brightness"],
        "background sharpness": clips["sharpness"],
        "share of frames with a face": clips["main_faces"] / clips["frames"],
    }
    return pd.DataFrame(properties)


def audit(clips: pd.DataFrame, properties: pd.DataFrame) -> dict[str, Any]:
    """`clips` has `video`, `label`, `group`, `source` and `subject`."""
    rng, found = (
        np.random.default_rng(0),
        dict[str, Any](shortcut=False, auc=None, auc_low=None, auc_high=None, p_value=None),
    )
    sources = pd.factorize(clips["source"])[0]
    clips = clips[rng.permutation(sources.max() + 1)[sources] <= sources.max() * MOST_CLIPS / len(clips)]
    # A test-only dataset may be one group, and still holds recordings that can be left out.
    labels, groups = (
        clips["label"].to_numpy(),
        pd.factorize(clips["group" if clips["group"].nunique() > 1 else "source"])[0],
    )
    properties = properties.loc[clips["video"]].loc[:, lambda table: table.nunique(dropna=False) > 1]
    if len({*labels}) < 2 or groups.max() < 1 or properties.columns.empty:
        return found | {"properties": [], "by_class": {}}

    features = {name: _features(values) for name, values in properties.items()}
    features[ALL] = np.hstack(list(features.values()))
    targets = np.column_stack([labels, _shuffles(labels, groups, pd.factorize(clips["source"])[0], rng)]).astype(float)
    folds = (rng.permutation(groups.max() + 1) % FOLDS)[groups]
    fits = {name: _cross_validate(columns, targets - targets.mean(axis=0), folds) for name, columns in features.items()}
    bar = np.max([agreement for _, agreement in fits.values()], axis=0)
    p_values = {name: float((bar >= agreement[0] - 1e-9).mean()) for name, (_, agreement) in fits.items()}
    aucs = {name: plain_auc(labels, predicted) for name, (predicted, _) in fits.items()}

    telling = sorted(
        (name for name in fits if p_values[name] <= FALSE_ALARMS and aucs[name] >= USEFUL), key=lambda name: -aucs[name]
    )
    named = [name for name in telling if name != ALL]
    if telling and not named:  # only together do they tell
        named = sorted(properties, key=lambda name: -aucs[name])[:2]
    low, high = auc_interval(labels, fits[ALL][0], pd.factorize(clips["subject"])[0]) or (None, None)
    figures = {"auc": aucs[ALL], "auc_low": low, "auc_high": high, "p_value": min(p_values.values())}
    return (
        found
        | {key: rounded(value) for key, value in figures.items()}
        | {
            "shortcut": bool(telling),
            "properties": named,
            "by_class": {name: {"auc": rounded(aucs[name]), **_by_class(properties[name], labels)} for name in named},
        }
    )


def _parts(values: pd.Series) -> pd.Series:
    """Each value as a word: itself if there are few, or else the range that it is in."""
    if not pd.api.types.is_numeric_dtype(values):
        return values.fillna("unknown")
    part = values if values.nunique() <= FEW_VALUES else (values.rank(method="min") - 1) * BINS // values.count()
    ends = values.groupby(part).agg(["min", "max"])
    names = {at: f"{low:.4g}" if low == high else f"{low:.4g} to {high:.4g}" for at, low, high in ends.itertuples()}
    return part.map(names).fillna("unknown")


def _features(values: pd.Series) -> np.ndarray:
    columns = pd.get_dummies(_parts(values)).to_numpy(float)
    if pd.api.types.is_numeric_dtype(values):
        columns = np.column_stack([columns, 3 * values.rank(pct=True).fillna(0.5)])
    return columns - columns.mean(axis=0)


def _cross_validate(features: np.ndarray, targets: np.ndarray, folds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The out-of-fold predictions of the first column of `targets`, and each column's correlation with its own."""
    predicted, products, squares = np.empty(len(folds)), 0, 0
    gram, moments = features.T @ features + RIDGE * np.eye(features.shape[1]), features.T @ targets
    for fold in np.unique(folds):
        rows = features[folds == fold]
        own_gram, own_moments = rows.T @ rows, rows.T @ targets[folds == fold]
        weights = np.linalg.solve(gram - own_gram, moments - own_moments)
        predicted[folds == fold] = rows @ weights[:, 0]
        products, squares = (
            products + (weights * own_moments).sum(axis=0),
            squares + (weights * (own_gram @ weights)).sum(axis=0),
        )
    return predicted.round(9), products / np.sqrt(squares * np.square(targets).sum(axis=0) + 1e-12)


def _shuffles(labels: np.ndarray, groups: np.ndarray, sources: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """(clips, SHUFFLES). A group with both classes is shuffled within itself, and the others swap with each other."""
    is_mixed = pd.Series(labels).groupby(groups).transform("nunique").to_numpy() > 1
    keys = np.column_stack([np.where(is_mixed, groups, -1), np.where(is_mixed, sources, groups), labels])
    units, unit_of = np.unique(keys, axis=0, return_inverse=True)  # in order of the first column
    order = np.argsort(units[:, 0] + rng.random((SHUFFLES, len(units))), axis=1)
    return units[order, 2].T[unit_of]


def _by_class(values: pd.Series, labels: np.ndarray) -> dict[str, dict[str, int]]:
    parts = _parts(values)
    names = parts.iloc[np.argsort(values.rank(na_option="bottom").to_numpy(), kind="stable")].unique()
    return {
        word: {name: int((parts[labels == label] == name).sum()) for name in names} for label, word in CLASSES.items()
    }
