"""The starter model. The tests that score with it download CLIP ViT-L/14."""

import json

import pandas as pd
import pytest
from ruamel.yaml import YAML
from sklearn.metrics import roc_auc_score
from studies import ROOT, Study

from crossfake import starter
from crossfake.datasets.demo import PORTRAITS
from crossfake.datasets.paintings import FOR_TRAINING
from crossfake.training.model_file import read_about


def test_it_is_small_has_the_standard_settings_and_never_saw_the_demo():
    standard, settings = YAML().load(ROOT / "presets/standard.yaml")["selfblend"], read_about(starter.FILE)["settings"]
    assert {key for key in settings if settings[key] != standard[key]} == {"painted_faces"}
    assert starter.FILE.stat().st_size < 100_000
    assert not set(FOR_TRAINING) & set(PORTRAITS)


def test_it_is_a_baseline_row_and_predicts_default(study, tmp_path, clip_weights):
    clip_weights(read_about(starter.FILE)["settings"]["backbone"])
    with study.params() as params:
        params["baselines"] = ["starter"]
        params["datasets"].pop("two")
        params["train_on"]["ganomaly"] = []
    assert "score_resnet@one-one" not in study.stages_run("dvc repro")
    matrix, scores = study.json("metrics/matrix.json"), pd.read_parquet(study.root / "data/scores/starter")
    cell, trained = matrix["starter"]["public-paintings"]["one"], matrix["resnet"]["one"]["one"]
    assert cell["frame_auc"] == roc_auc_score(scores["label"], scores["score"]) > 0.9
    matched = study.json("metrics/differences.json")["starter"]["resnet"]["matched"]
    assert matched["frame_difference"] == pytest.approx(cell["frame_auc"] - trained["frame_auc"])
    report = (study.root / "plots/report.html").read_text()
    assert "paintings and blends of them" in report
    assert "The starter model has a mean frame AUC" in report

    video = scores["video"].iloc[0]
    output = Study(tmp_path).run(f"crossfake predict {study.root / 'data/demo/one' / video} --json")
    found = json.loads(output.splitlines()[-1])
    assert (found["trained_on"], found["tracks"][0]["faces"]) == ("public-paintings", 6)
    assert (found["real_threshold"], found["threshold"] > 0) == (None, True)
    assert "talking heads" in found["coverage"]


def test_an_unknown_baseline_is_refused(study):
    with study.params() as params:
        params["baselines"] = ["startr"]
    assert "Set it to [starter]" in study.fails("dvc repro")
