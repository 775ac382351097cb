"""An edit re-runs the stages whose behaviour it can change, all of those, and no others."""

import json
import shutil

import pytest
from media_files import write_pairs

from crossfake import __version__
from crossfake.core.code import read_code
from crossfake.study.pipeline import families, family_fingerprint

OUTPUTS = ("data", "models", "metrics", "plots")
# Writes down each file that a stage or one of its workers runs or opens, except while it reads all the code to hash it.
WITNESS = """
import os, sys
if "-m" in sys.orig_argv and sys.orig_argv[2].startswith("stages."):
    script = sys.orig_argv[2].removeprefix("stages.")
    os.environ["FAMILY"] = script + "_" + sys.orig_argv[3] if script in ("train", "score", "sweep") else script
if "FAMILY" in os.environ:
    log, root = open({log!r}, "a", buffering=1), os.getcwd() + "/"
    def watch(event, arguments):
        if event in ("exec", "open"):
            path = str(getattr(arguments[0], "co_filename", arguments[0])).removeprefix(root)
            if path.startswith(("crossfake/", "stages/")) and "__pycache__" not in path:
                frame = sys._getframe()
                while frame and frame.f_code.co_name != "read_code":
                    frame = frame.f_back
                if not frame:
                    print(os.environ["FAMILY"], path, file=log)
    sys.addaudithook(watch)
"""
OWN_DETECTOR = """
from crossfake.detectors.ganomaly import Ganomaly

class Mine(Ganomaly):
    name = "mine"
    title = "my detector"
"""
OWN_STAGES = """
  train_mine:
    foreach: ${train_on.mine}
    do: {<<: *train, vars: [{model: mine, section: mine}]}
  score_mine:
    <<: *score
    matrix: {train: "${train_on.mine}", test: "${datasets}"}
    vars: [{model: mine}]
"""


def test_real_processes_on_one_worker_give_the_same_bytes_and_load_only_what_is_fingerprinted(
    study, finished, tmp_path
):
    (tmp_path / "sitecustomize.py").write_text(WITNESS.format(log=str(tmp_path / "log")))
    study.use_real_python()
    study.run("crossfake clean")
    study.run("dvc repro --force", CROSSFAKE_WORKERS="1", PYTHONPATH=str(tmp_path))
    assert study.files(*OUTPUTS) == finished.files(*OUTPUTS)

    with study.params() as params:
        params["train_on"]["selfblend"] = ["one"]
        params["linked"]["extra"] = str(write_pairs(tmp_path / "extra", [0]))
    study.run("dvc repro mirror_links score_selfblend@one-one", PYTHONPATH=str(tmp_path))
    with study.params() as params:
        params["models"]["absent"] = {"scores": "absent.csv"}
    sweeps = (f"sweep {model} none none" for model in ("resnet", "ganomaly", "selfblend", "any"))
    for command in (
        "score any one one",
        "train any train one",
        "import_scores absent one one",
        "degrade no one",
        "hash_inputs absent",
        *sweeps,
    ):
        study.fails(f"python -m stages.{command}", PYTHONPATH=str(tmp_path))
    with study.params() as params:
        params["pools"]["both"] = ["one", "two"]
    study.run("python -m stages.pool both", PYTHONPATH=str(tmp_path))
    loaded = {tuple(line.split()) for line in (tmp_path / "log").read_text().splitlines()}
    code = read_code(study.root)
    assert {family for family, _ in loaded} == {"fingerprint", *families(code)}
    assert {("detect_faces", "crossfake/faces/mtcnn.py"), ("report", "crossfake/report/templates/style.css")} < loaded
    for family, path in loaded:
        edited = code | {path: code[path] + b"\nEDITED = 1\n"}
        assert family == "fingerprint" or family_fingerprint(edited, family) != family_fingerprint(code, family), path


@pytest.mark.parametrize(
    ("file", "expected"),
    [
        ("crossfake/detectors/ganomaly.py", {"train_ganomaly", "score_ganomaly", "train_any", "score_any", "report"}),
        ("crossfake/detectors/blends.py", {"train_selfblend", "score_selfblend", "train_any", "score_any", "report"}),
        ("crossfake/evaluation/verdicts.py", {"evaluate_matrix", "report"}),
        ("crossfake/training/loop.py", {"train_resnet", "train_ganomaly", "train_selfblend", "train_any"}),
        (
            "crossfake/faces/mtcnn.py",
            {"detect_faces", "degrade", "train_selfblend", "score_selfblend", "train_any", "score_any", "report"},
        ),
        ("crossfake/datasets/celebdf.py", {"extract_frames"}),
        ("crossfake/datasets/demo.py", {"make_demo"}),
        ("crossfake/report/templates/style.css", {"report"}),
        ("crossfake/study/upgrade.py", set()),
        ("crossfake/cli/commands.py", set()),
    ],
)
def test_an_edit_changes_only_the_families_that_import_it(file, expected):
    code = read_code()
    edited = code | {file: code[file] + b"EDITED = 1\n"}
    changed = {name for name in families(code) if family_fingerprint(edited, name) != family_fingerprint(code, name)}
    assert changed == expected | {name.replace("score", "sweep") for name in expected}


