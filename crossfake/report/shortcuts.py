"""Say in plain words what the audit found, and which cells that touches."""

from typing import Any

from crossfake.evaluation.matrix import Cell
from crossfake.report.notes import listed

DOUBTFUL = 0.7  # an AUC that would matter, if it were known not to be chance


def shortcut_words(test: str, learnt_from: list[str], audits: dict[str, Any]) -> Cell:
    """`learnt_from` are the datasets whose fakes the cell's model was trained on."""
    flagged = {name: audits[name] for name in (test, *learnt_from) if audits[name]["shortcut"]}
    if not flagged:
        return {"shortcut": None, "shortcut_notes": []}
    name, found = next(iter(flagged.items()))
    words = f"{'' if name == test else 'trained on a '}shortcut: {', '.join(found['properties'][:3])}"
    return {"shortcut": words, "shortcut_notes": [describe_audit(*pair) for pair in flagged.items()]}


def describe_audit(dataset: str, found: dict[str, Any]) -> str:
    if found["auc"] is None:
        return f"{dataset} could not be audited for shortcuts. That takes both classes, in clips that differ."
    auc = f"an AUC of {found['auc']:.2f}"
    auc += "" if found["auc_low"] is None else f" [{found['auc_low']:.2f}, {found['auc_high']:.2f}]"
    if not found["shortcut"] and found["auc"] >= DOUBTFUL:
        return f"{dataset} has too few clips to tell a shortcut from chance. Without the face, they give {auc}."
    if not found["shortcut"]:
        return f"No shortcut was found in {dataset}. Without the face, its clips' properties give {auc}."
    remedy = f" To pass both classes through one encoder, run: crossfake add {dataset} PATH --reencode 23"
    return (
        f"{dataset} has a shortcut: its real and fake clips differ in {listed(found['properties'])}. Without the face, "
        f"its clips' properties give {auc}. A high AUC on it may measure that, and a model that is trained on it may "
        f"learn that.{remedy * bool({'container', 'codec'} & {*found['properties']})}"
    )
