"""The user's files: each change to one is noticed, none is deleted or written to, and none is run unasked."""

import json
import shutil

import pytest
from media_files import scene, touch, write_pairs, write_picture
from studies import ROOT, Study

SHARPNESS = "lambda faces: SIGN * (faces.float()[:, 1:] - faces.float()[:, :-1]).abs().mean((1, 2, 3))"


@pytest.fixture
def study(bare_study, tmp_path):
    """A study with one test-only dataset, whose fakes are blurred, and no model."""
    bare_study.run(f"crossfake add a {write_pairs(tmp_path / 'a', range(5))} --test-only --no-looks")
    return bare_study


def write_scores(path, fake_score):
    rows = [f"a,{person},0\na,{person}_fake,{fake_score}" for person in range(5)]
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("\n".join(["dataset,video,score", *rows]))
    return path


def read_aucs(study):
    return {model: rows["unknown-data"]["a"]["video_auc"] for model, rows in study.json("metrics/matrix.json").items()}


def install_package(directory, version, sign):
    shutil.rmtree(directory, ignore_errors=True)
    touch(directory, "signs.py", f"signs-{version}.dist-info/METADATA")
    (directory / "signs.py").write_text(f"SIGN = {sign}")
    (directory / f"signs-{version}.dist-info/METADATA").write_text(f"Name: signs\nVersion: {version}\n")
    (directory / f"signs-{version}.dist-info/RECORD").write_text("signs.py,,\n")


def test_an_edit_behind_a_link_to_an_odd_name_or_to_a_package_reruns_the_model(study, tmp_path):
    own, packages = touch(tmp_path / "own", "run/sign", "weights/notes"), tmp_path / "site-packages"
    (own / "weights/best").symlink_to("../run")
    (own / "weights/cycle").symlink_to(".")
    (own / "linked.py").write_text(
        f"def load(w):\n    SIGN = float(open(w + '/best/sign').read())\n    return {SHARPNESS}"
    )
    (own / "packaged.py").write_text(f"from signs import SIGN\ndef load():\n    return {SHARPNESS}")
    environment = {"PYTHONPATH": str(packages)}
    study.use_real_python()

    def set_sign(sign, version):
        (own / "run/sign").write_text(str(sign))
        write_scores(own / "scores#2.csv", sign)
        install_package(packages, version, sign)

    set_sign(-1, "1.0")
    study.run(f"crossfake add-model linked --python {own}/linked.py:load --weights {own}/weights")
    study.run(f"crossfake add-model packaged --python {own}/packaged.py:load", **environment)
    study.run(f"crossfake add-model odd --scores '{own}/scores#2.csv'")
    study.run("dvc repro evaluate_matrix", **environment)
    before = read_aucs(study)
    assert 0.5 not in before.values()
    set_sign(1, "1.1")
    study.run("dvc repro evaluate_matrix", **environment)
    assert read_aucs(study) == pytest.approx({model: 1 - auc for model, auc in before.items()})


def test_queued_experiments_keep_their_own_files_of_one_name(study, tmp_path):
    study.run("dvc repro split@a")
    study.commit()
    for seed, fake_score in ((1, 1), (2, -1)):
        scores = write_scores(tmp_path / f"run{seed}/scores.csv", fake_score)
        study.run(f"crossfake add-model m --scores {scores} -S seed={seed}")
        study.run(f"dvc exp run --queue --name seed{seed} evaluate_matrix")
    assert "Queued experiments read a" in study.fails(f"crossfake add a {write_pairs(tmp_path / 'b', range(2))}")
    study.run("dvc exp run --run-all")
    group = json.loads(study.run("crossfake compare seed1 seed2 --json"))["groups"]["m"]
    assert group["cells"]["unknown-data"]["a"]["video_auc"] == {"mean": 0.5, "sd": 0.7071}


def test_an_experiment_in_a_copy_finds_untracked_weights_and_one_file_is_not_two_seeds(study, tmp_path):
    (study.root / "m.py").write_text(f"def load(w):\n    SIGN = float(open(w).read())\n    return {SHARPNESS}")
    (tmp_path / "seed0.pt").write_text("1")
    study.run("crossfake add-model mine --python m.py:load --weights ../seed0.pt -S seed=0")
    study.run("dvc repro evaluate_matrix")
    study.commit()
    (study.root / "seed1.pt").write_text("-1")
    command = "dvc exp run --temp evaluate_matrix --name s{0} -S models.mine.seed={0} -S models.mine.weights={1}"
    study.run(command.format(1, "seed1.pt"))
    group = json.loads(study.run("crossfake compare --json"))["groups"]["mine"]
    assert (group["runs"], group["cells"]["unknown-data"]["a"]["video_auc"]["mean"]) == (["HEAD", "s1"], 0.5)
    study.run(command.format(2, "../seed0.pt"))
    assert "Seeds 0 and 2 of mine ran with the same file" in study.fails("crossfake compare")


