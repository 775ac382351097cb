from itertools import pairwise

import cv2
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import Ridge
from sklearn.metrics import roc_auc_score

from crossfake.detectors.discriminant import discriminants
from crossfake.detectors.texture import RIDGE, Texture


def discriminant(rows, fake):
    return (part[0] for part in discriminants(rows, fake, [RIDGE]))


@pytest.fixture(scope="module")
def texture():
    torch.manual_seed(0)
    return Texture(64, pretrained=False).eval()


@given(seed=st.integers(0, 10_000), pairs=st.integers(1, 30), columns=st.integers(2, 20))
def test_the_discriminant_is_scikit_learns_ridge_regression_to_scale(seed, pairs, columns):
    rng, fake = np.random.default_rng(seed), np.arange(2 * pairs) % 2 == 1
    rows = (rng.normal(size=(2 * pairs, columns)) + fake[:, None]) * rng.uniform(0.5, 50, columns)
    standard = rows / rows.std(axis=0, ddof=1)
    expected = Ridge(RIDGE * len(rows)).fit(standard, fake).predict(standard) - 0.5
    weights, bias = discriminant(torch.from_numpy(rows), torch.from_numpy(fake))
    scores = rows @ weights.numpy() + bias.item()
    np.testing.assert_allclose(scores / np.linalg.norm(scores), expected / np.linalg.norm(expected), atol=1e-4)


def test_a_score_is_in_units_of_a_classs_spread():
    # The classes have means 0 and 4 and variance 1. All four rows have variance 20/3, of which the ridge adds a tenth.
    rows = torch.tensor([[-1, 7], [1, 7], [3, 7], [5, 7]], dtype=torch.float64)
    weights, bias = discriminant(rows, torch.tensor([False, False, True, True]))
    assert (rows @ weights + bias).tolist() == pytest.approx(np.array([-3, -1, 1, 3]) / np.sqrt(5 / 3), abs=1e-4)


def test_classes_that_are_the_same_score_zero():
    weights, bias = discriminant(torch.ones(4, 3).double(), torch.tensor([False, True] * 2))
    assert [*weights.tolist(), bias.item()] == [0] * 4


def test_summaries_are_each_rings_mean_and_spread(texture):
    images = torch.randint(0, 256, (1, 64, 64, 3), dtype=torch.uint8)
    features = texture.stage(texture.normalise(images))[0][0].numpy()
    features = (features - features.mean(axis=0)) / np.sqrt(features.var(axis=0) + 1e-5)
    y, x = np.mgrid[:16, :16] + 0.5
    radii = np.hypot((x - 8) / 0.8, y - 8.8) / 16
    rings = [features[:, (low < radii) & (radii <= high)] for low, high in pairwise([-1, 0.2, 0.33, 0.46, 9])]
    expected = [*(ring.mean(axis=1) for ring in rings), *(np.log(ring.std(axis=1)) for ring in rings)]
    np.testing.assert_allclose(texture.summarise(images)[0], np.concatenate(expected), atol=1e-3)


def test_it_tells_a_soft_middle_from_pictures_that_are_sharp_or_soft_all_over(texture):
    rng, images = np.random.default_rng(0), []
    for number in range(80):
        sharp = rng.integers(0, 256, (64, 64, 3), np.uint8)
        soft, mixed = cv2.GaussianBlur(sharp, (0, 0), 1), sharp.copy()
        mixed[16:52, 18:46] = soft[16:52, 18:46]
        images += [(sharp, soft)[number % 2], mixed]
    images, labels = torch.from_numpy(np.stack(images)), torch.arange(160) % 2
    texture.fit(zip(images[:120].split(8), labels[:120].split(8), strict=True))
    assert roc_auc_score(labels[120:], texture(images[120:])) == 1
