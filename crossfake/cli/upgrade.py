"""`crossfake upgrade`."""

import textwrap
from collections.abc import Iterator
from pathlib import Path

import typer

from crossfake import __version__
from crossfake.core.code import ROOT
from crossfake.study.release import version_of
from crossfake.study.upgrade import Plan, apply_upgrade, plan_upgrade


def upgrade_study(study: Path, dry_run: bool, ask: bool) -> bool:
    """Returns whether the study is ready to run, with no conflict to resolve."""
    plan = plan_upgrade(study)
    if study.samefile(ROOT):
        print("This command runs from the study's own code. To upgrade that, install the new release elsewhere first.")
    if not plan.changes:
        print(f"The study already has crossfake {__version__}. Nothing changes.")
        return True
    print(f"Upgrading the study from crossfake {version_of(study)} to {__version__}.", *_describe(plan), sep="\n\n")
    if dry_run or (ask and not typer.confirm("\nUpgrade now?")):
        print("\nNothing was changed.")
        return True
    apply_upgrade(study, plan)
    print("\nThe study is upgraded. `git diff HEAD` shows what changed, and `git stash` undoes it.")
    if unresolved := plan.conflicts + plan.stranded:
        print(f"Resolve the conflicts in {', '.join(unresolved)}. Then run `dvc repro`, and commit.")
    else:
        print("Next, run `dvc repro`, and commit.")
    return not unresolved


def _describe(plan: Plan) -> Iterator[str]:
    removed = sum(content is None for content in plan.changes.values())
    yield f"This writes {len(plan.changes) - removed} files and removes {removed}. Your datasets and own files stay."
    for heading, lines in (
        ("params.yaml keeps all your values.", plan.params),
        ("Your edits to these files are kept:", plan.edits),
        ("Your own code is kept. The release's CHANGELOG.md says what to change in it:", plan.own_code),
        ("You removed these files, and the release changed them, so they come back:", plan.restored),
        (
            "CONFLICT: you and the release changed the same lines of these files. Both go between markers:",
            plan.conflicts,
        ),
        (
            "CONFLICT: you edited these files, and the release removed them. They stay on disk, but nothing uses them. "
            "Move your edits into the new code, and delete them:",
            plan.stranded,
        ),
    ):
        if lines:
            yield "\n  ".join([heading, *lines])
    if not plan.stages:
        yield "No stage will re-run because of it, except the quick `fingerprint`."
        return
    stages = textwrap.fill(", ".join(plan.stages), 100, initial_indent="  ", subsequent_indent="  ")
    yield f"These stages will re-run for every dataset, as will any later stage whose input then changes:\n{stages}"
