"""Outputs from different runs are never joined."""

import pytest
from media_files import write_pairs

from crossfake.core.errors import UserError
from crossfake.study.lineage import check_lineage


def make_stage(output, md5, **dependencies):
    deps = [{"path": path, "md5": value} for path, value in dependencies.items()]
    return {"outs": [{"path": output, "md5": md5}], "deps": deps}


def test_outputs_must_agree_on_their_common_ancestors():
    locked = {
        "split": make_stage("split", "new", faces="1"),
        "train": make_stage("model", "1", split="old"),
        "one": make_stage("scores_one", "1", model="1"),
        "two": make_stage("scores_two", "1", split="new"),
    }
    check_lineage(locked, ["model", "scores_one", "no output"])
    for outputs in (["model", "split"], ["scores_one", "scores_two"]):
        with pytest.raises(UserError, match="different versions of split"):
            check_lineage(locked, outputs)


def test_export_refuses_an_old_split_beside_new_faces(bare_study, tmp_path):
    bare_study.run(f"crossfake add a {write_pairs(tmp_path / 'a', range(1, 6))} --no-looks")
    bare_study.run("dvc repro split@a")
    write_pairs(tmp_path / "a", [0])
    bare_study.run("dvc repro detect_faces@a")
    assert "Run: dvc repro" in bare_study.fails(f"crossfake export a {tmp_path / 'faces'}")
    assert not (tmp_path / "faces").exists()
    assert "do not belong together" in bare_study.fails("dvc repro --single-item split@a")


def test_a_model_is_not_scored_on_a_newer_split_than_it_was_trained_on(study):
    with study.params() as params:
        params["split"]["seed"] = 3
    study.run("dvc repro split")
    assert "do not belong together" in study.fails("dvc repro --single-item score_resnet@one-one")
