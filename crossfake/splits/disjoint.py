"""Identity-disjoint splits that leave out some clips, for datasets whose groups cannot be assigned whole."""

import pandas as pd

from crossfake.core.errors import UserError
from crossfake.splits.groups import deal_groups, find_linked, link_groups, shuffle_names

MIN_IDENTITIES = 2  # of a stratum in one split, since a swap takes two


def split_around_test_set(clips: pd.DataFrame, val_share: float, seed: int) -> pd.Series:
    """Keep the dataset's own test set, and leave out each other clip that is linked to it.

    Its validation set is kept if it shares no group with the training set, and is drawn anew otherwise.
    """
    splits = clips["official"].astype("string")
    is_test = splits.isin(["test"])
    remaining = clips[splits.notna() & ~find_linked(clips, is_test)]
    if not _has_every_class(remaining, clips):
        raise UserError(
            "No real clip or no fake clip is left to train on without the identities of this dataset's own test set. "
            "Run `crossfake add NAME PATH --split-by person` for a new identity-disjoint split, or "
            "`--split-by official` to keep its split, whose in-domain metrics are then marked as overlapping."
        )
    remaining = remaining.assign(group=link_groups)
    train, val = (remaining[remaining["official"] == name] for name in ("train", "val"))
    is_usable = _has_every_class(train, clips) and _has_every_class(val, clips)
    splits = splits.where(is_test)
    if is_usable and not train["group"].isin(val["group"]).any():
        splits.update(remaining["official"])
    else:
        splits.update(deal_groups(remaining, {"val": val_share}, seed))
    return splits


def split_within_strata(clips: pd.DataFrame, shares: dict[str, float], seed: int) -> pd.Series | None:
    """Give each split its share of every stratum's identities, and leave out the fakes that join two splits.

    Returns None if some split would lack a class.
    """
    split_of: dict[str, str] = {}
    for _, stratum in clips.groupby("stratum"):
        identities = _order_identities(stratum, seed)
        counts = {name: max(MIN_IDENTITIES, round(share * len(identities))) for name, share in shares.items()}
        if sum(counts.values()) + MIN_IDENTITIES <= len(identities):
            split_of.update(zip(identities, (name for name in counts for _ in range(counts[name])), strict=False))
    splits = clips["subject"].map(split_of).astype("string").fillna("train")
    donor_splits = clips["donor"].map(split_of).astype("string").fillna("train")
    splits = splits.mask(clips["donor"].isin(clips["subject"]) & (donor_splits != splits))
    for held_out, others in (("test", ["val", "train"]), ("val", ["train"])):
        splits = splits.mask(splits.isin(others) & find_linked(clips, splits.isin([held_out])))
    is_complete = all(_has_every_class(clips[splits.isin([name])], clips) for name in ("train", *shares))
    return splits if is_complete else None


def _order_identities(clips: pd.DataFrame, seed: int) -> list[str]:
    """Shuffle them, with one of its donors after each, so that even two neighbours have a fake."""
    donors = clips[clips["donor"].isin(clips["subject"])].groupby("subject")["donor"].unique()
    ordered: dict[str, None] = {}
    for identity in shuffle_names(clips["subject"].unique(), seed):
        if identity not in ordered:
            ordered[identity] = None
            unused = (donor for donor in donors.get(identity, []) if donor not in ordered)
            ordered |= dict.fromkeys(shuffle_names(unused, seed)[:1])
    return list(ordered)


def _has_every_class(part: pd.DataFrame, clips: pd.DataFrame) -> bool:
    return bool(part["label"].nunique() == clips["label"].nunique())
