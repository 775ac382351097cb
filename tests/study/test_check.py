"""The reproduction check."""

import hashlib
import json
import os
import sysconfig

import pytest

from crossfake.core.errors import UserError
from crossfake.study.check import AUC_TOLERANCE, check_reproduction, differences


def forge(study):
    """Move an AUC by less than another machine may. Returns the file's hash before and after."""
    path, aucs = study.root / "metrics/auc.json", study.json("metrics/auc.json")
    before = path.read_bytes()
    aucs["resnet"]["one"]["two"] += 0.001
    path.write_text(json.dumps(aucs))
    return [hashlib.md5(data).hexdigest() for data in (before, path.read_bytes())]


def test_a_forged_metric_fails(study):
    forge(study)
    assert "metrics/auc.json is modified" in study.fails("crossfake check")


def test_a_metric_forged_together_with_the_lock_fails_and_nothing_else_does(study, monkeypatch):
    lock = study.root / "dvc.lock"
    lock.write_text(lock.read_text().replace(*forge(study)))
    (study.root / "metrics/mine.json").write_text('{"note": 1}')
    study.commit()
    monkeypatch.setattr("sys.executable", str(study.warm / "python"))
    monkeypatch.setenv("PATH", sysconfig.get_path("scripts"), prepend=os.pathsep)
    with pytest.raises(UserError) as raised:
        check_reproduction(study.root)
    wrong = str(raised.value).split("does not give the recorded metrics.")[1].split("\n")
    assert [line.split(": ")[0].strip() for line in wrong if line] == ["metrics/auc.json:resnet.one.two"]


@pytest.mark.parametrize(
    ("file", "old", "new"),
    [
        ("params.yaml", "lr: 0.001", "lr: 0.002"),
        ("crossfake/faces/tracks.py", "MAX_STEP = ", "MAX_STEP = 1 + "),
        ("crossfake/splits/groups.py", "import hashlib", "import hashlib  # edited"),
        ("dvc.yaml", "python -m stages.split", "python -u -m stages.split"),
    ],
)
def test_a_stale_lock_fails(study, file, old, new):
    path = study.root / file
    path.write_text(path.read_text().replace(old, new))
    assert "dvc.lock is stale" in study.fails("crossfake check")


def test_a_lock_from_half_a_run_fails(study):
    with study.params() as params:
        params["split"]["seed"] = 3
    study.run("dvc repro split")
    assert "train_resnet@one: it ran on an older data/splits/one.parquet" in study.fails("crossfake check")


def test_a_lock_with_new_fingerprints_and_old_results_fails(study):
    study.edit("crossfake/faces/tracks.py", "MAX_STEP = ", "MAX_STEP = 1 + ")
    study.run("dvc repro fingerprint")
    assert "detect_faces@one: data/code/detect_faces is modified" in study.fails("crossfake check")


@pytest.mark.parametrize("level", ["frame", "video"])
def test_a_difference_between_models_may_drift_but_not_flip(level):
    key = f"metrics/differences.json:selfblend.resnet.cross.{level}_difference"
    assert not differences({key: 0.07}, {key: 0.05})
    assert differences({key: 0.07}, {key: -0.07})
    assert differences({key: 0.02}, {key: -0.02})


def test_counts_must_be_equal_and_figures_close():
    recorded = {"m:frame_auc": 0.5, "m:frame_eer": 0.05, "m:faces": 100, "m:frame_auc_low": None}
    assert not differences(recorded, recorded | {"m:frame_auc": 0.5 + 0.9 * AUC_TOLERANCE})
    for change in (
        {"m:frame_auc": 0.5 + 1.1 * AUC_TOLERANCE},
        {"m:frame_auc": float("nan")},
        {"m:frame_eer": 0.24},
        {"m:faces": 101},
        {"m:frame_auc_low": 0.0},
        {"m:extra": 1},
    ):
        assert len(differences(recorded, recorded | change)) == len(differences(recorded | change, recorded)) == 1