def test_only_files_that_a_stage_wrote_are_deleted_and_reversed_scores_get_a_hint(study):
    scores = write_scores(study.root / "data/scores/m/run1/scores.csv", -1)
    study.run(f"crossfake add-model m --scores {scores}")
    study.run(f"crossfake add-model other --scores {scores}")
    assert "Its scores may be reversed" in study.run("dvc repro")
    assert "Its scores may be reversed" in (study.root / "plots/report.html").read_text()
    names = [
        *(f"metrics/{directory}/mine.json" for directory in ("faces", "splits", "audit", "train/m", "tables")),
        *("plots/train/m/mine.csv", "plots/figures/mine.pdf", "data/scores/other/unknown-data/mine.parquet"),
    ]
    touch(study.root, *names)
    study.run("crossfake remove-model other")
    study.run("dvc repro")
    assert [name for name in names if (study.root / name).read_text() != name] == []
    assert scores.is_file()
    assert not (study.root / "data/scores/other/unknown-data/a.parquet").exists()
    assert not list(study.root.glob("plots/figures/*other*"))
    study.commit()
    touch(study.root, *(later := ["plots/figures/later.pdf", "metrics/tables/later.md"]))
    study.run("dvc exp run -S models.m.threshold=0.5")
    assert [(study.root / name).read_text() for name in later] == later
    inside = write_scores(study.root / "data/faces/a/scores.csv", 1)
    assert "which the pipeline overwrites" in study.fails(f"crossfake add-model m --scores {inside}")


def test_two_adds_at_once_keep_both_datasets(study, tmp_path):
    roots = {name: write_pairs(tmp_path / name, range(2)) for name in "bc"}
    processes = [study.start(f"crossfake add {name} {root} --test-only --no-looks") for name, root in roots.items()]
    outputs = [process.communicate()[0] for process in processes]
    assert [process.returncode for process in processes] == [0, 0], outputs
    assert sorted(study.yaml("params.yaml")["datasets"]) == ["a", "b", "c"]
    assert all(str(root) in study.run("dvc remote list") for root in roots.values())


def test_dvc_cannot_push_into_a_dataset_even_through_an_earlier_releases_alias(study, tmp_path):
    study.run(f"dvc remote add --local old {write_pairs(tmp_path / 'old', range(2))}")
    with study.params() as params:
        params["datasets"]["old"] = {"root": "remote://old", "layout": "folders", "looks": False, "test_only": True}
    study.run("crossfake add-model starter")
    study.run("dvc repro check_datasets detect_faces@a")
    before = sorted(tmp_path.glob("[ao]*/**/*"))
    for command in ("dvc push --remote a", "dvc push --remote old"):
        study.fails(command)
    study.run("dvc remote default a")
    study.fails("dvc push")
    assert sorted(tmp_path.glob("[ao]*/**/*")) == before


def test_a_model_may_change_its_working_directory_and_argv(study, tmp_path):
    own = touch(tmp_path / "own", "config")
    (own / "m.py").write_text(
        "import argparse, os, sys\nargparse.ArgumentParser().parse_args()\nsys.argv = ['']\n"
        "os.chdir(os.path.dirname(__file__))\n"
        "def load():\n    return lambda faces: faces.float().mean((1, 2, 3)) * len(open('config').read())\n"
    )
    study.run(f"crossfake add-model m --python {own}/m.py:load")
    study.run("dvc repro evaluate_matrix")
    assert read_aucs(study)["m"] is not None
    assert sorted(path.name for path in own.iterdir()) == ["config", "m.py"]


@pytest.mark.parametrize("command", ["predict a.png --model MODEL", "faces a.png", "--help", "calibrate --help"])
def test_judging_a_downloaded_directory_runs_none_of_its_code(tmp_path, command):
    touch(tmp_path, "dvc.yaml", "params.yaml")
    videos = write_picture(tmp_path / "videos/a.png", scene((0, 10, 20, 200))).parent
    modules = ("crossfake/__init__.py", "crossfake/cli/__main__.py", "videos/multiprocessing.py", "videos/numpy.py")
    for module in modules:
        touch(tmp_path, module).joinpath(module).write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    model = ROOT / "tests/released/0.4.0/ganomaly.safetensors"
    Study(videos).run(f"crossfake {command.replace('MODEL', str(model))}")
    assert not (tmp_path / "ran").exists()
