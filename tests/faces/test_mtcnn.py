"""Our MTCNN against the `mtcnn` package on TensorFlow."""

import subprocess
import sys

import numpy as np
import pytest
from media_files import scene
from torch import tensor
from torchvision.ops import box_iou

from crossfake.faces.finder import FaceSettings, find_tracks
from crossfake.faces.mtcnn import Network


@pytest.mark.parametrize(
    ("name", "shape"), [("pnet", (37, 50)), ("pnet", (36, 50)), ("rnet", (24, 24)), ("onet", (48, 48))]
)
def test_each_network_gives_the_packages_outputs(name, shape):
    from mtcnn import MTCNN

    pixels = np.random.default_rng(0).integers(0, 256, (3, *shape, 3), np.uint8)
    *offsets, classes = MTCNN().get_stage(stage_name=f"Stage {name.upper()}").model((pixels - 127.5) / 128)
    expected = np.concatenate([*offsets, classes[..., 1:]], axis=-1)
    np.testing.assert_allclose(Network(name, "cpu")(pixels), expected, atol=1e-4)


def test_both_backends_find_the_same_faces_and_landmarks():
    frames = [(time, scene((0, 10 + 4 * time, 20, 200), (5, 300, 40, 110))) for time in range(3)]
    ours, theirs = (
        find_tracks(frames, FaceSettings(backend=backend), lambda face: face) for backend in ("torch", "reference")
    )
    assert [len(track) for track in ours] == [len(track) for track in theirs] == [3, 3]
    for our_track, their_track in zip(ours, theirs, strict=True):
        for our, their in zip(our_track, their_track, strict=True):
            assert box_iou(tensor(our.box[None]), tensor(their.box[None])) > 0.75
            points = [face.landmarks - face.crop_box[:2] + face.box[:2] for face in (our, their)]
            assert np.abs(points[0] - points[1]).max() < 5


def test_the_default_backend_never_imports_tensorflow():
    code = (
        "import sys, numpy; from crossfake.faces.finder import *;"
        "find_tracks([(0, numpy.zeros((50, 50, 3), 'uint8'))], FaceSettings(), id); print('tensorflow' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"
