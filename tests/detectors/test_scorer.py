"""Scoring from a model file: saved graphs give PyTorch's scores, and jobs resume."""

import subprocess
import sys
import threading

import numpy as np
import pytest
from test_detectors import CASES, ResNet, fit, make_store

from crossfake.faces.crops import Crops
from crossfake.study.estimate import _passes
from crossfake.training import scorer, tracing
from crossfake.training.duration import describe_duration
from crossfake.training.model_file import save_model
from crossfake.training.scorer import Scorer
from crossfake.training.scoring import score_faces

FACES = np.arange(10)
BACKBONES = ("test_vit", "test_efficientnet")


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    return make_store(tmp_path_factory.mktemp("store"))


@pytest.fixture
def saved(store, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))

    def make(kind, **changes):
        detector = fit(kind, store, precision="fp32", **changes).detector
        save_model(detector, path := tmp_path / "model.safetensors")
        return path, score_faces(detector, store.crops, FACES, next(detector.parameters()).device)

    return make


@pytest.mark.parametrize(("kind", "changes"), [*CASES, *((ResNet, {"backbone": name}) for name in BACKBONES)])
def test_a_graph_gives_pytorchs_scores_and_serves_the_next_model_of_its_shape(kind, changes, store, saved, tmp_path):
    for seed in (0, 1):
        path, expected = saved(kind, seed=seed, **changes)
        found = Scorer(path)
        assert found.runner or "texture" in changes or not vars(kind).get("traceable")
        scores = found.score(store.crops, FACES)
        np.testing.assert_allclose(scores, expected, atol=1e-4 * np.abs(expected).max(axis=None))
        assert found.score(store.crops, FACES[[7]]).values.tolist() == scores.values[[7]].tolist()
    assert len(list(tmp_path.glob("crossfake/graphs/*"))) == 1


def test_a_saved_graph_needs_no_pytorch_and_a_damaged_one_is_traced_again(store, saved, tmp_path):
    path, _ = saved(ResNet)
    scores = Scorer(path).score(store.crops, FACES)
    script = f"import sys, pathlib, stages.score, crossfake.training.scorer as s; s.Scorer(pathlib.Path('{path}'))"
    check = "; assert not {'torch', 'openvino_telemetry'} & {*sys.modules}"
    subprocess.run([sys.executable, "-c", script + check], check=True)
    (graph,) = tmp_path.glob("crossfake/graphs/*")
    graph.write_bytes(graph.read_bytes().replace(b"Convolution", b"Convolutiom", 1))
    assert Scorer(path).score(store.crops, FACES).equals(scores)


def test_a_graph_that_holds_on_to_a_weight_is_not_used(store, saved, monkeypatch):
    trace = tracing.trace
    monkeypatch.setattr(tracing, "trace", lambda *given: trace(*given[:-1], dict(list(given[-1].items())[:-1])))
    path, expected = saved(ResNet)
    found = Scorer(path)
    assert not found.runner
    np.testing.assert_allclose(found.score(store.crops, FACES), expected, atol=1e-4)


def test_scoring_goes_on_from_its_last_job(store, tmp_path):
    asked = []

    def run(jobs):
        for job in jobs:
            if len(asked) == 2 and len(jobs) == 4:
                raise KeyboardInterrupt
            asked.append(job)
            yield {"score": job.rows["offset"].tolist()}

    crops = Crops([], store.crops.rows)
    with pytest.raises(KeyboardInterrupt):
        scorer.in_jobs(run, crops, FACES, 3, tmp_path)
    assert scorer.in_jobs(run, crops, FACES, 3, tmp_path)["score"].tolist() == crops.rows["offset"][:10].tolist()
    assert len(asked) == 4


def test_a_users_detector_is_scored_in_this_thread_and_goes_on_where_it_stopped(store, saved, tmp_path):
    path, expected = saved(ResNet)
    threads = []

    class Theirs(ResNet):
        def scores(self, images):
            threads.append(threading.current_thread())
            if len(threads) == 2:
                raise KeyboardInterrupt
            return super().scores(images)

    with pytest.raises(KeyboardInterrupt):
        Scorer(path, kind=Theirs).score(store.crops, FACES, tmp_path)
    np.testing.assert_allclose(Scorer(path, kind=Theirs).score(store.crops, FACES, tmp_path), expected, atol=1e-4)
    assert threads == [threading.current_thread()] * 4  # three jobs, and the one that was stopped


def test_only_a_long_training_says_how_long_it_will_take(store, monkeypatch, capsys):
    fit(ResNet, store)
    assert "will take" not in capsys.readouterr().out
    monkeypatch.setattr("crossfake.training.duration.WORTH_SAYING", 0)
    fit(ResNet, store)
    assert "training will take" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("validation", "total", "quicker", "epochs", "faces"),
    [(900, 6, 30, 10, 2400), (9000, 6, 30, 4, 3750), (90_000, 11, 48, 1, 13_500)],
)
def test_a_long_training_names_quicker_settings_that_allow_for_validation(validation, total, quicker, epochs, faces):
    # A step takes 2 s, so validating 900 faces takes 20 s.
    assert describe_duration(2, 1000, validation, ResNet.settings_type(lr=1, epochs=10, batch_size=30)) == (
        f"On this CPU, training will take about {total} hours in all. For about {quicker} minutes, stop with Ctrl-C, "
        f"and set this model's epochs to {epochs} and its epoch_faces to {faces}."
    )


def test_the_estimate_of_a_training_counts_each_epochs_validation():
    entry = {"epochs": 10, "epoch_faces": 100}
    assert _passes(entry, 5000, 1000, 0.5) == 10 * (3 * 100 + 1000)
    assert _passes(entry | {"epoch_faces": "all"}, 5000, 1000, 0.5) == 10 * (3 * 4000 + 1000)


@pytest.mark.parametrize("changes", [{}, {"backbone": "test_vit"}])
def test_a_sure_models_scores_are_not_rounded_into_ties(store, tmp_path, changes):
    detector = fit(ResNet, store, **changes).detector
    detector.network.head.bias.data += 12
    save_model(detector, tmp_path / "model.safetensors")
    assert Scorer(tmp_path / "model.safetensors").score(store.crops, np.arange(52))["score"].nunique() == 52
