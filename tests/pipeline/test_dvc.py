"""What DVC re-runs, through the real `dvc` command on the tiny study."""

import shutil

import pandas as pd
import pytest
from media_files import write_pairs
from sklearn.metrics import roc_auc_score
from studies import Study

RESNET = {"train_resnet@one", "score_resnet@one-one", "score_resnet@one-two", "evaluate_matrix"}
GANOMALY = {"train_ganomaly@two", "score_ganomaly@two-one", "score_ganomaly@two-two", "evaluate_matrix"}


def both(*stages):
    return {f"{stage}@{dataset}" for stage in stages for dataset in ("one", "two")}


def test_the_matrix_is_what_scikit_learn_makes_of_the_scores(finished):
    matrix = finished.json("metrics/matrix.json")
    for model, train, other in (("resnet", "one", "two"), ("ganomaly", "two", "one")):
        for test in (train, other):
            scores = pd.read_parquet(finished.root / f"data/scores/{model}/{train}/{test}.parquet")
            split = pd.read_parquet(finished.root / f"data/splits/{test}.parquet").query("split == 'test'")
            keys = ["video", "frame", "label"]
            assert scores[keys].values.tolist() == split[keys].values.tolist()
            expected = pytest.approx(roc_auc_score(scores["label"], scores["score"]), abs=1e-4)
            assert matrix[model][train][test]["frame_auc"] == expected
    assert "latent_frame_auc" in matrix["ganomaly"]["two"]["two"]
    assert finished.json("metrics/train/ganomaly/two.json")["images_seen"] == 2 * 2 * 4  # epochs, reals, frames


def test_nothing_runs_twice(study):
    assert study.stages_run("dvc repro") == set()
    assert "Mean frame AUC" in study.run("crossfake matrix")
    assert study.run("git status --porcelain") == ""
    tracked, made = study.run("git ls-files").split(), (".png", "plots/report.html", ".mp4", ".safetensors")
    assert [name for name in tracked if name.endswith(made)] == ["crossfake/starter/model.safetensors"]


def test_a_new_learning_rate_reruns_one_model_and_going_back_reruns_no_training(study):
    before = study.files("models", "metrics")
    assert study.stages_run("dvc exp run -S train.lr=1e-5") == RESNET | {"report"}
    assert study.files("models/resnet").items().isdisjoint(before.items())
    assert len(study.run("dvc metrics diff").splitlines()) <= 10
    assert study.stages_run("dvc exp run -S train.lr=0.001") == {"evaluate_matrix", "report"}
    assert study.files("models", "metrics") == before


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ("ganomaly.lr=1e-3", GANOMALY),
        ("split.by=frame", both("split") | RESNET | GANOMALY),
        ("faces.max_size=96", both("detect_faces", "embed_faces") | RESNET | GANOMALY | both("split")),
        ("frames.store=png", both("extract_frames", "detect_faces") | {"evaluate_matrix"}),  # the same faces
        ("train_on.ganomaly=[]", {"evaluate_matrix"}),
    ],
)
def test_each_section_reruns_only_what_it_affects(study, change, expected):
    assert study.stages_run(f"dvc exp run evaluate_matrix -S {change}") == expected


def test_another_dataset_adds_one_row_and_column_and_leaves_no_trace(study, tmp_path):
    before, params = study.files("metrics", "plots", "data/scores"), (study.root / "params.yaml").read_text()
    study.run(f"dvc remote add --local extra {write_pairs(tmp_path / 'extra', range(10, 14))}")
    with study.params() as edited:
        edited["datasets"]["extra"] = {"root": "remote://extra", "layout": "folders", "looks": False}
        edited["train_on"]["ganomaly"].append("extra")
    own = {f"{stage}@extra" for stage in ("extract_frames", "detect_faces", "embed_faces", "split", "train_ganomaly")}
    row = {f"score_ganomaly@extra-{test}" for test in ("one", "two", "extra")}
    column = {"score_resnet@one-extra", "score_ganomaly@two-extra"}
    assert study.stages_run("dvc repro") == own | row | column | {"check_datasets", "evaluate_matrix", "report"}
    assert study.json("metrics/splits/extra.json")["kind"] == "video-disjoint"
    assert str(tmp_path) not in (study.root / "dvc.lock").read_text()

    study.run("crossfake remove extra")
    assert (study.root / "params.yaml").read_text() == params
    assert study.stages_run("dvc repro") == {"check_datasets", "evaluate_matrix", "report"}
    assert study.files("metrics", "plots", "data/scores") == before


