"""The contract that every detector keeps, on the CPU and on CUDA."""

import copy
import re
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import roc_auc_score
from torch.nn import functional as F

from crossfake.core.code import AT_START
from crossfake.core.errors import UserError
from crossfake.datasets.demo import load_portrait
from crossfake.detectors import find_detector
from crossfake.detectors.base import Detector, cut_input
from crossfake.detectors.classifier import ClassifierSettings
from crossfake.detectors.ganomaly import Ganomaly, GanomalySettings
from crossfake.detectors.resnet import ResNet
from crossfake.detectors.selfblend import SelfBlend
from crossfake.faces.crops import ROW, Face, resize, write_face
from crossfake.faces.store import FaceStore, shard_path, write_tables
from crossfake.study.pipeline import detector_names
from crossfake.training import checkpoint
from crossfake.training.batches import training_plan
from crossfake.training.known import Known
from crossfake.training.loop import train
from crossfake.training.model_file import load_model, save_model
from crossfake.training.scoring import score_rows

# Each detector takes those of these that it has, and its own defaults for the rest.
TINY = {"epochs": 2, "batch_size": 8, "image_size": 32, "flip": True, "min_crop": 0.9, "lr": 3e-3, "width": 8}
TINY |= {"backbone": "test_resnet", "pretrained": False}
EVERY_OPTION = {"schedule": "trapezoid", "clip": 1, "score_mirrored": True, "texture": True}
FROZEN = {"tune": "none", "backbone": "test_vit"}
DETECTORS = [find_detector(name) for name in detector_names(AT_START)]
PLATEAU = {"optimizer": "sgd", "schedule": "plateau"}
SPLIT = pd.DataFrame(
    [(f"{person}-{label}", 0, label, person) for person in range(26) for label in (0, 1)],
    columns=["video", "frame", "label", "subject"],
).assign(
    track=0, face=range(52), group=lambda rows: rows["subject"], split=["train"] * 32 + ["val"] * 8 + ["test"] * 12
)
TEST = SPLIT.query("split == 'test'")

CASES = [*((kind, {}) for kind in DETECTORS), (SelfBlend, EVERY_OPTION)]
each_detector = pytest.mark.parametrize(("kind", "changes"), CASES)
also_frozen = pytest.mark.parametrize(("kind", "changes"), [*CASES, (ResNet, FROZEN), (SelfBlend, FROZEN)])
each_schedule = pytest.mark.parametrize(("kind", "changes"), [*CASES, (ResNet, PLATEAU)])


@pytest.fixture(params=["cpu", "cuda"])
def device(request, monkeypatch, one_worker):
    if request.param == "cuda" and not torch.cuda.is_available():
        pytest.skip("needs a GPU")
    monkeypatch.setenv("CROSSFAKE_DEVICE", request.param)


def make_store(folder, inverted=()):
    """Paintings, where a fake has a patch of noise. The faces in `inverted` become other pictures."""
    faces = []
    for row in SPLIT.itertuples():
        pixels, box = resize(load_portrait(row.subject)[0], 32, 32), np.array([0.0, 0, 32, 32])
        if row.label:
            pixels[6:26, 6:26] = 255 * np.random.default_rng(row.face).integers(0, 2, (20, 20, 3))
        pixels = 255 - pixels if row.face in inverted else pixels
        faces.append(Face(0, 1, box, pixels, box, load_portrait(row.subject)[1][[0, 1, 2, 2, 2]] * 32 / 200))
    with shard_path(folder, 0).open("wb") as file:
        rows = np.frombuffer(b"".join(write_face(file, face) for face in faces), ROW)
    write_tables(folder, SPLIT.assign(faces=1), rows)
    return FaceStore(folder)


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    return make_store(tmp_path_factory.mktemp("store"))


def tiny(kind, **changes):
    return kind.settings_type(**{key: TINY[key] for key in TINY if key in kind.settings_type.model_fields} | changes)


def fit(kind, store, side=None, **changes):
    with TemporaryDirectory() as empty:
        return train(kind, tiny(kind, **changes), store.crops, SPLIT, side or Path(empty))


def same_weights(first, second):
    pairs = zip(*(trained.detector.network.state_dict().values() for trained in (first, second)), strict=True)
    return all(torch.equal(*pair) for pair in pairs)


