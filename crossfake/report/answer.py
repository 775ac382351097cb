"""The report's answer: which model generalises best, and whether the interval supports that."""

from typing import Any

from crossfake.evaluation.matrix import mean_key
from crossfake.report.tables import number, signed


def lead(differences: dict[str, Any], model: str, other: str, kind: str, level: str) -> tuple[float, Any, Any] | None:
    """How far `model` is ahead of `other` on the cells of one kind that both have, and the interval's ends."""
    forward = other in differences.get(model, {})
    entry = (differences[model][other] if forward else differences[other][model])[kind]
    if entry.get(f"{level}_difference") is None:
        return None
    gap, low, high = (entry[f"{level}_difference{end}"] for end in ("", "_low", "_high"))
    return (gap, low, high) if forward else (-gap, high and -high, low and -low)


def answer(summary: dict[str, Any], differences: dict[str, Any], titles: dict[str, str]) -> tuple[str, str, str | None]:
    """A headline, the figures behind it, and the model that leads. `titles` are their names in mid-sentence."""
    models = [model for model, means in summary.items() if means["unrelated_video_auc"] is not None]
    level = "frame" if all(summary[model]["unrelated_auc"] is not None for model in models) else "video"

    def unpaired(model: str) -> int:
        return sum(not lead(differences, model, other, "unrelated", level) for other in models if other != model)

    while len(models) > 2 and unpaired(loner := max(reversed(models), key=unpaired)):
        models.remove(loner)
    headline, figures, best = _rank(models, summary, differences, titles, level)
    if not best:
        return headline, figures, None
    for model in (model for model in summary if model not in models):
        leads = ((at, lead(differences, model, best, "unrelated", at)) for at in (level, "video"))
        found = next(((at, gap) for at, gap in leads if gap), None)
        is_unknown = found and summary[model]["unrelated_video_auc"] is None
        why = "its training data is unknown" if is_unknown else "it has no unrelated cell in common with some model"
        figures += f" {titles[model]} is not ranked, since {why}."
        if found:
            figures += f" Its {found[0]} AUC less that of {titles[best]} is {signed(found[1])}."
    return headline, figures, best


def _rank(
    models: list[str], summary: dict[str, Any], differences: dict[str, Any], titles: dict[str, str], level: str
) -> tuple[str, str, str | None]:
    def name(model: str) -> str:
        return titles[model] if titles[model] == model else titles[model][0].upper() + titles[model][1:]

    unrelated = mean_key("unrelated", level)
    if not models and any(means["cross_video_auc"] is not None for means in summary.values()):
        return (
            "No model is known to have been tested on unrelated footage.",
            "The datasets share footage, or the training data is unknown. Add another dataset.",
            None,
        )
    if not models:
        return (
            "No model was tested on another dataset.",
            "Add a second dataset to see how well the models generalise.",
            None,
        )
    if len(models) == 1:
        means = summary[models[0]]
        matched = means[mean_key("matched", level)]
        return (
            f"{name(models[0])} has a mean {level} AUC of {number(means[unrelated])} on unseen datasets.",
            f"On its own datasets it has {number(matched)}. " * (matched is not None)
            + "There is no other model to rank.",
            models[0],
        )
    # Models may have trained on different datasets, so they are ranked by paired differences and not by their means.
    closest = {}
    for model in models:
        leads = {other: lead(differences, model, other, "unrelated", level) for other in models if other != model}
        if known := {other: found for other, found in leads.items() if found}:
            closest[model] = (min(known, key=lambda other: known[other][0]), known, len(known) == len(leads))
    ranked = {model: known[other][0] for model, (other, known, complete) in closest.items() if complete}
    best = max(ranked, key=ranked.__getitem__, default=None)
    if best is None or ranked[best] < 0:
        return (
            "The models cannot be ranked.",
            "They did not all train on the same datasets. The table compares each pair on the cells that both have.",
            None,
        )
    other, known, _ = closest[best]
    gap, low, high = known[other]
    if round(gap, 3) == 0:
        return (
            f"{name(best)} and {titles[other]} are tied on unseen datasets.",
            f"On the cells that both have, their mean {level} AUCs are the same to three decimals.",
            best,
        )
    figures = (
        f"Its mean {level} AUC on unrelated datasets is {number(summary[best][unrelated])}. "
        f"On the cells that both have, it is {gap:.3f} ahead of the next best, {titles[other]}"
    )
    if low is None:
        return f"{name(best)} leads on unseen datasets, but there are too few subjects to tell.", f"{figures}.", best
    figures += f", with a 95% interval of {low:+.3f} to {high:+.3f}."
    if all(found[1] is not None and found[1] > 0 for found in known.values()):
        return f"{name(best)} generalises best, and the interval supports it.", figures, best
    if low > 0:
        return f"{name(best)} leads on unseen datasets, but its lead over a third model may be zero.", figures, best
    return f"{name(best)} leads on unseen datasets, but the interval of its lead includes zero.", figures, best