def test_comments_docstrings_and_a_release_rerun_nothing_and_an_edit_reruns_its_stages(study):
    for path in study.root.glob("[cs]*/**/*.py"):
        path.write_text(path.read_text().replace('"""', '"""Reworded. ', 1).replace(__version__, "9.9.9") + "# More.\n")
    assert study.stages_run("dvc repro") == {"fingerprint"}
    assert [name for name, data in study.files(*OUTPUTS).items() if f'"{__version__}"'.encode() in data] == []
    assert __version__ not in (study.root / "plots/report.html").read_text()

    study.edit("crossfake/detectors/ganomaly.py", "COLLAPSED = 1e-5", "COLLAPSED = 1e-6")
    assert study.stages_run("dvc repro fingerprint") == {"fingerprint"}
    expected = {"train_ganomaly@two", "score_ganomaly@two-one", "score_ganomaly@two-two", "report"}
    assert set(json.loads(study.run("dvc status --json"))) == expected


@pytest.mark.parametrize("how", ["--single-item", "--downstream"])
def test_a_stage_refuses_to_run_new_code_under_the_old_fingerprint(study, how):
    lock = (study.root / "dvc.lock").read_text()
    study.edit("crossfake/evaluation/matrix.py", "DECIMALS = 4", "DECIMALS = 2")
    assert "`dvc repro fingerprint --force`" in study.fails(f"dvc repro --force {how} evaluate_matrix")
    assert (study.root / "dvc.lock").read_text() == lock
    study.run("dvc repro fingerprint --force")
    study.run("dvc repro --single-item evaluate_matrix")
    assert all(auc == round(auc, 2) for auc in study.json("metrics/auc.json")["resnet"]["one"].values())


def test_a_stage_refuses_code_that_no_fingerprint_covers(study):
    (study.root / "helpers.py").touch()
    study.edit("stages/split.py", "def main", "import helpers\ndef main")
    assert "split loads helpers.py, but an edit to that file would not re-run it" in study.fails("dvc repro split")


@pytest.mark.parametrize(
    ("file", "old", "new", "message"),
    [
        ("params.yaml", "epochs: 77", "epochs: 78", "ganomaly changed while train_ganomaly ran"),
        ("crossfake/training/loop.py", "= 2400", "= 2401", "loop.py changed while train_ganomaly ran"),
        ("crossfake/training/loop.py", "= 2400", "= 2400  # a comment", None),
    ],
)
def test_an_edit_during_a_stage_fails_it_unless_it_means_nothing(study, file, old, new, message):
    with study.params() as params:
        params["ganomaly"]["epochs"] = 77
    process = study.start("dvc repro train_ganomaly")
    assert any(line.startswith("Epoch 1/") for line in process.stdout)
    study.edit(file, old, new)
    assert (message or "Kept epoch") in process.communicate()[0]
    assert bool(process.returncode) == bool(message)


def test_a_new_detector_is_one_file_and_trains_no_other_model(study):
    (study.root / "crossfake/detectors/mine.py").write_text(OWN_DETECTOR)
    (study.root / "dvc.yaml").write_text((study.root / "dvc.yaml").read_text() + OWN_STAGES)
    with study.params() as params:
        params["mine"], params["train_on"]["mine"] = dict(params["ganomaly"]), ["two"]
    own = {"train_mine@two", "score_mine@two-one", "score_mine@two-two"}
    assert study.stages_run("dvc repro") == own | {"fingerprint", "check_datasets", "evaluate_matrix", "report"}
    matrix = study.json("metrics/matrix.json")
    assert matrix["mine"] == matrix["ganomaly"]
    assert "What my detector makes of test faces" in (study.root / "plots/report.html").read_text()
    video = next(study.root.glob("data/demo/one/*/*.mp4"))
    assert "Model: mine" in study.run(f"python -m crossfake.cli predict {video} --model models/mine/two.safetensors")


def test_results_from_two_versions_of_a_library_are_named_under_the_matrix(study, tmp_path):
    assert "different versions" not in study.run("crossfake matrix")
    (tmp_path / "av-1.2.3.dist-info").mkdir()
    (tmp_path / "av-1.2.3.dist-info/METADATA").write_text("Name: av\nVersion: 1.2.3\n")
    study.use_real_python()
    study.run("dvc repro --force --single-item detect_faces@two", PYTHONPATH=str(tmp_path))
    shutil.rmtree(tmp_path / "av-1.2.3.dist-info")
    study = type(study)(study.root)
    outputs = study.run("dvc repro"), study.run("crossfake matrix"), (study.root / "plots/report.html").read_text()
    assert all("different versions of av" in text and "1.2.3 for the faces of two" in text for text in outputs)
    assert [name for name, found in study.json("metrics/versions.json").items() if len(found) > 1] == ["av"]
