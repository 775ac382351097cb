"""The user's own models, pools and comparisons, through the real commands on the tiny study."""

import json

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from sklearn.metrics import roc_auc_score

MY_MODEL = """
import numpy as np
from helper import contrast

def load(weights):
    factor = float(np.loadtxt(weights))
    return lambda faces: factor * contrast(faces.numpy())
"""
HELPER = "def contrast(faces):\n    return abs(faces[:, 1:].astype(float) - faces[:, :-1]).mean(axis=(1, 2, 3))\n"
MY_CLASS = """
from crossfake.detectors.ganomaly import Ganomaly

class Mine(Ganomaly):
    pass

def load():
    return Mine
"""
AFTER = {"evaluate_matrix", "report"}


def test_a_model_like_ours_equals_it_reruns_alone_predicts_and_leaves_no_trace(study):
    before = study.files("metrics", "plots") | {"params": (study.root / "params.yaml").read_text()}
    study.run("crossfake add-model twin --like resnet -S epochs=2")
    assert study.yaml("params.yaml")["train_on"]["twin"] == ["one", "two"]
    with study.params() as params:
        params["train_on"]["twin"] = ["one"]
    own = {"train_twin@one", "score_twin@one-one", "score_twin@one-two"}
    assert study.stages_run("dvc repro") == own | AFTER | {"check_datasets"}
    matrix = study.json("metrics/matrix.json")
    assert matrix["twin"] == matrix["resnet"]
    assert study.json("metrics/differences.json")["twin"]["resnet"]["cross"]["frame_difference"] == 0
    video = next(study.root.glob("data/demo/one/*/*.mp4"))
    assert "Model: twin" in study.run(f"crossfake predict {video} --model models/twin/one.safetensors")
    assert study.stages_run("dvc exp run --temp evaluate_matrix -S models.twin.lr=0.01") == own | {"evaluate_matrix"}

    study.run("crossfake add-model twin --like resnet -S lr=0.5")
    study.run("crossfake add-model twin --like resnet -S seed=4")
    assert study.yaml("params.yaml")["models"]["twin"]["lr"] == 0.5
    (notes := study.root / "own/twin/notes.txt").touch()
    study.run("crossfake remove-model twin")
    study.run("dvc repro")
    assert study.files("metrics", "plots") | {"params": (study.root / "params.yaml").read_text()} == before
    assert list(study.root.glob("own/*/*")) == [notes]


def test_their_function_joins_the_matrix_and_scoring_the_export_outside_gives_its_figures(study, tmp_path):
    (study.root / "my_model.py").write_text(MY_MODEL)
    (study.root / "helper.py").write_text(HELPER)
    (weights := tmp_path / "w.txt").write_text("-1")
    study.run(f"crossfake add-model mine --python my_model.py:load --weights {weights}")

    tables, outside = [], {}
    exec(HELPER, outside)
    for dataset in ("one", "two"):
        study.run(f"crossfake export {dataset} {tmp_path / dataset}" + " --side test" * (dataset == "two"))
        table = pd.read_csv(tmp_path / dataset / "faces.csv")
        faces = np.stack([Image.open(tmp_path / dataset / path) for path in table["path"]])
        tables.append(table.assign(score=-outside["contrast"](faces)))
    assert [set(table["split"]) for table in tables] == [{"train", "val", "test"}, {"test"}]
    assert tables[0].groupby("person")["split"].nunique().max() == 1
    pd.concat(tables).to_csv(tmp_path / "scores.csv", index=False)
    study.run(f"crossfake add-model theirs --scores {tmp_path / 'scores.csv'} --trained-on one")
    study.run(f"crossfake add-model theirs --training-clips {tmp_path / 'one'}")
    study.run("dvc repro")

    matrix = study.json("metrics/matrix.json")
    mine, theirs = matrix["mine"]["unknown-data"], matrix["theirs"]["one"]
    assert mine["two"]["frame_auc"] == pytest.approx(roc_auc_score(tables[1]["label"], tables[1]["score"]), abs=1e-4)
    for test in ("one", "two"):
        assert all(mine[test][key] == theirs[test][key] for key in mine[test] if key.startswith(("frame_", "video_")))
    assert [cell["matched"] for cell in (*theirs.values(), *mine.values())] == [True, False, False, False]
    assert study.json("metrics/differences.json")["theirs"]["mine"]["matched"]["frame_difference"] == 0
    assert "The training data of mine is unknown" in (study.root / "plots/report.html").read_text()
    assert "\nmine,unknown-data," in (study.root / "metrics/tables/one-video.csv").read_text()
    assert not [name for name, data in study.files("own", "metrics").items() if str(tmp_path).encode() in data]
    assert str(tmp_path) not in (study.root / "params.yaml").read_text()

    (other := tmp_path / "one/w.txt").write_text("5")
    study.fails(f"crossfake add-model mine --weights {other} --trained-on absent")
    assert study.stages_run("dvc repro") == {"hash_mine"}

    own = {"hash_mine", "score_mine@one", "score_mine@two", "evaluate_matrix"}
    weights.write_text("+1")
    assert study.stages_run("dvc repro evaluate_matrix") == own
    assert study.json("metrics/auc.json")["mine"]["unknown-data"]["two"] == pytest.approx(1 - mine["two"]["frame_auc"])
    study.edit("helper.py", "return abs", "return 1 / 0 + abs")
    assert "helper.py, line 2: ZeroDivisionError" in study.fails("dvc repro")


