"""`crossfake upgrade`, on studies that earlier releases made."""

import shutil
import subprocess

import pytest
from media_files import write_pairs
from studies import IDENTITY, ROOT, Study

from crossfake import __version__
from crossfake.core.code import read_code


def release(commit, folder):
    archive = subprocess.run(["git", "archive", commit], cwd=ROOT, capture_output=True)
    if archive.returncode:
        pytest.skip("needs the project's history")
    folder.mkdir()
    subprocess.run(["tar", "-x"], input=archive.stdout, cwd=folder, check=True)
    return Study(folder)


@pytest.fixture
def old(tmp_path):
    release("98da185", tmp_path / "release").run("python -m crossfake.cli init ../old", **IDENTITY)
    return Study(tmp_path / "old")


def everything(study):
    return {name: data for name, data in study.files(".").items() if ".git/" not in name and "__pycache__" not in name}


def test_a_study_of_0_3_0_takes_the_new_code_and_keeps_what_is_the_users(old, tmp_path):
    assert old.run("crossfake --version").splitlines()[0] == f"crossfake {__version__}"
    assert "own copy, crossfake 0.3.0" in old.run("crossfake --version")
    assert "already has format 2" in old.run("python -m crossfake.cli migrate")  # which only the study's own code has
    old.run(f"crossfake add mine {write_pairs(tmp_path / 'mine', range(4))}")
    old.run("dvc remote add storage /shared")
    old.edit("params.yaml", "seed: 0\ntrain:", "seed: 7  # lucky\ntrain:")
    old.edit("crossfake/faces/tracks.py", "GAP_COST = 0.5", "GAP_COST = 0.25")
    old.edit("crossfake/page/templates/style.css", "68rem", "70rem")  # a file that has moved since
    for name in ("notes.md", "crossfake/page/mine.py", "presets/mine.yaml"):
        (old.root / name).write_text("# mine\n")
    assert "not committed" in old.fails("crossfake upgrade")
    old.commit()

    before = everything(old)
    plan = old.run("crossfake upgrade --dry-run")
    assert everything(old) == before
    assert all(word in plan for word in ("will re-run", "detect_faces", "train_resnet", "crossfake/faces/tracks.py"))
    assert old.run("crossfake upgrade").startswith(plan.partition("Nothing was")[0])

    after, expected = everything(old), read_code()
    assert after["params.yaml"] == before["params.yaml"].replace(
        b"\nframes:", b"\nbaselines: []\nmodels: {}\npools: {}\nrobustness: {}\nframes:"
    )
    for name in ("notes.md", "presets/mine.yaml", ".dvc/config", "README.md"):
        assert after[name] == before[name]
    assert after[".dvc/config.local"].startswith(before[".dvc/config.local"])  # with the settings that refuse a push
    assert b"worktree = True" in after[".dvc/config.local"]
    expected["crossfake/page/mine.py"] = b"# mine\n"
    for name, edit in (
        ("faces/tracks.py", (b"GAP_COST = 0.5", b"GAP_COST = 0.25")),
        ("report/templates/style.css", (b"68rem", b"70rem")),
    ):
        expected[f"crossfake/{name}"] = expected[f"crossfake/{name}"].replace(*edit)
    assert read_code(old.root) == expected
    assert not (old.root / "crossfake/demo").exists()
    assert old.files("docs") == Study(ROOT).files("docs")
    old.run(f"crossfake add mine {tmp_path / 'mine'} --no-looks")
    assert "The split of mine" in old.run("dvc repro split")
    old.commit()
    assert "Nothing changes" in old.run("crossfake upgrade")


