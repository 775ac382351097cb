"""`tune: none`. The contract that it shares with every detector is in test_detectors.py."""

import json

import numpy as np
import pandas as pd
import pytest
import timm
import torch
from hypothesis import given
from hypothesis import strategies as st
from safetensors.torch import load_file, save_file
from sklearn.metrics import roc_auc_score
from test_detectors import FROZEN, SPLIT, TEST, fit, make_store, tiny

from crossfake.core.errors import UserError
from crossfake.detectors import backbone
from crossfake.detectors.discriminant import RIDGES, Head, solve_head
from crossfake.detectors.frozen import Frozen
from crossfake.detectors.probe import varied_faces
from crossfake.detectors.resnet import ResNet
from crossfake.detectors.selfblend import SelfBlend
from crossfake.faces.views import plain_view
from crossfake.training.loop import train
from crossfake.training.model_file import load_model, read_about, save_model
from crossfake.training.scoring import score_rows

IMAGES = torch.randint(0, 256, (3, 32, 32, 3), dtype=torch.uint8, generator=torch.Generator().manual_seed(0))


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    return make_store(tmp_path_factory.mktemp("store"))


@pytest.fixture
def computed(monkeypatch):
    """The number of images of each pass through a backbone."""
    sizes, compute = [], Frozen.views
    monkeypatch.setattr(Frozen, "views", lambda self, images: sizes.append(len(images)) or compute(self, images))
    return sizes


@pytest.fixture
def published(monkeypatch):
    """Weights that stand in for those on the hub."""
    weights = timm.create_model("test_vit", img_size=32, num_classes=0).state_dict()
    weights["pos_embed"][:] = weights["pos_embed"][:, :1].clone()  # so that they suit any size

    def create(name, pretrained, **options):
        model = timm.create_model(name, **options)
        model.load_state_dict(weights | {"pos_embed": weights["pos_embed"][:, :1].expand_as(model.pos_embed)})
        return model

    monkeypatch.setattr(backbone, "create_backbone", create)
    return weights


def test_features_are_the_class_token_and_the_mean_over_the_face_of_the_published_network(published):
    frozen, plain = Frozen("test_vit", 32, pretrained=True), timm.create_model("test_vit", img_size=32, num_classes=0)
    plain.load_state_dict(published)
    outputs = []
    for block in plain.blocks[3:5]:  # of six
        block.register_forward_hook(lambda _, __, output: outputs.append(output.detach().numpy()))
    plain.eval()((IMAGES.permute(0, 3, 1, 2) / 255 - 0.5) / 0.5)
    tokens = [(x - x.mean(axis=2, keepdims=True)) / np.sqrt(x.var(axis=2, keepdims=True) + 1e-5) for x in outputs]
    expected = np.hstack([view for x in tokens for view in (x[:, 0], x[:, 3:].mean(axis=1))])  # the lower two patches
    np.testing.assert_allclose(frozen(IMAGES, None), expected, atol=5e-3)


@pytest.mark.parametrize("name", ["test_vit", "test_convnext", "test_resnet", "xcit_nano_12_p16_224"])
def test_it_learns_to_flag_a_noise_patch_on_any_kind_of_backbone(store, name):
    scores = score_rows(fit(ResNet, store, **FROZEN | {"backbone": name}).detector, store.crops, TEST)
    assert roc_auc_score(scores["label"], scores["score"]) > 0.9


def test_features_are_computed_once_for_all_models_and_again_only_if_damaged(store, tmp_path, computed, published):
    def run(**changes):
        settings = tiny(ResNet, **FROZEN | {"pretrained": True} | changes)
        return train(ResNet, settings, store.crops, SPLIT, tmp_path, tmp_path / "features")

    first = run()
    score_rows(first.detector, store.crops, SPLIT)
    assert sum(computed) == len(SPLIT)
    damaged, cut = [path for path in sorted(tmp_path.rglob("*")) if path.is_file()][:2]
    damaged.write_bytes(damaged.read_bytes()[:-1] + bytes([damaged.read_bytes()[-1] ^ 1]))
    cut.write_bytes(b"")
    score_rows(run(seed=1).detector, store.crops, SPLIT)
    assert sum(computed) == len(SPLIT) + 2
    assert torch.equal(first.detector.network.head.weight, run().detector.network.head.weight)
    published["cls_token"] = published["cls_token"] + 1
    run()
    assert sum(computed) == len(SPLIT) + 2 + 40


def test_random_backbones_never_share_features(store, tmp_path):
    for seed in range(2):
        detector = fit(ResNet, store, seed=seed, **FROZEN).detector
        save_model(detector, tmp_path / "model")
        torch.manual_seed(0)  # as each stage's process starts alike
        loaded = load_model(tmp_path / "model", tmp_path / "features")
        assert score_rows(loaded, store.crops, TEST).equals(score_rows(detector, store.crops, TEST))


def test_the_repeats_that_fill_a_batch_cost_nothing(computed):
    Frozen("test_vit", 32, pretrained=False)(IMAGES[[0, 1, 0, 0]], None)
    assert computed == [1, 1]