@pytest.mark.parametrize("kind", [kind for kind in DETECTORS if not kind.labels_made])
def test_it_learns_to_flag_a_noise_patch_and_keeps_its_best_epoch(kind, store, device):
    trained = fit(kind, store, epochs=25)
    assert roc_auc_score(TEST["label"], score_rows(trained.detector, store.crops, TEST)["score"]) > 0.9
    losses = trained.curves["val_loss"]
    assert losses.min() < losses[0] * 0.7
    rows = SPLIT.query("split == 'val' and label == 0" if kind.one_class else "split == 'val'")
    validation = score_rows(trained.detector, store.crops, rows)
    kept = trained.detector.validation_loss(validation["score"].to_numpy(), validation["label"].to_numpy())
    assert kept == pytest.approx(losses.min()) == losses[trained.best_epoch - 1]


def test_every_class_that_names_itself_is_found():
    named = {
        kind
        for path in AT_START
        if (found := re.fullmatch(r"crossfake/detectors/(\w+)\.py", path))
        for kind in vars(import_module(f"crossfake.detectors.{found[1]}")).values()
        if isinstance(kind, type) and issubclass(kind, Detector) and hasattr(kind, "name")
    }
    assert named == set(DETECTORS)


@also_frozen
def test_the_seed_decides_the_weights_and_forbidden_faces_do_not(kind, changes, store, tmp_path, device):
    forbidden = SPLIT.query("split == 'test' or label == 1" if kind.one_class else "split == 'test'")["face"].tolist()
    first, second = fit(kind, store, **changes), fit(kind, make_store(tmp_path, inverted=forbidden), **changes)
    assert same_weights(first, second)
    assert first.curves.equals(second.curves)
    assert first.scores.equals(second.scores)
    assert not same_weights(first, fit(kind, store, seed=1, **changes))


@also_frozen
def test_a_score_does_not_depend_on_the_batch_or_on_saving(kind, changes, store, tmp_path, device):
    detector = fit(kind, store, **changes).detector
    together = score_rows(detector, store.crops, SPLIT).set_index("video")["score"]
    save_model(detector, tmp_path / "model.safetensors")
    loaded = load_model(tmp_path / "model.safetensors")
    for rows in (SPLIT.tail(1), SPLIT.sample(11, random_state=0)):
        alone = score_rows(loaded, store.crops, rows)
        np.testing.assert_allclose(alone["score"], together[alone["video"]], rtol=1e-6, atol=1e-7)


@each_detector
def test_a_loss_that_is_not_finite_stops_training(kind, changes, store, device):
    with pytest.raises(UserError, match=r"step \d+: the .*loss of \w+ is not finite"):
        fit(kind, store, lr=1e30, **changes)


@each_schedule
@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_a_cuda_graph_trains_as_ordinary_steps_do(kind, changes, store, monkeypatch):
    monkeypatch.setenv("CROSSFAKE_DEVICE", "cuda")
    monkeypatch.setattr(kind, "validation_loss", lambda *_: 1.0)  # a plateau, so that the rate moves
    replays, replay = [], torch.cuda.CUDAGraph.replay
    monkeypatch.setattr(torch.cuda.CUDAGraph, "replay", lambda graph: replays.append(replay(graph)))
    replayed = fit(kind, store, epochs=9, **changes)
    assert replays
    monkeypatch.setattr("crossfake.training.loop.Replayed", lambda step: step)
    assert replayed.curves.equals(fit(kind, store, epochs=9, **changes).curves)


@pytest.mark.parametrize(("epochs", "share"), [(6, 1), (7, 0.1)])
def test_the_rate_falls_to_a_tenth_on_a_plateau(store, monkeypatch, epochs, share):
    monkeypatch.setattr(ResNet, "validation_loss", lambda *_: 1.0)
    optimizer = fit(ResNet, store, epochs=epochs, **PLATEAU).detector.optimizer
    assert optimizer.param_groups[0]["lr"] == pytest.approx(tiny(ResNet).lr * share)


def test_a_foreign_model_file_is_refused(tmp_path):
    (tmp_path / "model").write_text("not a model")
    with pytest.raises(UserError, match="not a crossfake model"):
        load_model(tmp_path / "model")


@pytest.mark.parametrize("backbone", ["test_vit", "test_convnext", "mobilenetv3_small_050"])
def test_other_backbones_train(store, backbone):
    assert (
        score_rows(fit(ResNet, store, backbone=backbone, epochs=1).detector, store.crops, TEST)["score"].nunique() > 1
    )


