"""bf16, forced on any CPU, and kernels that are not deterministic."""

import numpy as np
import pytest
import torch
from sklearn.metrics import roc_auc_score
from test_detectors import DETECTORS, FROZEN, SPLIT, fit, make_store
from torch.nn import functional as F

from benchmarks.precision import EmulatedBf16
from crossfake.detectors.resnet import ResNet
from crossfake.training.devices import allow_nondeterministic_kernels
from crossfake.training.scoring import score_rows


@pytest.mark.parametrize(("kind", "changes"), [*((kind, {}) for kind in DETECTORS), (ResNet, FROZEN)])
def test_bf16_moves_an_auc_by_at_most_0_005_and_ties_no_scores(kind, changes, tmp_path, monkeypatch):
    store = make_store(tmp_path)
    monkeypatch.setattr("crossfake.detectors.base.has_native_bf16", lambda device: False)
    detector = fit(kind, store, epochs=6, **changes).detector
    fp32 = score_rows(detector, store.crops, SPLIT)["score"]
    monkeypatch.setattr("crossfake.detectors.base.has_native_bf16", lambda device: True)
    with EmulatedBf16():
        bf16 = score_rows(detector, store.crops, SPLIT)["score"]
    assert not np.array_equal(bf16, fp32)
    assert bf16.nunique() == fp32.nunique()
    assert roc_auc_score(SPLIT["label"], bf16) == pytest.approx(roc_auc_score(SPLIT["label"], fp32), abs=0.005)


def test_a_step_without_a_deterministic_kernel_runs_and_says_so(capsys, request):
    def step(images, labels):
        return {"loss": torch.zeros(3).put_(torch.tensor([0]), labels)}  # which has none on a CPU either

    request.addfinalizer(lambda: torch.use_deterministic_algorithms(False))
    torch.use_deterministic_algorithms(True)
    assert allow_nondeterministic_kernels(step)(None, torch.ones(1))["loss"].tolist() == [1, 0, 0]
    assert "will not repeat exactly" in capsys.readouterr().out


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_a_detector_with_bicubic_and_adaptive_pooling_trains_on_cuda(tmp_path, monkeypatch, request):
    def resample(layer, inputs, features):
        return F.adaptive_avg_pool2d(F.interpolate(features, scale_factor=1.5, mode="bicubic"), features.shape[-1])

    class Resampling(ResNet):
        def __init__(self, settings, to_train):
            super().__init__(settings, to_train)
            self.network.backbone.layer1.register_forward_hook(resample)

    request.addfinalizer(lambda: torch.use_deterministic_algorithms(False))
    monkeypatch.setenv("CROSSFAKE_DEVICE", "cuda")
    losses = fit(Resampling, make_store(tmp_path), epochs=8).curves["loss"]
    assert losses.iloc[-1] < losses.iloc[0]
