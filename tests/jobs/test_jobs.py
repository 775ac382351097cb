import os
import subprocess
import sys

import psutil
import pytest
from job_kinds import act
from studies import ROOT

from crossfake.core.code import AT_START
from crossfake.core.errors import UserError
from crossfake.jobs import pool
from crossfake.jobs.pool import Failed, map_clips


@pytest.fixture(autouse=True)
def workers(monkeypatch, one_worker):
    monkeypatch.setenv("PYTHONPATH", str(ROOT / "tests"), prepend=os.pathsep)
    monkeypatch.setenv("CROSSFAKE_WORKERS", "2")
    monkeypatch.setenv("CROSSFAKE_PATIENCE", "1")
    yield
    assert not [child for child in psutil.Process().children() if "crossfake.jobs.serve" in child.cmdline()]


def test_a_crash_or_a_hang_costs_one_job_and_a_single_death_costs_none(tmp_path):
    jobs = [0, "hang", "crash", "slow", tmp_path / "died once", "unreadable", "segfault", 1]
    results = list(map_clips(act, jobs, "", ahead=3))
    assert [job for job, result in zip(jobs, results, strict=True) if result != job] == [
        "hang",
        "crash",
        "unreadable",
        "segfault",
    ]
    assert [result.passing for result in results if isinstance(result, Failed)] == [True, True, False, False]
    problems = [result.problem for result in results if isinstance(result, Failed)]
    assert all(word in problem for word, problem in zip(("hung", "memory", "empty", "crashed"), problems, strict=True))


def test_a_bug_is_not_taken_for_a_bad_clip():
    with pytest.raises(RuntimeError, match="ZeroDivisionError"):
        list(map_clips(act, ["bug", "slow", "slow"], ""))


def test_workers_that_always_die_stop_the_work(monkeypatch):
    monkeypatch.setattr(pool, "MOST_CRASHES", 2)
    with pytest.raises(UserError, match="Workers died on 2 clips in a row"):
        list(map_clips(act, ["crash"] * 9, ""))


def test_a_worker_refuses_other_code_but_not_other_comments(monkeypatch):
    path = "crossfake/jobs/watchdog.py"
    monkeypatch.setitem(AT_START, path, AT_START[path] + b"# a comment\n")
    assert len(list(map_clips(act, [0], ""))) == 1
    monkeypatch.setitem(AT_START, path, AT_START[path] + b"other = 1\n")
    with pytest.raises(UserError, match="other code or libraries"):
        list(map_clips(act, [0], ""))


def test_a_stopped_worker_says_nothing_of_a_librarys_locks():
    script = "import job_kinds, crossfake.jobs.pool as pool; list(pool.map_clips(job_kinds.hold_a_lock, [0], ''))"
    assert not subprocess.run([sys.executable, "-c", script], capture_output=True, check=True).stderr


def test_a_log_gets_plain_lines_with_the_time_left(monkeypatch, capsys):
    monkeypatch.setattr("crossfake.core.progress.LINE_SECONDS", 0)
    list(map_clips(act, [0, 1], "Work"))
    assert capsys.readouterr().err.startswith("Work: 1/2, 0:00:")


def test_an_error_in_the_caller_ends_the_program_without_the_remaining_jobs():
    code = (
        "import job_kinds; from crossfake.jobs.pool import *; jobs = map_clips(job_kinds.act, [0] + ['slow'] * 999, '')"
    )
    assert subprocess.run([sys.executable, "-c", f"{code}; next(jobs); exit(3)"], timeout=60).returncode == 3
