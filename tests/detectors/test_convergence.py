import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from test_detectors import fit, make_store

from crossfake.detectors.ganomaly import Ganomaly
from crossfake.faces.views import is_scored
from crossfake.training.convergence import late_gain


def test_the_late_gain_worked_out_by_hand():
    assert late_gain([4, 3, 2.5, 2]) == 0.25
    assert late_gain([4, 3, 2.5, 2], patience=2) == 0.5
    assert late_gain([4, 1, 2, 3]) == 0
    assert late_gain([1, 0.1, 2e-4, 1e-4]) == pytest.approx(1e-4 / 0.05)
    assert late_gain([4, 4, 4]) is None


@pytest.mark.parametrize(("patience", "epochs"), [(0, 12), (3, 7)])
def test_training_stops_once_the_validation_loss_has_converged(tmp_path, monkeypatch, patience, epochs):
    losses = iter([8, 4, 2, 1, *[0.99] * 8])
    monkeypatch.setattr(Ganomaly, "validation_loss", lambda *_: next(losses))
    trained = fit(Ganomaly, make_store(tmp_path), epochs=12, patience=patience)
    assert (len(trained.curves), trained.best_epoch, trained.counts["images_seen"]) == (epochs, 5, 16 * epochs)


@given(length=st.integers(1, 300), most=st.integers(1, 40))
def test_the_scored_faces_are_the_middles_of_equal_parts_of_a_track(length, most):
    expected = sorted({(2 * part + 1) * length // (2 * most) for part in range(most)})
    assert np.flatnonzero(is_scored(np.arange(length), length, most)).tolist() == expected
    assert len(expected) == min(length, most)