@pytest.mark.parametrize("frozen", [False, True])
def test_batch_norm_statistics_can_be_frozen(store, frozen):
    weights = fit(ResNet, store, freeze_stats=frozen).detector.state_dict()
    assert any(value.any() for name, value in weights.items() if name.endswith("running_mean")) != frozen


def test_the_networks_have_their_published_sizes():
    def size(module):
        return sum(weights.numel() for weights in module.parameters())

    with torch.device("meta"):
        ganomaly = Ganomaly(GanomalySettings(lr=1, epochs=1, batch_size=2, image_size=256), to_train=True)
        resnet = ResNet(ClassifierSettings(lr=1, epochs=1, batch_size=2, image_size=224), to_train=False)
    assert (size(ganomaly.network), size(ganomaly.discriminator)) == (143_950_208, 44_739_328)
    assert size(resnet) == 25_557_032 - 999 * 2049  # torchvision's ResNet50, with one output for its thousand


def test_ganomalys_step_has_the_gradients_of_the_plain_one_with_four_discriminator_passes():
    torch.manual_seed(0)
    ours = Ganomaly(tiny(Ganomaly, precision="fp32"), to_train=True)
    generator, discriminator = copy.deepcopy(ours.network), copy.deepcopy(ours.discriminator)
    images = torch.randint(0, 256, (4, 32, 32, 3), dtype=torch.uint8)
    ours.start_training(torch.device("cpu"), steps=1)
    ours.train_step(images, torch.zeros(4))

    x = images.permute(0, 3, 1, 2) / 127.5 - 1
    made, latent, second = generator(x)
    features = discriminator[:-1]
    (F.mse_loss(features(x), features(made)) + 50 * F.l1_loss(made, x) + F.mse_loss(second, latent)).backward()
    discriminator.zero_grad()
    real, fake = discriminator(x).sigmoid().flatten(), discriminator(made.detach()).sigmoid().flatten()
    ((F.binary_cross_entropy(real, torch.ones(4)) + F.binary_cross_entropy(fake, torch.zeros(4))) / 2).backward()
    for got, expected in zip(ours.parameters(), [*generator.parameters(), *discriminator.parameters()], strict=True):
        torch.testing.assert_close(got.grad, expected.grad, atol=1e-4, rtol=1e-3)


def test_ganomaly_restarts_only_a_collapsed_discriminator():
    detector = Ganomaly(tiny(Ganomaly), to_train=True)
    before = detector.discriminator[0].weight.clone()
    detector.after_step({"discriminator_loss": 2e-5})
    assert torch.equal(detector.discriminator[0].weight, before)
    detector.after_step({"discriminator_loss": 5e-6})
    assert not torch.equal(detector.discriminator[0].weight, before)


@given(reals=st.integers(1, 40), fakes=st.integers(1, 200), batch=st.integers(2, 33))
def test_batches_are_balanced_and_use_the_faces_of_a_class_equally(reals, fakes, batch):
    labels = np.repeat([0, 1], [reals, fakes])
    plan = training_plan(labels, tiny(ResNet, batch_size=batch))
    assert np.abs(2 * labels[plan].sum(axis=2) - plan.shape[2]).max() <= 1
    uses = np.bincount(plan.ravel(), minlength=len(labels))
    assert np.ptp(uses[:reals]) <= 1
    assert np.ptp(uses[reals:]) <= 1


def test_a_tight_crop_is_the_box_and_nothing_else():
    pixels = np.zeros((60, 60, 3), np.uint8)
    pixels[10:50, 15:45] = 200
    box, tight = np.array([15.0, 10, 45, 50]), tiny(ResNet, margin=1, square=False)
    assert cut_input(pixels, box, tight).min() == 200
    assert cut_input(pixels, box, tiny(ResNet)).mean() == pytest.approx(200 * 30 * 40 / 52**2, abs=1)


@each_detector
def test_the_thresholds_rest_on_the_kept_models_scores_of_the_validation_set(kind, changes, store, device):
    trained = fit(kind, store, **changes)
    expected = score_rows(trained.detector, store.crops, SPLIT.query("split == 'val'"))
    known, reals = Known.of_images(trained.scores, ""), expected["label"] == 0
    assert known.real_scores == pytest.approx(sorted(expected["score"][reals]), abs=1e-6)
    if kind.one_class:
        assert len(known.fake_scores) == (4 if kind.labels_made else 0)
    else:
        assert known.fake_scores == pytest.approx(sorted(expected["score"][~reals]), abs=1e-6)


