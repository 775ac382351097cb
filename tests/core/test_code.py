"""A fingerprint follows what code means, and nothing else."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from media_files import touch
from studies import ROOT

from crossfake.core.code import AT_START, files_used, fingerprint, read_code
from crossfake.core.errors import UserError

SOURCE = '''"""A module."""
__version__ = "1.0"

def f(a, *, b=None, c=1):
    """A function."""
    return f"{a!r:>{c}} {b}" "!", {**a, "x": [0]}
'''
EXPECTED = "1bb2f5e1b837dc81a4f6f365d132de18"


def of(source, **files):
    code = {"crossfake/a.py": source} | files
    return fingerprint({path: text.encode() for path, text in code.items()}, ["crossfake.a"])


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("A module.", "Reworded."),
        ('    """A function."""\n', ""),
        ("1.0", "2.0"),
        ("c=1):", "\n  c = 1,\n):  # a comment"),
        ('"x"', "('x')"),
        ('" "!"', '!"'),
        ("\n", "\r\n"),
    ],
)
def test_words_formatting_and_the_version_do_not_count(old, new):
    assert old in SOURCE
    assert of(SOURCE.replace(old, new)) == of(SOURCE)


def test_any_other_edit_counts():
    edits = [
        ("c=1", "c=1.0"),
        ("c=1", "c=True"),
        ("c=1", "c='1'"),
        ("c=1", "c=0"),
        ("c=1", "c=None"),
        ("c=1", "c=''"),
        ("c=1", "c=b''"),
        ("c=1", "c=[]"),
        ("c=1", "c"),
        ("b=None, c=1", "b, c=None"),
        ("b=None, c=1", "b=1, c"),
        ("b=None, c=1", "b, c=1"),
        ("*, ", ""),
        ("!r", ""),
        ("}} {b", "}}{b"),
        ("[0]", "(0,)"),
        ("a, *", "a: int, *"),
        ("__version__", "version"),
    ]
    assert len({of(SOURCE), *(of(SOURCE.replace(*edit)) for edit in edits)}) == len(edits) + 1


@pytest.mark.parametrize(
    "line",
    [
        "import crossfake.part.b",
        "from crossfake.part import b as c",
        "from crossfake.part.b import *",
        "from .part import b",
        "def f():\n    if x:\n        from crossfake.part.b import thing",
        "importlib.import_module('crossfake.part.b')",
    ],
)
def test_every_way_to_import_is_followed_through_packages_and_to_data(line):
    used = {
        "crossfake/a.py": line,
        "crossfake/__init__.py": "",
        "crossfake/part/__init__.py": "",
        "crossfake/part/b.py": "from .. import c",
        "crossfake/part/forms/deep/page.html": "",
        "crossfake/part/table.csv": "",
        "crossfake/c.py": "import crossfake.a",
    }
    unused = dict.fromkeys(
        ["crossfake/d.py", "crossfake/part/e.py", "crossfake/other/__init__.py", "crossfake/other/table.csv"], "("
    )
    code = {path: text.encode() for path, text in (used | unused).items()}
    assert files_used(code, ["crossfake.a"]) == used.keys()
    for path in code:
        edited = code | {path: code[path] + b"\nx = 1"}
        assert (fingerprint(edited, ["crossfake.a"]) != fingerprint(code, ["crossfake.a"])) == (path in used)


def test_broken_code_is_named():
    with pytest.raises(UserError, match=r"crossfake/a.py is not valid Python.*line 2"):
        of("x = 1\n<<<<<<< HEAD\n")


def test_what_editors_leave_beside_the_code_is_not_code(tmp_path):
    names = ["a.py", "a.py~", "#a.py#", ".a.py.swp", "a.py.orig", "__pycache__/a.pyc", "a.json"]
    assert list(read_code(touch(tmp_path / "crossfake", *names).parent)) == ["crossfake/a.json", "crossfake/a.py"]


def test_a_conflict_in_a_template_is_named():
    with pytest.raises(UserError, match=r"page\.html still holds a conflict"):
        of("", **{"crossfake/__init__.py": "", "crossfake/page.html": "<<<<<<< HEAD\n"})


def test_the_fingerprint_is_the_recorded_one_on_this_python():
    assert of(SOURCE) == EXPECTED


def test_every_python_on_this_machine_gives_our_code_the_same_fingerprint():
    places = [*Path(sys.base_prefix).parent.glob("3.1[45]*/bin/python"), "python3.14", "python3.15"]
    modules = [path.removesuffix(".py").replace("/", ".") for path in AT_START if path.endswith(".py")]
    script = (
        f"import sys; from crossfake.core.code import *; print(sys.version_info[1], fingerprint(AT_START, {modules}))"
    )
    runs = (
        subprocess.run([python, "-c", script], cwd=ROOT, capture_output=True, text=True)
        for python in filter(shutil.which, places)
    )
    found = dict(run.stdout.split() for run in runs if re.match(r"1[45] ", run.stdout))
    if len(found) < 2:
        pytest.skip("needs a second Python")
    assert set(found.values()) == {fingerprint(AT_START, modules)}
