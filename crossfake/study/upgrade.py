"""Bring a study to the installed release.

An upgrade is a three-way merge of the study, the release that made it, and the installed release. Git does the merge,
so it follows a file that moved. It does so in a scratch folder, so the whole outcome is known before anything changes.
"""

import json
import os
import shutil
import subprocess
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from packaging.version import Version

from crossfake import __version__
from crossfake.core.code import FOLDERS, ROOT, Code, read_code
from crossfake.core.errors import UserError
from crossfake.core.files import write_whole
from crossfake.study import paths
from crossfake.study.aliases import protect_aliases
from crossfake.study.folder import run_in
from crossfake.study.own import pipelines
from crossfake.study.params import migrate_params, params_text, read_params
from crossfake.study.pipeline import family_fingerprint, family_of, read_stages
from crossfake.study.release import (
    RECORD,
    blob_id,
    describe_release,
    release_files,
    released_ids,
    source_folder,
    version_of,
)


@dataclass
class Plan:
    changes: dict[str, bytes | None] = field(default_factory=dict)  # each file's new content, or None to remove it
    edits: list[str] = field(default_factory=list)  # the release's files in which the user's edit is kept
    conflicts: list[str] = field(default_factory=list)  # those that now hold both sides between markers
    stranded: list[str] = field(default_factory=list)  # those that the user edited and the release removed
    restored: list[str] = field(default_factory=list)  # those that the user removed and the release changed
    own_code: list[str] = field(default_factory=list)  # the user's own modules, which may import what has moved
    params: list[str] = field(default_factory=list)  # what changes in params.yaml
    stages: list[str] = field(default_factory=list)  # whose code or definition changes


def plan_upgrade(study: Path) -> Plan:
    if not (own := version_of(study)):
        raise UserError(f"{study} holds no copy of crossfake, so there is nothing to upgrade.")
    if Version(own) > Version(__version__):
        raise UserError(f"This study has crossfake {own}, which is newer than the installed {__version__}.")
    # Where the study is itself the installed release, only its params can be behind.
    plan = Plan() if study.samefile(ROOT) else _plan_files(study)
    params = read_params(study, oldest=1)
    if notes := migrate_params(params, source_folder() / "presets"):
        plan.params, plan.changes[str(paths.PARAMS)] = notes, params_text(params).encode()
    for name, text in pipelines(params).items():
        if not (study / name).is_file() or (study / name).read_text() != text:
            plan.changes[name] = text.encode()
    if plan.changes:
        _require_committed(study, plan)
    return plan


def apply_upgrade(study: Path, plan: Plan) -> None:
    for name, content in plan.changes.items():
        if content is not None:
            write_whole(study / name, content)
            continue
        (study / name).unlink()
        for folder in (study / parent for parent in Path(name).parents[:-1]):
            if all(path.name == "__pycache__" for path in folder.iterdir()):
                shutil.rmtree(folder)
    run_in(study, "git", "update-index", "--add", "--remove", "--", *plan.changes)  # so that no new file is forgotten
    protect_aliases(study)


def _require_committed(study: Path, plan: Plan) -> None:
    """So that git can undo the upgrade. Untracked files of the user's own are no obstacle."""
    if subprocess.run(["git", "rev-parse", "--verify", "HEAD"], cwd=study, capture_output=True).returncode:
        raise UserError("The study is not in git, which is what can undo an upgrade. Run `git init`, and commit it.")
    changed = run_in(study, "git", "status", "--porcelain", "--untracked-files=no").splitlines()
    untracked = set(run_in(study, "git", "ls-files", "--others", "--", *plan.changes).splitlines())
    if names := [*(line[3:] for line in changed), *sorted(untracked)]:
        raise UserError(
            f"The study has changes that are not committed, such as {names[0]}. "
            "Commit them first, so that git can undo the upgrade: git add --all && git commit"
        )