@pytest.mark.filterwarnings("ignore:Detected call of")
@each_schedule
def test_training_that_is_stopped_after_every_save_ends_as_an_unbroken_run(
    kind, changes, store, tmp_path, monkeypatch, device
):
    unbroken, save, stops = fit(kind, store, **changes), checkpoint.Checkpoint.save_if_due, 0

    def save_and_stop(self, state):
        self.due = 0
        save(self, state)
        raise KeyboardInterrupt

    monkeypatch.setattr(checkpoint.Checkpoint, "save_if_due", save_and_stop)
    for stops in range(20):  # noqa: B007
        try:
            resumed = fit(kind, store, tmp_path, **changes)
            break
        except KeyboardInterrupt:
            continue
    assert stops == 2 * (3 if kind.one_class else 5)  # each epoch's steps, and its end
    assert same_weights(unbroken, resumed)
    assert unbroken.curves.equals(resumed.curves)


@pytest.mark.parametrize("backbone", ["test_vit", "test_convnext", "test_resnet"])
def test_tuning_norms_moves_only_them_and_the_head(store, backbone):
    torch.manual_seed(0)
    start = ResNet(tiny(ResNet, backbone=backbone), to_train=True).network
    end = fit(ResNet, store, backbone=backbone, tune="norm").detector.network
    norms = (torch.nn.LayerNorm, torch.nn.BatchNorm2d)
    expected = {name for name, layer in start.named_modules() if isinstance(layer, norms)} | {"head"}
    pairs = zip(start.named_parameters(), end.parameters(), strict=True)
    assert {name.rpartition(".")[0] for (name, old), new in pairs if not torch.equal(old, new)} == expected


@pytest.mark.parametrize("kind", [ResNet, SelfBlend])
def test_texture_is_fitted_to_the_training_side_and_added_to_the_logit(kind, store, device):
    detector = fit(kind, store, texture=True).detector
    scores = score_rows(detector, store.crops, SPLIT)
    np.testing.assert_allclose(scores["score"], scores["backbone_score"] + scores["texture_score"], atol=1e-4)
    seen = scores[(SPLIT["split"] == "train") & (SPLIT["label"] <= (kind is ResNet))]
    means = seen.groupby("label")["texture_score"].mean()
    assert np.sign(means).tolist() == ([-1, 1] if kind is ResNet else [-1])


def test_a_supervised_model_refuses_a_dataset_without_fakes(store, tmp_path):
    with pytest.raises(UserError, match="needs fakes"):
        train(ResNet, tiny(ResNet), store.crops, SPLIT.query("label == 0"), tmp_path)


def test_freezing_reaches_batch_norm_layers_of_any_shape():
    detector = ResNet(tiny(ResNet, backbone="levit_128s", image_size=64, freeze_stats=True), to_train=True).train()
    layers = [layer for layer in detector.modules() if hasattr(layer, "running_mean")]
    assert {type(layer).__name__ for layer in layers} == {"BatchNorm1d", "BatchNorm2d"}
    assert not any(layer.training for layer in layers)


def test_a_backbone_that_shares_weights_between_layers_is_saved(tmp_path):
    detector = ResNet(tiny(ResNet, backbone="coat_lite_tiny", image_size=64, precision="fp32"), to_train=True).eval()
    save_model(detector, tmp_path / "model")
    images = torch.randint(0, 256, (1, 64, 64, 3), dtype=torch.uint8)
    assert load_model(tmp_path / "model").scores(images)["score"] == detector.scores(images)["score"]


def test_a_pooling_that_a_backbone_lacks_is_named_as_the_cause():
    with pytest.raises(UserError, match=r"cannot average its patches.*Set pool to own"):
        ResNet(tiny(ResNet, backbone="pit_ti_224", image_size=224, pool="avg"), to_train=True)


def test_a_supervised_model_says_when_no_fake_can_validate(store, tmp_path):
    with pytest.raises(UserError, match="whose face was changed"):
        train(ResNet, tiny(ResNet), store.crops, SPLIT.query("label == 0 or split != 'val'"), tmp_path)