@pytest.mark.parametrize("how", ["--temp", "--queue"])
def test_experiments_outside_the_workspace_use_their_own_code_and_find_the_videos(study, tmp_path, how):
    study.run(f"dvc remote add --local extra {write_pairs(tmp_path / 'extra', [10, 11])}")
    with study.params() as params:
        params["datasets"]["extra"] = {"root": "remote://extra", "layout": "folders", "looks": False, "test_only": True}
        params["train_on"]["resnet"] = []
    study.edit("crossfake/evaluation/cell.py", '{"subjects":', '{"own_code": 1, "subjects":')
    before = study.files("metrics")
    study.run(f"dvc exp run {how} evaluate_matrix --name trial -S ganomaly.epochs=1")
    if how == "--queue":
        study.run("dvc exp run --run-all")
    assert study.files("metrics") == before
    study.run("dvc exp apply trial")
    assert study.json("metrics/train/ganomaly/two.json")["images_seen"] == 2 * 4
    cell = study.json("metrics/matrix.json")["ganomaly"]["two"]["extra"]
    assert (cell["own_code"], cell["real_videos"], cell["fake_videos"]) == (1, 2, 2)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("train.lr=fast", "train.lr cannot be 'fast'"),
        ("+ganomaly.epoch=3", "ganomaly.epoch is not a parameter. Did you mean epochs?"),
        ("+trian.lr=3 -S split.seed=1", "No stage reads `trian` in params.yaml. Did you mean train?"),
        ("train_on.resnet=[three]", "`crossfake add three PATH`"),
        ("+train_on.resnett=[one]", "Did you mean resnet?"),
        ("+datasets.one.test_only=true", "train_on.resnet names one, which is test-only"),
        ("+datasets.gone.root=nowhere -S +datasets.gone.layout=folders", "crossfake add gone PATH"),
        ("demo.one.people=4", "Too few clips to split"),
        ("split.by=official", "crossfake add NAME PATH --lists DIR"),
    ],
)
def test_a_mistake_gets_one_message_with_the_fix(study, change, message):
    output = study.fails(f"dvc exp run -S {change}")
    assert output.count(message) == 1, output


def test_a_dataset_without_fakes_trains_one_class_models_and_has_no_column(study, tmp_path):
    root = write_pairs(tmp_path / "reals", range(10, 14))
    shutil.rmtree(root / "fake")
    study.run(f"dvc remote add --local reals {root}")
    with study.params() as params:
        params["datasets"]["reals"] = {"root": "remote://reals", "layout": "folders", "looks": False}
        params["train_on"] = {"resnet": [], "ganomaly": ["two"], "selfblend": ["reals"]}
    study.run("dvc repro")
    matrix = study.json("metrics/matrix.json")
    assert list(matrix["selfblend"]["reals"]) == list(matrix["ganomaly"]["two"]) == ["one", "two"]
    assert study.json("metrics/summary.json")["selfblend"]["matched_auc"] is None
    assert study.json("metrics/train/selfblend/reals.json")["images_seen"] == 2 * 3 * 2  # epochs, faces, face and blend
    assert "The models cannot be ranked" in (study.root / "plots/report.html").read_text()


def test_a_clone_without_the_videos_pulls_and_compares(study, tmp_path):
    study.run(f"dvc remote add --local extra {write_pairs(tmp_path / 'extra', [10, 11])}")
    with study.params() as params:
        params["datasets"]["extra"] = {"root": "remote://extra", "layout": "folders", "looks": False, "test_only": True}
        params["train_on"]["resnet"] = []
    for command in ("dvc repro", f"dvc remote add --default storage {tmp_path / 'storage'}"):
        study.run(command)
    models = list(study.root.glob("models/ganomaly/*.safetensors"))
    study.run("dvc push train_resnet train_ganomaly train_selfblend")
    pushed = {path.read_bytes() for path in tmp_path.glob("storage/files/md5/*/*")}
    assert pushed == {path.read_bytes() for path in models}  # and so no face
    study.run("dvc push")
    study.commit()
    study.run(f"git clone . {tmp_path / 'clone'}")
    clone = Study(tmp_path / "clone")
    clone.run("crossfake no-videos")
    clone.run("dvc pull")
    assert clone.files("plots", "models/ganomaly") == study.files("plots", "models/ganomaly")
    assert "ganomaly.two.extra" in clone.run("dvc metrics diff HEAD~1")
    clone.run("dvc plots diff HEAD~1")
    assert "true positive rate" in (clone.root / "dvc_plots/index.html").read_text()
    assert clone.run("git status --porcelain") == ""
    clone.run("dvc repro --force --single-item score_ganomaly@two-extra")  # the fingerprints were pulled too