def test_weights_from_several_seeds_form_one_group(study):
    (study.root / "my_model.py").write_text(MY_MODEL)
    (study.root / "helper.py").write_text(HELPER)
    for seed, factor in enumerate(("1", "-1")):
        (study.root / f"{seed}.txt").write_text(factor)
    study.run("crossfake add-model mine --python my_model.py:load --weights 0.txt -S seed=0")
    study.run("dvc repro evaluate_matrix")
    study.commit()
    study.run("dvc exp run --temp evaluate_matrix --name next -S models.mine.seed=1 -S models.mine.weights=1.txt")
    group = json.loads(study.run("crossfake compare --json"))["groups"]["mine"]
    assert (group["runs"], group["cells"]["unknown-data"]["one"]["video_auc"]["mean"]) == (["HEAD", "next"], 0.5)


def test_a_detector_class_is_trained_and_its_model_file_runs_no_code(study):
    (study.root / "my_class.py").write_text(MY_CLASS)
    settings = " ".join(f"-S {key}={value}" for key, value in study.yaml("params.yaml")["ganomaly"].items())
    study.run(f"crossfake add-model mine --python my_class.py:load {settings}")
    with study.params() as params:
        params["train_on"]["mine"] = ["two"]
    study.run("dvc repro")
    matrix = study.json("metrics/matrix.json")
    assert matrix["mine"] == matrix["ganomaly"]
    assert "never runs code" in study.fails("crossfake predict README.md --model models/mine/two.safetensors")


def test_a_pool_trains_without_finding_faces_and_its_members_cells_are_matched(study):
    with study.params() as params:
        params["train_on"]["ganomaly"] = []
    study.run("crossfake pool both one two")
    own = {"pool_both", "train_resnet@both", "score_resnet@both-one", "score_resnet@both-two"}
    assert study.stages_run("dvc repro") == own | AFTER | {"check_datasets"}
    assert [cell["matched"] for cell in study.json("metrics/matrix.json")["resnet"]["both"].values()] == [True, True]
    faces = [study.json(f"metrics/train/resnet/{name}.json")["train_faces"] for name in ("both", "one")]
    assert faces[0] == 2 * faces[1]
    assert "The pool both joins one and two" in study.run("crossfake methods")
    assert "Removed the pool both" in study.run("crossfake remove two")


def test_compare_groups_seeds_and_refuses_other_test_sets(study):
    aucs = [study.json("metrics/auc.json")["resnet"]["one"]["two"]]
    for name, change in (("seed", "train.seed=1"), ("rate", "train.seed=0 -S train.lr=0.01")):
        study.run(f"dvc exp run evaluate_matrix --name {name} -S {change}")
        aucs.append(study.json("metrics/auc.json")["resnet"]["one"]["two"])
    found = json.loads(study.run("crossfake compare --json"))
    assert {name: group["runs"] for name, group in found["groups"].items()} == {
        "resnet (train.lr=0.001)": ["HEAD", "seed"],
        "resnet (train.lr=0.01)": ["rate"],
        "ganomaly": ["HEAD"],
    }
    spread = found["groups"]["resnet (train.lr=0.001)"]["cells"]["one"]["two"]["frame_auc"]
    assert spread == pytest.approx({"mean": np.mean(aucs[:2]), "sd": np.std(aucs[:2], ddof=1)}, abs=1e-4)
    (gap,) = found["differences"]
    assert gap["cross"]["frame_difference"] == pytest.approx(aucs[2] - np.mean(aucs[:2]), abs=2e-4)

    study.run("dvc exp run evaluate_matrix --name split -S split.seed=3 -S train_on.ganomaly=[]")
    assert "their test sets differ" in study.fails("crossfake compare HEAD split")
    assert "neither a commit nor an experiment" in study.fails("crossfake compare absent")


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("add-model resnet --like ganomaly", "already names"),
        ("add-model x", "one of --like, --python and --scores"),
        ("add-model x --like resnet -S lrr=1", "Did you mean lr?"),
        ("add-model x --like resnet --trained-on demo_paste", "trained elsewhere"),
        ("add-model x --python params.yaml", "as in my_model.py:load"),
        ("add-model x --scores params.yaml", "no header row with `dataset`, `video` and `score`"),
        ("pool both demo_paste demo_paste", "two or more different"),
        ("export demo_paste out", "dvc repro split@demo_paste"),
    ],
)
def test_a_mistake_changes_nothing(fresh, command, message):
    assert message in fresh.fails(f"crossfake {command}")
    assert fresh.run("git status --porcelain") == ""
