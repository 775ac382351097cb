"""Link clips that belong on one side into groups, and deal the groups out."""

import hashlib
from collections.abc import Iterable

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from crossfake.core.errors import UserError
from crossfake.datasets.clips import CLASSES, FAKE

COMMON, MIN_REACH = 0.8, 5  # a common donor is in the fakes of this share of the subjects, and of this many


def link_subjects(clips: pd.DataFrame) -> pd.Series:
    """Who each clip shows: its named person, or else that of any clip with the same original, content or look."""
    component = _components(clips, {name: clips[name] for name in ("source", "content", "look", "look_twin")})
    names = clips["target"].astype("string")
    shared = names.groupby(component).transform("first").fillna(_first(clips["source"], component))
    return names.fillna(shared).groupby(clips["content"]).transform("first")  # a copy is not a second subject


def link_groups(clips: pd.DataFrame) -> pd.Series:
    """Each clip's group. A shared person, original, content or look links clips; the first subject names them."""
    return _first(clips["subject"], _components(clips, _list_links(clips)))


def find_linked(clips: pd.DataFrame, selected: pd.Series) -> pd.Series:
    """Return which clips share a person, an original or their content directly with a `selected` clip."""
    is_linked = pd.Series(False, clips.index)
    for values in _list_links(clips).values():
        values = values.dropna()
        is_linked.loc[values.index[values.isin(values[selected.loc[values.index].to_numpy()])]] = True
    return is_linked


def _list_links(clips: pd.DataFrame) -> dict[str, pd.Series]:
    """Return the values that link clips, by their type. Each is indexed by its clip, which can have several."""
    donors = clips["donor"].mask(clips["donor"].isin(common_donors(clips)))
    links = {name: clips[name] for name in ("subject", "content")}
    links["person"] = pd.concat([clips["target"], donors])
    links["source"] = pd.concat([clips[name] for name in ("source", "donor_source", "likely_source", "namesake")])
    return links


def common_donors(clips: pd.DataFrame) -> list[str]:
    """The one or two people whose faces were put onto nearly everyone. Linking by them would leave a single group."""
    fakes = clips[clips["label"] == FAKE]
    reach, subjects = fakes.groupby("donor")["subject"].nunique(), fakes["subject"].nunique()
    common = sorted(reach.index[reach >= max(MIN_REACH, COMMON * subjects)])
    return common if len(common) <= 2 else []


def _components(clips: pd.DataFrame, links: dict[str, pd.Series]) -> np.ndarray:
    """Clips are connected if they share a value in any of `links`."""
    things = pd.concat([f"{kind}:" + values.dropna().astype(str) for kind, values in links.items()])
    rows, columns = clips.index.get_indexer(things.index), len(clips) + pd.factorize(things)[0]
    graph = coo_array((np.ones(len(things)), (rows, columns)), shape=(columns.max() + 1,) * 2)
    return connected_components(graph, directed=False)[1][: len(clips)]


def _first(names: pd.Series, component: np.ndarray) -> pd.Series:
    ordered = pd.DataFrame({"name": names, "component": component}).sort_values("name")
    return ordered.groupby("component")["name"].transform("first").reindex(names.index)


def shuffle_names(names: Iterable[str], seed: int) -> list[str]:
    """Order by a hash of each name, so that two datasets with the same people agree on who tests."""
    return sorted(names, key=lambda name: hashlib.sha256(f"{seed}:{name}".encode()).digest())


def deal_groups(clips: pd.DataFrame, shares: dict[str, float], seed: int) -> pd.Series:
    """Each clip's side: one in `shares`, which gets about that share of the last class (the fakes), or else train.

    Every side gets every class, and the largest group trains. Groups without fakes follow the shares
    that the fakes reached, so that each side has the same mix of them.
    """
    counts = pd.get_dummies(clips["label"]).groupby(clips["group"]).sum()  # a row per group, a column per class
    counts = counts.loc[shuffle_names(counts.index, seed)]
    side_of, leading = _first_groups(counts, shares), counts.iloc[:, -1]
    reached = _fill(side_of, leading[leading > 0].to_dict(), shares)
    _fill(side_of, counts[leading == 0].sum(axis=1).to_dict(), reached)
    return clips["group"].map(side_of)


def _first_groups(counts: pd.DataFrame, shares: dict[str, float]) -> dict[str, str]:
    """Give each side every class: a group that has them all if one is left, else a group for each."""
    side_of: dict[str, str] = {}
    for side in ("train", *shares):
        free = counts.drop(index=list(side_of))
        whole = free[(free > 0).all(axis=1)]
        for groups in [whole] if len(whole) else [free[free[label] > 0] for label in counts]:
            if groups.empty:
                raise _too_few(counts, 1 + len(shares))
            if side == "train":
                side_of[groups.sum(axis=1)[::-1].idxmax()] = side
            else:
                sizes = groups.iloc[:, -1]
                fitting = sizes.index[sizes <= 2 * shares[side] * counts.iloc[:, -1].sum()]
                side_of[next(iter(fitting), sizes.idxmin())] = side
    return side_of


def _too_few(counts: pd.DataFrame, sides: int) -> UserError:
    found = " and ".join(f"{(counts[label] > 0).sum()} with {CLASSES[label]} clips" for label in counts)
    return UserError(
        f"Too few clips to split: it takes {sides} groups with each class, and there are {found}. Clips that share "
        f"an identity or an original form one group, and the largest is {counts.sum(axis=1).idxmax()!r}. "
        "Add videos of other people, or add the dataset again with --test-only."
    )


def _fill(side_of: dict[str, str], sizes: dict[str, int], shares: dict[str, float]) -> dict[str, float]:
    """Put each free group on the first side that it brings closer to its share. Returns the shares reached."""
    total = sum(sizes.values())
    held = {side: sum(size for group, size in sizes.items() if side_of.get(group) == side) for side in shares}
    largest = max(reversed(sizes), key=sizes.__getitem__, default=None)
    for group, size in sizes.items():
        if group not in side_of:
            short = (side for side in shares if group != largest and held[side] + size / 2 < shares[side] * total)
            side_of[group] = side = next(short, "train")
            held[side] = held.get(side, 0) + size
    return {side: held[side] / max(total, 1) for side in shares}
