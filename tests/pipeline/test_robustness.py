"""The robustness sweep, through the real commands on the tiny study."""

import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score


def test_a_condition_runs_only_itself_for_every_model_and_lost_faces_are_counted(study):
    with study.params() as params:
        params["train_on"]["ganomaly"] = []
    (study.root / "mine.py").write_text(
        "def load():\n    return lambda faces: faces.float().diff(dim=1).abs().mean((1, 2, 3))\n"
    )
    study.run("crossfake add-model mine --python mine.py:load -S threshold=0")
    study.run("crossfake robustness resize:0.05")
    output = study.run("dvc repro check_datasets evaluate_matrix")
    assert "two under resize:0.05: no face is left in 2 real and 2 fake videos" in output
    assert "train_resnet@one' didn't change" in output

    study.run("crossfake robustness resize:0.05 h264:36")
    new = {"degrade@h264_36-one", "degrade@h264_36-two", "sweep_resnet@one-h264_36", "sweep_mine@h264_36"}
    assert study.stages_run("dvc repro") == new | {"hash_mine", "evaluate_matrix", "report"}
    swept, matrix = study.json("metrics/robustness.json"), study.json("metrics/matrix.json")
    for model, train in (("resnet", "one"), ("mine", "unknown-data")):
        cell, gone = (swept[model][train]["two"][name] for name in ("h264:36", "resize:0.05"))
        scores, clean = (
            pd.read_parquet(study.root / f"data/scores/{model}/{train}/{at}two.parquet") for at in ("h264_36/", "")
        )
        assert scores[["video", "frame"]].equals(clean[["video", "frame"]])
        assert (scores["score"] != clean["score"]).all()
        assert cell["frame_auc"] == pytest.approx(roc_auc_score(scores["label"], scores["score"]), abs=1e-4)
        assert cell["frame_drop"] == pytest.approx(
            matrix[model][train]["two"]["frame_auc"] - cell["frame_auc"], abs=2e-4
        )
        assert (gone["video_auc"], gone["lost_fake_videos"], gone["lost_real_frames"]) == (None, 2, 8)
    assert (cell["video_fpr"], cell["clean_video_fpr"], gone["clean_video_fpr"]) == (1, 1, None)
    assert (study.root / "plots/figures/robustness-one.pdf").is_file()

    study.run("crossfake robustness --off")
    assert study.stages_run("dvc repro evaluate_matrix") == {"hash_mine", "evaluate_matrix"}
    assert study.json("metrics/robustness.json") == {}
    assert not list(study.root.glob("data/*/**/h264*"))
