"""The user's own code: what it may return, and how its faults are reported."""

import sys

import numpy as np
import pytest

from crossfake.core.errors import UserError
from crossfake.detectors.theirs import TheirCode

IMAGES = np.arange(3, dtype=np.uint8).repeat(48).reshape(3, 4, 4, 3)


@pytest.fixture
def scores(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", sys.path.copy())
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def run(body):
        (tmp_path / "own.py").write_text(
            f"import torch\ndef load():\n    def score(x):\n        {body}\n    return score\n"
        )
        return TheirCode(tmp_path / "own.py", "load", None).score(IMAGES).tolist()

    return run


@pytest.mark.parametrize("form", ["", ".tolist()", ".numpy()", ".bfloat16()", "[:, None]", ".float().unbind()"])
def test_any_sequence_of_numbers_serves(scores, form):
    assert scores(f"return x[:, 0, 0, 0]{form}") == [0, 1, 2]


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("return x @ x", "own.py, line 4: RuntimeError"),
        ("raise SystemExit(2)", "own.py, line 4: SystemExit"),
        ("return (", "own.py, line 4: SyntaxError"),
        ("return x[:, 0, 0, :2]", r"own.py, line 3: for 3 faces it returned the shape \(3, 2\)"),
        ("return x.float().mean()", r"own.py, line 3: .* the shape \(\)"),
        ("return x[:, 0, 0, 0] / 0", "own.py, line 3: it returned a score that is NaN"),
        ("return {'score': x}", "own.py, line 3: it returned a dict"),
    ],
)
def test_a_fault_is_theirs_with_their_line(scores, body, message):
    with pytest.raises(UserError, match=f"Your model failed in .*{message}"):
        scores(body)
