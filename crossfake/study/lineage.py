"""Check by dvc.lock that some outputs belong together.

After an interrupted run or `dvc repro --single-item`, a model can stand beside a newer split than it was trained on.
Outputs belong together if their ancestors agree on the hash of every file.
"""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from crossfake.core.errors import UserError
from crossfake.study import paths


def check_lineage(locked: dict[str, Any], outputs: Iterable[Path | str]) -> None:
    """`locked` are the stages of the lock files. A path that is not an output of one stage is passed over."""
    producers = defaultdict(list)
    for stage in locked.values():
        for output in stage.get("outs", []):
            producers[output["path"]].append((output.get("md5"), stage))
    # A removed stage may have written the same path, and then the lock does not tell which wrote it last.
    unique = {path: entries[0] for path, entries in producers.items() if len(entries) == 1}
    pending = [(path, unique[path][0], path) for path in map(str, outputs) if path in unique]
    versions: dict[str, tuple[str, str]] = {}  # each file's hash, and the output that has that version as an ancestor
    while pending:
        path, md5, descendant = pending.pop()
        if path in versions:
            if versions[path][0] != md5:
                raise UserError(
                    f"{descendant} and {versions[path][1]} do not belong together, because they come from different "
                    f"versions of {path}. Run `dvc repro` to bring both up to date."
                )
            continue
        versions[path] = md5, descendant
        if path in unique and unique[path][0] == md5:
            dependencies = unique[path][1].get("deps", [])
            data = (entry for entry in dependencies if Path(entry["path"]).parent != paths.fingerprint(""))
            pending.extend((entry["path"], entry.get("md5"), descendant) for entry in data)
