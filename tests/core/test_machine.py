"""The choice of a GPU, and the cache of saved graphs."""

import pytest
import torch

from crossfake.core import machine
from crossfake.core.errors import UserError
from crossfake.core.graphs import saved_graph


@pytest.mark.parametrize(
    ("capabilities", "expected"),
    [([(6, 1)], "cpu"), ([(7, 0), (8, 9)], "cuda:1"), ([(7, 5)], "cuda"), ([(13, 0)], "cuda")],
)
def test_only_a_gpu_that_the_build_has_kernels_for_is_chosen(monkeypatch, request, capabilities, expected):
    monkeypatch.setattr(machine, "has_gpu_driver", lambda: True)
    monkeypatch.setattr(machine, "_gpus", lambda: len(capabilities))
    monkeypatch.setattr(torch.cuda, "get_arch_list", lambda: ["sm_75", "sm_80", "sm_86", "sm_90a", "compute_120"])
    monkeypatch.setattr(torch.cuda, "get_device_capability", capabilities.__getitem__)
    monkeypatch.setattr(torch.cuda, "get_device_name", lambda index: "a GPU")
    monkeypatch.delenv("CROSSFAKE_DEVICE")
    machine._select_device.cache_clear()
    request.addfinalizer(machine._select_device.cache_clear)
    assert machine.device() == expected
    if expected != "cuda":
        monkeypatch.setenv("CROSSFAKE_DEVICE", "cuda")
        with pytest.raises(UserError, match="cannot run on a GPU, whose compute capability is sm_"):
            machine.device()


def test_a_saved_graph_with_any_flipped_bit_is_right_or_is_made_again(monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr("crossfake.core.graphs.fingerprint", lambda *_: "")
    graph = b"<xml/>", b"constants"
    saved_graph([], None, lambda: graph)
    (path,) = tmp_path.rglob("*.zip")
    intact = path.read_bytes()
    for index in range(len(intact)):
        path.write_bytes(intact[:index] + bytes([intact[index] ^ 8]) + intact[index + 1 :])
        assert saved_graph([], None, lambda: graph) == graph