def _plan_files(study: Path) -> Plan:
    new = release_files()
    ids = released_ids(study, new)
    current = {name: (study / name).read_bytes() for name in ids.keys() | new.keys() if (study / name).is_file()}
    known = {blob_id(content): content for content in (*current.values(), *new.values())}
    old = {name: known[blob] if blob in known else _from_history(study, blob) for name, blob in ids.items()}
    with TemporaryDirectory(prefix="crossfake-upgrade-") as scratch:
        merged, unmerged = _merge(Path(scratch), old, current, new)
        plan = Plan(
            changes={
                name: merged.get(name) for name in sorted(current | merged) if merged.get(name) != current.get(name)
            },
            edits=sorted(name for name in new.keys() - unmerged if merged.get(name, new[name]) != new[name]),
            conflicts=sorted(name for name in unmerged if b"<<<<<<< " in merged.get(name, b"")),
        )
        plan.own_code = [name for name in read_code(study) if name.endswith(".py") and name not in current]
        rest = unmerged - set(plan.conflicts)
        plan.stranded, plan.restored = sorted(rest - new.keys()), sorted(rest & new.keys())
        if "dvc.yaml" in unmerged:
            write_whole(Path(scratch, "dvc.yaml"), new["dvc.yaml"])
        plan.stages = _changed_stages(study, read_stages(Path(scratch)), plan)
    record = (json.dumps(describe_release(new), indent=2) + "\n").encode()
    if not (study / RECORD).is_file() or (study / RECORD).read_bytes() != record:
        plan.changes[str(RECORD)] = record
    return plan


def _from_history(study: Path, blob: str) -> bytes:
    """Empty if the file was edited before its first commit. The whole file then shows as a conflict."""
    return subprocess.run(["git", "cat-file", "blob", blob], cwd=study, capture_output=True).stdout


def _merge(folder: Path, old: Code, current: Code, new: Code) -> tuple[Code, set[str]]:
    """The merged files, which are also left in `folder`, and the names of those that git could not merge."""
    env = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1"}  # none of the user's hooks, filters or signing

    def git(*words: str, check: bool = True) -> list[str]:
        settings = ["-c", "user.name=crossfake", "-c", "user.email=", "-c", "merge.directoryRenames=false"]
        done = subprocess.run(["git", *settings, *words], cwd=folder, env=env, check=check, capture_output=True)
        return done.stdout.decode().split("\0")[:-1]

    git("init")
    write_whole(folder / ".git/info/attributes", ".gitignore merge=union\n.dvcignore merge=union\n")
    release = f"crossfake-{__version__}"
    for branch, start, files in (("old", [], old), (release, ["old"], new), ("study", ["old"], current)):
        git("checkout", "-b", branch, *start)
        git("rm", "-r", "--quiet", "--ignore-unmatch", ".")
        for name, content in files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(content)
        git("add", "--all", "--force")
        git("commit", "--allow-empty", "--message", branch)
    git("merge", "--no-commit", "--no-ff", release, check=False)  # a conflict is no failure
    git("rev-parse", "--verify", "MERGE_HEAD")  # but a merge that did not start is
    merged = {name: (folder / name).read_bytes() for name in git("ls-files", "-z") if (folder / name).is_file()}
    return merged, set(git("diff", "--name-only", "-z", "--diff-filter=U"))


def _changed_stages(study: Path, after: dict[str, Any], plan: Plan) -> list[str]:
    before, code = read_stages(study), read_code(study)
    changes = {name: content for name, content in plan.changes.items() if name.partition("/")[0] in FOLDERS}
    new_code = {name: content for name, content in (code | changes).items() if content is not None}

    def is_same(name: str) -> bool:
        try:
            same_stage, family = before.get(name) == after[name], family_of(after[name]) or name
            return same_stage and family_fingerprint(code, family) == family_fingerprint(new_code, family)
        except UserError:  # a file with a conflict in it
            return False

    return [name for name in after if name != "fingerprint" and not is_same(name)]
