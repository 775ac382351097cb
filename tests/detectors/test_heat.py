"""Heat maps are faithful: they fall on a blend that a model has learnt to see, and not when its weights are random."""

import cv2
import numpy as np
import pytest
import torch

from crossfake.datasets.demo import load_portrait, rescale
from crossfake.detectors.classifier import ClassifierSettings
from crossfake.detectors.heat import heat_map
from crossfake.detectors.resnet import ResNet

SIZE, PATCH = 64, 24
FACES = [rescale(load_portrait(person)[0], SIZE) for person in range(26)]


def blend(face, rng):
    """A tinted copy of the face, through a feathered mask that is as likely to cover any place as any other."""
    mask = np.roll(np.pad(np.ones((PATCH, PATCH), np.float32), (0, SIZE - PATCH)), rng.integers(SIZE, size=2), (0, 1))
    shift = cv2.GaussianBlur(mask, (0, 0), 1.5)[..., None] * (-12, 0, 24)
    return (face + shift).clip(0, 255).astype(np.uint8), mask > 0


def classifier(backbone, seed):
    torch.manual_seed(seed)
    options = {"image_size": SIZE, "pretrained": False, "precision": "fp32", "epochs": 1, "batch_size": 16}
    return ResNet(ClassifierSettings(backbone=backbone, lr=0.002, **options), to_train=True)


def lift(detector, rng, faces):
    """How many times as much heat is inside the mask as chance would put there."""
    maps = [(heat_map(detector, image), mask) for image, mask in (blend(face, rng) for face in faces)]
    return np.mean([heat[mask].sum() / max(heat.sum(), 1e-9) / mask.mean() for heat, mask in maps])


@pytest.mark.parametrize("backbone", ["test_resnet", "test_vit"])
def test_heat_falls_on_the_blend_only_once_the_model_has_learnt(backbone):
    rng, detector, unseen = np.random.default_rng(0), classifier(backbone, 0), FACES[20:] * 3
    detector.start_training(torch.device("cpu"), 150)
    for _ in range(150):
        reals = [FACES[at] for at in rng.integers(20, size=8)]
        images = np.stack([*reals, *(blend(face, rng)[0] for face in reals)])
        detector.train().train_step(torch.from_numpy(images), torch.arange(16.0) // 8)
    trained, random = (
        lift(detector, rng, unseen),
        np.mean([lift(classifier(backbone, seed), rng, unseen) for seed in range(4)]),
    )
    print(trained, random)
    assert trained > 2
    assert random < 1.4
