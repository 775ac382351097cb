"""Tell DVC where a dataset is, without its path or its videos reaching git."""

import re
import subprocess
from itertools import product
from os.path import commonpath
from pathlib import Path

from dvc.config import Config

from crossfake.core.errors import UserError
from crossfake.jobs.resume import SIDE
from crossfake.study.models import files_of
from crossfake.study.params import lock_study, read_params
from crossfake.study.roots import ABSENT, split_root

# DVC or a stage replaces whole directories under these.
REPLACED = (SIDE, "data/code", "data/inputs", "data/mirror", "data/frames", "data/faces", "data/degraded")
OUTPUTS = (*REPLACED, "data/looks", "data/splits", "data/scores", "models", "metrics", "plots")

# An alias is a DVC remote, so `dvc push` could write into its directory. DVC has no read-only remote, but it refuses
# to use one with these contradictory settings as storage, and still resolves paths through it.
NOT_STORAGE = {"worktree": True, "version_aware": False}


def check_place(study: Path, root: Path) -> None:
    if not root.is_dir():
        raise UserError(f"{root} is not a folder. Give the folder that holds the dataset.")
    for output in (study / name for name in OUTPUTS):
        if output.is_relative_to(root) or root.is_relative_to(output):
            raise UserError(f"{root} overlaps {output}, which the pipeline overwrites. Move the dataset elsewhere.")


def set_alias(study: Path, name: str, root: Path) -> None:
    """Keep the path in .dvc/config.local, which git ignores."""
    config = Config(str(study / ".dvc"))
    if _is_storage(config, name) or (config["core"].get("remote") == name and name not in _list_aliases(study)):
        raise UserError(f"{name} already names a DVC remote of this study. Give the dataset another name.")
    if _read_target(config, name) not in (None, root.resolve()) and _has_queued_experiments(study):
        raise UserError(
            f"Queued experiments read {name} through its alias, and would read {root} instead. "
            "Run or remove them first, or give the dataset another name."
        )
    url = root if _storable(root) else _link(study / "data" / "links" / name, root)
    with config.edit("local") as local:
        local["remote"][name] = {"url": str(url), **NOT_STORAGE}


def protect_aliases(study: Path) -> None:
    """Add NOT_STORAGE to the aliases that were made by hand or by an earlier release."""
    config = Config(str(study / ".dvc"))
    local = config.read("local")["remote"]
    names = [name for name in _list_aliases(study) & local.keys() if not _is_storage(config, name)]
    if unprotected := [name for name in names if not local[name].get("worktree")]:
        with config.edit("local") as edited:
            for name in unprotected:
                edited["remote"][name].update(NOT_STORAGE)


def place_files(study: Path, prefix: str, files: list[Path], keep_out_of_git: bool = False) -> list[str]:
    """How params.yaml names some files of the user's: by their paths in the study, or else through one alias.

    A path in the study serves only a file that git or DVC keeps, so that it is the same file in every commit.
    """

    def is_kept(file: Path) -> bool:
        if not file.is_relative_to(study):
            return False
        if file.with_name(f"{file.name}.dvc").is_file():
            return True
        command = ["ls-files", "--error-unmatch"] if keep_out_of_git else ["add"]
        return not subprocess.run(["git", *command, "--", file], cwd=study, capture_output=True).returncode

    for file, directory in product(files, REPLACED):
        if file.is_relative_to(study / directory):
            raise UserError(f"{file} is inside {directory}, which the pipeline overwrites. Move it elsewhere.")
    others = [file for file in files if not is_kept(file)]
    if others:
        root = Path(commonpath([file.parent for file in others]))
        set_alias(study, alias := _choose_alias(study, prefix, root), root)
    for file in others:
        keep_from_git(study, file)
    return [
        f"remote://{alias}/{file.relative_to(root)}" if file in others else file.relative_to(study).as_posix()
        for file in files
    ]


def stand_in_for_videos(study: Path) -> list[str]:
    """DVC refuses to do anything while a dataset's alias is undefined, so each such alias gets an empty folder."""
    with lock_study(study):
        absent = sorted(_list_aliases(study) - set(Config(str(study / ".dvc"))["remote"]))
        for name in absent:
            (folder := study / "data" / ABSENT).mkdir(parents=True, exist_ok=True)
            set_alias(study, name, folder)
    return absent


def _choose_alias(study: Path, prefix: str, root: Path) -> str:
    """Commits and queued experiments name a model's files by their alias, so each directory gets its own."""
    config = Config(str(study / ".dvc"))
    pattern = re.compile(rf"{prefix}(?:-(\d+))?")
    in_params = sorted(filter(pattern.fullmatch, _list_aliases(study)))
    defined = sorted(filter(pattern.fullmatch, config["remote"]))
    for name in (*in_params, *defined):
        if _read_target(config, name) == root.resolve():
            return str(name)
    for name in in_params:  # as in a new clone
        if name not in defined or Path(config["remote"][name]["url"]).resolve().name == ABSENT:
            return name
    numbers = [int(match[1] or 1) for match in map(pattern.fullmatch, (*in_params, *defined)) if match]
    return f"{prefix}-{max(numbers) + 1}" if numbers else prefix


def _list_aliases(study: Path) -> set[str]:
    """Return the aliases that params.yaml names."""
    params = read_params(study)
    roots = [*(str(dataset.get("root")) for dataset in params["datasets"].values()), *params["linked"].values()]
    roots += [file for entry in params["models"].values() for file in files_of(entry)]
    return {alias for root in roots if (alias := split_root(root)[0])}


def _read_target(config: Config, name: str) -> Path | None:
    """Return the directory that an alias points at, if that exists and is no stand-in."""
    url = config["remote"].get(name, {}).get("url")
    return Path(url).resolve() if url and Path(url).is_dir() and Path(url).resolve().name != ABSENT else None


def _is_storage(config: Config, name: str) -> bool:
    return name in config.read("repo")["remote"] or "://" in config["remote"].get(name, {}).get("url", "")


def _has_queued_experiments(study: Path) -> bool:
    command = ["git", "rev-parse", "--quiet", "--verify", "refs/exps/celery/stash"]
    return not subprocess.run(command, cwd=study, capture_output=True).returncode


def _storable(path: Path) -> bool:
    """DVC's config holds only ASCII, and reads %(name)s as a variable."""
    return str(path).isascii() and "%(" not in str(path)


def _link(link: Path, root: Path) -> Path:
    if not _storable(link):
        raise UserError(f"DVC can store neither {root} nor {link}. Move one to a path with only ASCII letters.")
    link.parent.mkdir(parents=True, exist_ok=True)
    link.unlink(missing_ok=True)
    link.symlink_to(root)
    return link


def keep_from_git(study: Path, root: Path) -> None:
    if root.is_relative_to(study) and subprocess.run(["git", "check-ignore", "--quiet", root], cwd=study).returncode:
        pattern = re.sub(r"([*?\[\\])", r"\\\1", root.relative_to(study).as_posix())
        with (study / ".gitignore").open("a", encoding="utf-8") as file:
            file.write(f"\n/{pattern}{'/' * root.is_dir()}\n")
        print(f"Added {root.name} to .gitignore, so that it stays out of git.")