def test_an_edit_that_cannot_be_merged_is_shown_and_not_lost(old):
    old.edit("crossfake/training/batches.py", 'if self.purpose == "score":', 'if self.purpose == "mine":')
    old.edit("stages/train_resnet.py", '"train"', '"mine"')
    old.commit()
    before = everything(old)
    output = old.fails("crossfake upgrade")
    assert output.count("CONFLICT") == 2
    assert "Resolve the conflicts in crossfake/training/batches.py, stages/train_resnet.py" in output
    assert all(
        '"mine"' in (old.root / name).read_text()
        for name in ("crossfake/training/batches.py", "stages/train_resnet.py")
    )
    assert "batches.py is not valid Python" in old.fails("dvc repro")
    old.run("git stash", **IDENTITY)
    assert {name: data for name, data in everything(old).items() if not name.startswith((".dvc/", "data/"))} == {
        name: data for name, data in before.items() if not name.startswith(".dvc/")
    }


def test_an_edit_from_before_the_first_commit_is_not_taken_for_ours(old):
    old.edit("crossfake/faces/tracks.py", "MAX_STEP = 1.5", "MAX_STEP = 1.25")
    old.edit("crossfake/faces/finder.py", "default=40", "default=41")
    shutil.rmtree(old.root / ".git")
    old.run("git init")
    old.commit()
    assert "Resolve the conflicts in crossfake/faces/finder.py" in old.fails("crossfake upgrade")
    assert "MAX_STEP = 1.25" in (old.root / "crossfake/faces/tracks.py").read_text()
    assert "default=41" in (old.root / "crossfake/faces/finder.py").read_text()


def test_a_clone_of_the_first_release_gets_the_new_code_and_params(tmp_path):
    first = release("633115c", tmp_path / "first")
    first.run("git init")
    first.commit()
    assert "The new model selfblend is turned off" in first.run("crossfake upgrade")
    assert read_code(first.root) == read_code()
    first.run("dvc repro check_datasets")


def test_params_of_format_1_keep_their_values(fresh):
    (fresh.root / "params.yaml").write_text(text := (ROOT / "tests/released/0.1.0/params.yaml").read_text())
    fresh.commit()
    assert "crossfake upgrade" in fresh.fails("crossfake preset paper")
    assert (fresh.root / "params.yaml").read_text() == text
    before = fresh.yaml("params.yaml")
    fresh.run("crossfake upgrade")
    after = fresh.yaml("params.yaml")
    assert after["train_on"] == {**before["train_on"], "selfblend": []}
    assert all(after[section] == before[section] for section in before.keys() - {"format", "train_on"})
    assert after["selfblend"] == Study(ROOT).yaml("presets/demo.yaml")["selfblend"]
    fresh.run("dvc repro check_datasets")


def test_a_study_made_from_a_studys_own_code_does_not_take_the_users_files_for_ours(tmp_path):
    Study(tmp_path).run("crossfake init first", **IDENTITY)
    (tmp_path / "first/crossfake/detectors/mine.py").touch()
    Study(tmp_path / "first").run("python -m crossfake.cli init ../second", **IDENTITY)
    assert "Nothing changes" in Study(tmp_path / "second").run("crossfake upgrade")
    assert (tmp_path / "second/crossfake/detectors/mine.py").exists()


def test_a_later_release_names_only_the_stages_that_it_changes_and_is_not_undone(tmp_path):
    Study(tmp_path).run("crossfake init study", **IDENTITY)
    study = Study(tmp_path / "study")
    later = study.copy(tmp_path / "later")
    later.edit("crossfake/__init__.py", __version__, "9.0.0")
    later.edit("crossfake/faces/mtcnn.py", '"""MTCNN', '"""The MTCNN')
    later.edit("crossfake/detectors/ganomaly.py", "COLLAPSED = 1e-5", "COLLAPSED = 1e-6")
    output = study.run("crossfake upgrade", PYTHONPATH=str(later.root))
    assert "\n  train_ganomaly, score_ganomaly, score_baseline, sweep_ganomaly, sweep_baseline, report\n" in output
    assert read_code(study.root) == read_code(later.root)
    study.commit()
    assert "newer than the installed" in study.fails("crossfake upgrade")
