"""`crossfake init`, installed outside the checkout. The libraries are those of the running Python."""

import shutil
import site
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest
from studies import IDENTITY, ROOT, Study

from crossfake.core.code import read_code


def source_repository(folder):
    names = subprocess.check_output(
        ["git", "ls-files", "--cached", "--others", "--exclude-standard"], cwd=ROOT, text=True
    )
    for name in filter(lambda name: (ROOT / name).is_file(), names.splitlines()):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, folder / name)
    source = Study(folder)
    for command in ("git init", "git add --all", "git commit --message test"):
        source.run(command, **IDENTITY)
    return source


@pytest.mark.parametrize("how", ["wheel", "git"])
def test_an_installed_crossfake_makes_a_study_that_runs_its_own_code(tmp_path, how):
    source, venv, home = source_repository(tmp_path / "source"), tmp_path / "venv", Study(tmp_path)
    home.run(f"python -m venv --without-pip {venv}")
    packages = Path(sysconfig.get_path("purelib", vars={"base": venv}))
    (packages / "libraries.pth").write_text(site.getsitepackages()[0])  # not its .pth files, so not this checkout
    if how == "wheel":
        source.run(f"python -m hatchling build --target wheel --directory {tmp_path / 'dist'}")
    origin = next((tmp_path / "dist").glob("*.whl")) if how == "wheel" else f"git+file://{source.root}"
    home.run(f"{venv}/bin/python -m pip install --no-deps --no-build-isolation --no-index --ignore-installed {origin}")
    shutil.rmtree(source.root)

    home.run(f"{venv}/bin/crossfake init study", **IDENTITY)
    assert "not an empty folder" in home.fails(f"{venv}/bin/crossfake init study")
    study = Study(tmp_path / "study")
    assert study.run("git status --porcelain") == ""
    for name in ("dvc.yaml", "params.yaml", "requirements.txt", ".dvc/config"):
        assert (study.root / name).read_bytes() == (ROOT / name).read_bytes()
    assert read_code(study.root) == read_code()
    assert "Nothing changes" in study.run(f"{venv}/bin/crossfake upgrade")

    study.edit("crossfake/study/params.py", "changes = []", "changes = ['by its own code']")
    assert "by its own code" in Study(study.root / "docs").run(f"{venv}/bin/crossfake preset demo")
    (packages / "crossfake/__init__.py").write_text("raise SystemExit('an upgrade changed the study')")
    study.shrink()
    with study.params() as params:
        params["train_on"]["resnet"] = []
        params["demo"].pop("one")
        params["datasets"].pop("one")
    # Both studies have the same files, so one of them runs to the end.
    last = "report" if how == "wheel" else "extract_frames"
    study.run(f"env PATH={venv}/bin:{Path(sys.executable).parent}:/usr/bin:/bin dvc repro {last}")
    if how == "wheel":
        assert "No model was tested on another dataset" in (study.root / "plots/report.html").read_text()
