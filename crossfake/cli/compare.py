"""`crossfake compare`."""

import json
import sys
from contextlib import chdir
from pathlib import Path
from typing import Any

from crossfake.evaluation.matrix import KINDS, cells, mean_key
from crossfake.evaluation.seeds import compare_groups, describe_group
from crossfake.report.tables import OVERLAP_MARK, OVERLAP_NOTE, new_console, new_table, number, signed
from crossfake.study.experiments import read_groups


def show_comparison(study: Path, revisions: list[str], level: str, as_json: bool) -> bool:
    """Returns whether every pair of groups could be paired."""
    with chdir(study):
        groups = read_groups(study, revisions)
    described = {name: describe_group(group) for name, group in groups.items()}
    differences = list(compare_groups(groups))
    if as_json:
        print(json.dumps({"groups": described, "differences": differences}, indent=2))
    else:
        _print(described, differences, level)
    for name, group in described.items():
        if tests := ", ".join(group["test_sets_differ"]):
            print(
                f"The test sets of {tests} differ between the runs of {name}, so its spread includes that.",
                file=sys.stderr,
            )
    for entry in (refusals := [entry for entry in differences if entry["refused"]]):
        print(
            f"ERROR: Refused to pair {entry['group']} with {entry['other']} on {', '.join(entry['refused'])}, because "
            "their test sets differ. Compare runs with the same datasets, frames, faces and split.",
            file=sys.stderr,
        )
    return not refusals


def _mark_overlap(text: str, is_overlapping: bool) -> str:
    return f"{text} {OVERLAP_MARK}" if is_overlapping else text


def _print(groups: dict[str, Any], differences: list[dict[str, Any]], level: str) -> None:
    console, figure = new_console(), f"{level}_auc"
    for name, group in groups.items():
        runs = group["runs"]
        console.print(f"{name}: {len(runs)} run{'s' * (len(runs) > 1)} ({', '.join(runs)})", soft_wrap=True)
        table = new_table(None, "train", "test", f"{level} AUC", "sd")
        for train, test, cell in cells(group["cells"]):
            mean, deviation = map(number, cell[figure].values())
            table.add_row(train, test, _mark_overlap(mean, cell["overlapping"]), deviation)
        for kind in KINDS:
            means = group["summary"][mean_key(kind, level)]
            mean, deviation = map(number, means.values())
            table.add_row(
                "mean", kind, _mark_overlap(mean, kind in group["overlapping_means"]), deviation, style="bold"
            )
        console.print(table, "")
        if all(cell[figure]["mean"] is None for *_, cell in cells(group["cells"])) and level == "frame":
            console.print(f"{name} has no frame AUC. For scores of whole videos, add --level video.", "")
    if any(group["overlapping_means"] for group in groups.values()):
        console.print(f"{OVERLAP_MARK} {OVERLAP_NOTE}", "", soft_wrap=True)
    if not differences:
        return
    table = new_table(f"Paired differences in mean {level} AUC", "this", "less this", *KINDS)
    for entry in differences:
        texts = []
        for means in (entry.get(kind, {}) for kind in KINDS):
            gap = [means.get(f"{level}_difference{end}") for end in ("", "_low", "_high")]
            texts.append(_mark_overlap(signed(gap), means.get("overlapping", False)))
        table.add_row(entry["group"], entry["other"], *texts)
    console.print(table, "")
    console.print(
        "Brackets hold 95% intervals over seeds and test subjects. They need five subjects in each class.",
        soft_wrap=True,
    )
    console.print("A pair has no figure where the two have no such cell in common.", soft_wrap=True)
    for name in (name for name, group in groups.items() if group["training"] == "unknown"):
        console.print(f"The training data of {name} is unknown, so its cells take their kind from the other's.")
    if single := [name for name, group in groups.items() if len(group["runs"]) == 1]:
        console.print(f"They cannot cover the seeds of a group with one run: {'; '.join(single)}.", soft_wrap=True)
