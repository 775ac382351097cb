"""Hash what a user model's scores depend on, where DVC cannot watch it.

DVC does not look behind a link to a directory, cuts a path at `#` or `?`, knows nothing of installed packages, and
finds no untracked file from an experiment's copy of the study. So a stage writes these hashes on every run, and the
model's stages depend on them.
"""

import hashlib
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from importlib.metadata import Distribution, PackageNotFoundError, distribution, distributions
from pathlib import Path
from typing import Any

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from crossfake.core.code import list_imports
from crossfake.core.files import hash_file_cached
from crossfake.study.roots import find_file

PARTS = ("code", "data")  # apart, since runs that differ only in their data can be seeds of one model
SKIPPED_DIRECTORIES = {".git", "__pycache__"}


def is_watchable(path: str) -> bool:
    """Return whether DVC reads `path` as it is written."""
    return not re.search(r"[#?;\\]|\$\{", path)


def needs_hashes(entry: dict[str, Any]) -> bool:
    return "python" in entry or not is_watchable(entry.get("scores", ""))


def hash_inputs(name: str, entry: dict[str, Any]) -> dict[str, str]:
    """Return the text of each of PARTS, which names no path of this machine."""
    code = [find_file(name, path) for path in filter(None, [entry.get("python"), *entry.get("imports", [])])]
    data = [find_file(name, entry[key]) for key in ("weights", "scores") if entry.get(key)]
    modules = {module for file in code if file.suffix == ".py" for module in list_imports(file)}
    lines = [_hash_paths(code), *_describe_packages(modules)]
    return {"code": "\n".join(lines) + "\n", "data": _hash_paths(data) + "\n"}


def list_files(path: Path) -> Iterator[Path]:
    """Yield `path` or the files under it in a fixed order, following links but not their cycles."""
    if path.is_file():
        yield path
    for directory, subdirectories, files in path.walk(follow_symlinks=True):
        ancestors = {parent.resolve() for parent in (directory, *directory.parents) if parent.is_relative_to(path)}
        names = sorted(set(subdirectories) - SKIPPED_DIRECTORIES)
        subdirectories[:] = [name for name in names if (directory / name).resolve() not in ancestors]
        yield from filter(Path.is_file, (directory / name for name in sorted(files)))


def _hash_paths(paths: Iterable[Path]) -> str:
    hashes = [(str(file.relative_to(path)), hash_file_cached(file)) for path in paths for file in list_files(path)]
    return hashlib.sha256(ascii(hashes).encode()).hexdigest()


def _describe_packages(modules: set[str]) -> list[str]:
    """Return a line for each installed package that provides one of `modules`, or that such a package requires."""
    modules = modules - sys.stdlib_module_names - {"crossfake"}  # its code has a fingerprint
    if not modules:
        return []
    # `packages_distributions` would parse every file list, which takes seconds.
    provides_module = re.compile(rf"(?m)^({'|'.join(map(re.escape, modules))})(/|\.|$)")
    pending = [
        package
        for package in distributions()
        if provides_module.search(package.read_text("top_level.txt") or package.read_text("RECORD") or "")
    ]
    lines: dict[str, str] = {}
    while pending:
        package = pending.pop(0)
        name = canonicalize_name(package.name)
        if name not in lines:
            lines[name] = f"{name} {package.version} {_hash_local_install(package)}".strip()
            pending.extend(_find_requirements(package))
    return sorted(lines.values())


def _hash_local_install(package: Distribution) -> str:
    """A package from a directory or a repository can change and keep its version."""
    if package.read_text("direct_url.json") is None:
        return ""
    sources = re.findall(r"(?m)^[^.].*\.py,.*", package.read_text("RECORD") or "")
    return hashlib.sha256("".join(sorted(sources)).encode()).hexdigest()[:16]


def _find_requirements(package: Distribution) -> Iterator[Distribution]:
    for requirement in map(Requirement, package.requires or []):
        if not requirement.marker or requirement.marker.evaluate({"extra": ""}):
            with suppress(PackageNotFoundError):
                yield distribution(requirement.name)
