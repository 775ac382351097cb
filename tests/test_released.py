"""What earlier releases stored still opens, with the same pixels and scores.

The files of 0.3.0 come from a run of its pipeline, at commit 98da185, on six drawn faces.
"""

import hashlib
import json

import numpy as np
import pytest
from media_files import scene, write_picture
from studies import ROOT

from crossfake.core.tables import read_table
from crossfake.evaluation.cell import evaluate_cell
from crossfake.faces.store import FaceStore
from crossfake.predict import predict
from crossfake.training.model_file import load_model, read_about
from crossfake.training.scoring import score_rows

FIRST, THIRD = (ROOT / "tests/released" / release for release in ("0.1.0", "0.3.0"))


def test_the_first_releases_faces_and_model(tmp_path):
    store, expected = FaceStore(FIRST / "faces"), json.loads((FIRST / "expected.json").read_text())
    assert [int(store.read(face)[0].sum()) for face in range(len(store.faces))] == expected["pixel_sums"]
    (found,) = predict(write_picture(tmp_path / "a.png", scene((0, 10, 20, 200))), FIRST / "ganomaly.safetensors")
    assert (found.score, found.verdict) == (pytest.approx(expected["score"], rel=0.02), None)


def test_a_face_store_has_the_same_pixels():
    store = FaceStore(THIRD / "faces")
    found = [hashlib.sha256(store.read(face)[0].tobytes()).hexdigest()[:16] for face in range(len(store.faces))]
    assert found == json.loads((THIRD / "pixels.json").read_text())
    assert read_table(THIRD / "index.parquet")["video"].tolist() == store.faces["video"].tolist()


@pytest.mark.parametrize("model", sorted(THIRD.glob("*.safetensors")), ids=lambda path: path.stem)
def test_a_model_gives_the_scores_that_were_stored(model):
    stored, rows = (
        read_table(model.with_suffix(".parquet")),
        read_table(THIRD / "split.parquet").query("split == 'test'"),
    )
    scores = score_rows(load_model(model), FaceStore(THIRD / "faces").crops, rows)
    np.testing.assert_allclose(scores.filter(like="score"), stored.filter(like="score"), rtol=1e-3)
    assert evaluate_cell(stored)["frame_auc"] == (scores["score"][1] > scores["score"][0])


def test_a_model_of_format_2_gives_the_same_scores():
    """Release 0.4.0, at commit bf05bf6, wrote the weights of 0.3.0's GANomaly again."""
    rows, crops = read_table(THIRD / "split.parquet"), FaceStore(THIRD / "faces").crops
    second = ROOT / "tests/released/0.4.0/ganomaly.safetensors"
    assert read_about(second)["format"] == 2
    assert score_rows(load_model(second), crops, rows).equals(score_rows(load_model(THIRD / second.name), crops, rows))
