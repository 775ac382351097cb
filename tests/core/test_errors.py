import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import torch

from crossfake.core import machine
from crossfake.core.errors import UserError, errors_in_one_line
from crossfake.core.tables import read_table, write_table


@pytest.mark.parametrize("allocate", [lambda: np.empty(1 << 55), lambda: torch.empty(1 << 55), lambda: bytes(1 << 60)])
def test_running_out_of_memory_is_one_line(allocate):
    with pytest.raises(SystemExit, match="Memory ran out"), errors_in_one_line():
        allocate()


def test_a_bug_keeps_its_traceback():
    with pytest.raises(RuntimeError), errors_in_one_line():
        torch.ones(2) + torch.ones(3)


def test_a_flipped_bit_in_a_table_never_changes_a_value(tmp_path):
    table, rng = pd.DataFrame({"score": np.random.default_rng(0).normal(size=2000)}), np.random.default_rng(1)
    write_table(table, path := tmp_path / "table.parquet")
    whole, noticed = path.read_bytes(), 0
    for at in rng.integers(200, 15_000, 50):
        path.write_bytes(whole[:at] + bytes([whole[at] ^ 1 << rng.integers(8)]) + whole[at + 1 :])
        try:
            assert read_table(path).equals(table)
        except UserError:
            noticed += 1
    assert noticed > 45


def test_workers_and_threads_keep_to_a_containers_quota(monkeypatch):
    """joblib reads the quota from the cgroup, and takes this variable as another such limit."""
    code = "import torch; from crossfake.core.machine import *; prepare_process()"
    code += "; print(workers(), torch.get_num_threads())"
    assert subprocess.check_output([sys.executable, "-c", code], env={"LOKY_MAX_CPU_COUNT": "1"}).split() == [
        b"1",
        b"1",
    ]
    monkeypatch.setenv("CROSSFAKE_WORKERS", "3")
    assert machine.workers() == 3