def test_a_model_file_names_public_weights_and_notices_others(store, tmp_path, published):
    detector = fit(ResNet, store, **FROZEN | {"pretrained": True}).detector
    save_model(detector, path := tmp_path / "model")
    assert sorted(load_file(path)) == ["frozen.mean", "frozen.std", "head.bias", "head.weight"]
    assert score_rows(load_model(path), store.crops, TEST).equals(score_rows(detector, store.crops, TEST))
    about = {key: value for key, value in read_about(path).items() if key not in ("seal", "checksum")} | {"format": 1}
    save_file({"head.bias": torch.zeros(1)}, tmp_path / "part", {"crossfake": json.dumps(about)})
    with pytest.raises(UserError, match="is damaged"):
        load_model(tmp_path / "part")
    published["cls_token"] = published["cls_token"] + 1
    with pytest.raises(UserError, match="other weights of its backbone"):
        load_model(path)


def test_the_hash_is_that_of_the_published_weights_at_any_size(published):
    assert len({Frozen("test_vit", size, pretrained=True).sha256 for size in (32, 64, 160)}) == 1


def test_a_size_that_the_backbone_cannot_take_is_named_as_the_cause(store):
    with pytest.raises(UserError, match="test_vit does not run at image_size 40"):
        fit(ResNet, store, image_size=40, **FROZEN)


def test_out_of_fold_scores_know_nothing_of_their_own_group():
    """Each group has a look and a label of its own, so only memory could tell the labels."""
    rng, groups = np.random.default_rng(0), np.arange(400) // 4
    features = torch.tensor(rng.normal(size=(100, 200))[groups] + rng.normal(0, 0.1, (400, 200))).float()
    head = solve_head(features, [200], groups % 2, groups)
    assert roc_auc_score(groups % 2, features @ head.weights[0]) > 0.99
    assert 0.3 < roc_auc_score(groups % 2, head.out_of_fold) < 0.7


def test_the_ridge_suits_the_features():
    rng, labels = np.random.default_rng(0), np.arange(200) % 2
    masked = rng.normal(size=(200, 1)) + 0.05 * rng.normal(size=(200, 2)) + np.outer(labels, [0.3, 0])
    diffuse = rng.normal(size=(200, 190)) + 0.25 * labels[:, None]
    ridges = [solve_head(torch.tensor(x), [x.shape[1]], labels, np.arange(200)).ridge for x in (masked, diffuse)]
    assert ridges[0] == RIDGES[0]
    assert ridges[1] >= 3


def test_a_class_in_one_group_is_refused():
    with pytest.raises(UserError, match="each class in at least two groups"):
        solve_head(torch.rand(6, 2), [2], np.array([1, 1, 0, 0, 0, 0]), np.array([0, 0, 0, 1, 2, 3]))


@given(seed=st.integers(0, 1000), count=st.integers(1, 12))
def test_faces_are_taken_from_each_class_and_each_subject_in_turn(seed, count):
    videos = [(f"big{video}", "big", 0) for video in range(9)] + [(name, name, 0) for name in "abcde"]
    videos += [(f"fake{video}", "big", 1) for video in range(6)]
    rows = varied_faces(pd.DataFrame(videos * 5, columns=["video", "subject", "label"]), count, seed)
    assert len(rows) == rows["video"].nunique() == count
    assert abs(2 * rows["label"].sum() - count) <= 1
    assert not rows.query("label == 0")["subject"].duplicated().any()


def test_self_blends_threshold_comes_from_plain_faces_and_heads_that_left_them_out(store, monkeypatch):
    scored = []
    score = Head.score_out_of_fold
    monkeypatch.setattr(Head, "score_out_of_fold", lambda *call: scored.append(call) or score(*call))
    trained = fit(SelfBlend, store, **FROZEN, epoch_faces=30)
    reals = trained.scores.query("label == 0")
    for (head, features, group), row in zip(scored, reals.itertuples(), strict=True):
        (face,) = SPLIT.query("video == @row.video")["face"]
        image = torch.from_numpy(plain_view(store.crops[face], trained.detector.settings)[None])
        assert torch.equal(features, trained.detector.network.frozen(image, None))
        weights, bias = head.fold_heads[group]
        assert not torch.equal(weights, head.weights[0])
        assert row.score == pytest.approx((features.float() @ weights + bias).item())


def test_self_blend_knows_every_training_and_validation_real_and_no_painting(store):
    trained = fit(SelfBlend, store, **FROZEN, epoch_faces=30, painted_faces=3)
    scores = trained.scores
    allowed = set(SPLIT.query("label == 0 and split != 'test'")["video"])
    assert set(scores["video"]) == allowed
    assert scores["label"].tolist() == [0] * 20 + [1] * 90
    assert trained.counts["images_seen"] == 4 * 33


def test_the_texture_score_needs_training():
    with pytest.raises(UserError, match=r"train\.texture cannot be True: it needs tune"):
        ResNet.settings_type.parse(tiny(ResNet).model_dump() | {"tune": "none", "texture": True}, "train")
