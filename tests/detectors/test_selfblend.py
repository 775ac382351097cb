from functools import partial

import cv2
import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from numpy.random import default_rng
from sklearn.metrics import roc_auc_score

from crossfake.datasets.demo import load_portrait
from crossfake.detectors import selfblend
from crossfake.detectors.base import cut_input
from crossfake.detectors.blends import morph, mouth_blend, self_blend
from crossfake.detectors.selfblend import SelfBlend, SelfBlendSettings
from crossfake.faces.crops import Crop
from crossfake.training.loop import train
from crossfake.training.scoring import score_rows

SETTINGS = SelfBlendSettings(
    lr=1, epochs=1, batch_size=2, image_size=64, flip=True, min_crop=0.8, backbone="test_resnet"
)
seeds, people = st.integers(0, 10_000), st.integers(0, 25)
each_pair = pytest.mark.parametrize(
    "pair", [partial(SelfBlend.examples, purpose=purpose) for purpose in ("prepare", "train", "validate")]
)
each_blend = pytest.mark.parametrize(
    "blend", [self_blend, mouth_blend, lambda crop, rng: morph(crop, [grainy_crop(0), crop_of(3)], rng)]
)


def crop_of(person):
    pixels, points = load_portrait(person)
    return Crop(pixels, np.array([40.0, 40, 160, 170]), points[[0, 1, 2, 2, 2]])


def grainy_crop(seed):
    points = np.array([[17.0, 20], [31, 20], [24, 28], [19, 35], [29, 35]])
    return Crop(default_rng(seed).integers(40, 216, (48, 48, 3), np.uint8), np.array([8.0, 8, 40, 40]), points)


@each_blend
@given(seed=seeds, person=people)
def test_a_blend_changes_the_face_and_leaves_its_surroundings(blend, seed, person):
    crop = crop_of(person)
    before = crop.pixels.copy()
    changed = np.argwhere((blend(crop, default_rng(seed)) != before).any(axis=2))[:, ::-1]
    eyes, mouth = crop.landmarks[:2].mean(axis=0), crop.landmarks[2]
    assert len(changed) > 200
    assert np.linalg.norm(changed - (eyes + mouth) / 2, axis=1).max() < 2.4 * np.linalg.norm(mouth - eyes)
    assert np.array_equal(crop.pixels, before)


@each_pair
@given(seed=seeds, person=people)
def test_nothing_but_the_blend_tells_a_pair_apart(pair, seed, person):
    face, blend = pair(crop_of(person), SETTINGS, default_rng(seed))
    assert not np.array_equal(face, blend)
    selfblend.self_blend = lambda crop, rng: crop.pixels
    try:
        assert np.array_equal(*pair(crop_of(person), SETTINGS, default_rng(seed)))
    finally:
        selfblend.self_blend = self_blend


@each_pair
@given(seed=seeds, height=st.integers(1, 40), width=st.integers(1, 40), spread=st.sampled_from([0, 30, 300]))
def test_any_crop_with_any_landmarks_gives_a_pair(pair, seed, height, width, spread):
    rng = default_rng(seed)
    crop = Crop(
        rng.integers(0, 256, (height, width, 3), np.uint8),
        np.array([0.0, 0, width, height]),
        spread * rng.random((5, 2)),
    )
    assert [(image.shape, image.dtype) for image in pair(crop, SETTINGS, rng)] == [((64, 64, 3), np.uint8)] * 2
    assert mouth_blend(crop, rng).shape == morph(crop, [crop], rng).shape == crop.pixels.shape


def test_a_morph_puts_the_donors_features_on_the_faces_own():
    """The donor is the same face, turned and shrunk, with a mark where its nose is."""
    crop = grainy_crop(0)
    crop = Crop(np.full((192, 192, 3), 150, np.uint8), crop.box * 4, crop.landmarks * 4)
    points = cv2.transform(crop.landmarks[None], cv2.getRotationMatrix2D((70, 120), 15, 0.7))[0]
    donor = Crop(cv2.circle(crop.pixels.copy(), points[2].round().astype(int), 4, (0, 0, 0), -1), crop.box, points)
    darkest = np.argwhere(morph(crop, [donor], default_rng(0))[..., 0] < 110)[:, ::-1]
    assert np.linalg.norm(darkest.mean(axis=0) - crop.landmarks[2]) < 5


def test_the_image_labelled_fake_is_the_one_that_lost_detail():
    rng = default_rng(0)
    images = np.array(
        [image for person in range(26) for image in SelfBlend.examples(crop_of(person), SETTINGS, rng, "validate")]
    )
    detail = np.abs(np.diff(images[:, 20:48, 20:44].astype(float), 2, axis=1)).mean(axis=(1, 2, 3)).reshape(26, 2)
    assert (
        roc_auc_score(SelfBlend.labels_of(np.zeros(26)), -(detail / detail.mean(axis=1, keepdims=True)).ravel()) > 0.9
    )


@pytest.mark.parametrize("fault", [None, "equal twins", "swapped labels"])
def test_it_learns_from_real_faces_alone_to_flag_a_softened_face(fault, tmp_path, monkeypatch):
    """The fakes are made here, without our blends. With either fault the same run must fail, or this shows nothing."""
    if fault == "equal twins":
        monkeypatch.setattr(selfblend, "self_blend", lambda crop, rng: crop.pixels)
    elif fault:
        monkeypatch.setattr(SelfBlend, "labels_made", SelfBlend.labels_made[::-1])
    crops = [grainy_crop(seed) for seed in range(100)]
    for crop in crops[80:]:
        soft = cv2.GaussianBlur(crop.pixels, (0, 0), 1.5)
        crop.pixels[14:44, 12:36] = soft[14:44, 12:36]
    sides = ["train"] * 52 + ["val"] * 8 + ["test"] * 40
    split = pd.DataFrame(
        {"video": range(100), "track": 0, "face": range(100), "label": [0] * 80 + [1] * 20, "split": sides}
    )
    changes = {"pretrained": False, "lr": 3e-3, "epochs": 12, "batch_size": 8, "image_size": 32, "precision": "fp32"}
    trained = train(SelfBlend, SETTINGS.model_copy(update=changes), crops, split, tmp_path)
    scores = score_rows(trained.detector, crops, split.query("split == 'test'"))
    loss, auc = trained.curves["val_loss"].min(), roc_auc_score(scores["label"], scores["score"])
    assert (loss < 0.68 and auc > 0.9) == (fault is None)  # equal twins cannot go below log 2, or 0.693


def test_most_blends_for_the_texture_score_are_compressed_after_blending():
    """A blend leaves the picture's corner as it was, so only later compression can change that."""
    noise = default_rng(0).integers(0, 256, (200, 200, 3), np.uint8)
    crop = crop_of(0)._replace(pixels=noise)
    plain = cut_input(noise, crop.box, SETTINGS)[:4, :4]
    blends = [SelfBlend.examples(crop, SETTINGS, default_rng(seed), "prepare")[1] for seed in range(40)]
    assert 20 < sum(not np.array_equal(blend[:4, :4], plain) for blend in blends) < 40


def test_a_mirrored_score_is_the_same_for_a_face_and_its_mirror_image():
    images = torch.from_numpy(crop_of(0).pixels[None, 60:124, 60:124].copy())
    for mirrored in (False, True):
        detector = SelfBlend(SETTINGS.model_copy(update={"score_mirrored": mirrored}), to_train=False).eval()
        assert (detector.scores(images)["score"] == detector.scores(images.flip(2))["score"]).item() == mirrored
