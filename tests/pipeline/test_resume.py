"""Really stop the pipeline, at several points and in several ways. It must end as an unbroken run does."""

import json
import re
import signal
import subprocess
import sys
import time
from contextlib import suppress

import psutil
import pytest

OUTPUTS = ("data", "models", "metrics", "plots")
FACES = "dvc repro --force --single-item detect_faces@one"
# Holds a worker still once `count` clips are done, so that the test's kill lands in the middle of the stage.
BRAKE = """
import pathlib, sys, time
if "crossfake.jobs.serve" in sys.orig_argv:
    replace = pathlib.Path.replace
    def slowly(self, target):
        while len([*target.parent.glob("[0-9a-f]" * 32)]) >= {count} and pathlib.Path("{brake}").exists():
            time.sleep(0.05)
        return replace(self, target)
    pathlib.Path.replace = slowly
"""


@pytest.fixture
def study(study):
    study.use_real_python()
    return study


def until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return found


def running_in(folder):
    found = []
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if process.cwd() == str(folder) and process.status() != psutil.STATUS_ZOMBIE:
                found.append(process)
    return found


def workers_in(folder):
    return [process for process in running_in(folder) if "crossfake.jobs.serve" in process.cmdline()]


def done_clips(study):
    return len(list(study.root.glob(".resume/detect_faces/one/*/" + "[0-9a-f]" * 32)))


def brake(folder, count):
    folder.mkdir(exist_ok=True)
    (folder / "sitecustomize.py").write_text(BRAKE.format(count=count, brake=folder / "on"))
    (folder / "on").touch()
    return {"PYTHONPATH": str(folder), "PYTHONDONTWRITEBYTECODE": "1"}


def stop(study, process, how):
    family = [psutil.Process(process.pid), *psutil.Process(process.pid).children(recursive=True)]
    stage = [member for member in family if any(word.startswith("stages.") for word in member.cmdline())]
    for member in {"dvc": family[:1], "stage": stage, "all": family, "ctrl-c": [family[0], *stage]}[how]:
        with suppress(psutil.NoSuchProcess):
            member.send_signal(signal.SIGINT if how == "ctrl-c" else signal.SIGKILL)
    until(lambda: not running_in(study.root), 10)
    assert "Traceback" not in process.communicate()[0]
    assert process.returncode


def test_face_detection_goes_on_from_the_last_finished_clip(study, finished, tmp_path):
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it, and so would its children
    study.run("crossfake clean")
    assert done_clips(study) == 0
    for count, how in ((2, "dvc"), (4, "stage"), (6, "ctrl-c"), (8, "all")):
        process = study.start(FACES, SHELL="/bin/sh", **brake(tmp_path / "brake", count))
        assert any(f"in {14 - count} clips; {count - 2} were done" in line for line in process.stdout)
        until(lambda: done_clips(study) == count)  # noqa: B023
        stop(study, process, how)

    process = study.start(FACES, **brake(tmp_path / "brake", 10))
    until(lambda: done_clips(study) == 10)
    workers_in(study.root)[0].kill()
    (tmp_path / "brake/on").unlink()
    assert "Skipped" not in process.communicate()[0]
    assert process.returncode == 0
    assert study.files(*OUTPUTS) == finished.files(*OUTPUTS)
    (pack,) = study.root.glob(".resume/detect_faces/one/*/*")
    assert pack.samefile(study.root / "data/faces/one/shard-00000.bin")

    study.edit("crossfake/faces/tracks.py", "FULLY_SURE = 0.99", "FULLY_SURE = 0.99  # a comment")
    assert "in 0 clips; 12 were done" in study.run(FACES)
    study.edit("crossfake/faces/tracks.py", "FULLY_SURE = 0.99", "FULLY_SURE = 0.98")
    assert "in 12 clips; 0 were done" in study.run("dvc repro detect_faces@one")
    assert done_clips(study) == 1


def test_a_full_disk_stops_the_stage_and_loses_nothing(study, finished):
    study.run("crossfake clean")
    # Files may grow to the size of a clip's faces, but not to that of a shard.
    blocks = (study.root / "data/faces/one/shard-00000.bin").stat().st_size // 1024 // 2
    assert "finished work is kept" in study.fails(f"bash -c 'ulimit -f {blocks}; {FACES}'")
    assert "in 0 clips; 12 were done" in study.run(FACES)
    assert study.files(*OUTPUTS) == finished.files(*OUTPUTS)


def test_training_goes_on_from_its_checkpoint(study, tmp_path):
    command = "dvc repro --single-item train_ganomaly@two"
    with study.params() as params:
        params["ganomaly"]["epochs"] = 60
    code = study.root / "crossfake/training/checkpoint.py"  # save often, so that a quick run can be caught
    code.write_text(
        code.read_text().replace("PAUSE = 100", "PAUSE = 1").replace("LEAST_SECONDS = 1", "LEAST_SECONDS = 0")
    )
    study.run("dvc repro fingerprint")
    unbroken = study.copy(tmp_path / "unbroken")
    unbroken.run(command)
    for epoch, how in ((3, "all"), (20, "dvc")):
        process = study.start(command)
        assert any(line.startswith(f"Epoch {epoch}/") for line in process.stdout)
        stage = psutil.Process(process.pid).children(recursive=True)[-1]
        stage.suspend()
        process.kill()
        process.wait()
        stage.kill() if how == "all" else stage.resume()
        until(lambda: not running_in(study.root), 10)
    other = study.copy(tmp_path / "other")
    with other.params() as params:
        params["ganomaly"]["epochs"] = 2
    assert "Going on" not in other.run(command)
    assert int(re.search(r"Going on from step (\d+)", study.run(command))[1]) >= 19 * 2
    assert study.files(*OUTPUTS) == unbroken.files(*OUTPUTS)
    assert not list(study.root.rglob("checkpoint.pt"))


@pytest.fixture
def cluster(tmp_path):
    """A real scheduler and two workers on loopback. They start outside the study, and have no nanny to revive them."""
    started, about = [], tmp_path / "scheduler.json"

    def start(*arguments, **env):
        command = [sys.executable, "-m", "dask", *arguments, "--host", "127.0.0.1", "--scheduler-file", about]
        command += ["--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        started.append(
            subprocess.Popen(command, cwd=tmp_path, env=psutil.Process().environ() | env, stderr=subprocess.DEVNULL)
        )

    start("scheduler", "--port", "0")
    for _ in range(2):
        start("worker", "--nthreads", "1", "--no-nanny", **brake(tmp_path / "brake", 4))
    yield (
        json.loads(until(lambda: about.exists() and about.read_text().endswith("}") and about.read_text()))["address"],
        started[1:],
    )
    for process in started:
        process.kill()
        process.wait()


def test_a_cluster_gives_the_same_bytes_though_a_worker_is_killed(study, finished, cluster, tmp_path, clip_weights):
    address, workers = cluster
    study.run("crossfake clean")
    study.run("dvc repro --force --single-item extract_frames@one", DASK_SCHEDULER_ADDRESS=address)
    process = study.start(FACES, DASK_SCHEDULER_ADDRESS=address)
    until(lambda: done_clips(study) >= 4)
    parents = {worker.ppid() for worker in workers_in(study.root)}
    assert parents <= {worker.pid for worker in workers}
    psutil.Process(parents.pop()).kill()
    (tmp_path / "brake/on").unlink()
    output = process.communicate()[0]
    assert process.returncode == 0, output
    assert study.files(*OUTPUTS) == finished.files(*OUTPUTS)

    clip_weights("resnet50.tv_in1k")
    with study.params() as params:
        params["train"].update(tune="none", backbone="resnet50.tv_in1k", pretrained=True)
    local = study.copy(tmp_path / "local")
    command = "dvc repro --force --single-item score_ganomaly@two-one train_resnet@one score_resnet@one-two"
    assert study.run(command, DASK_SCHEDULER_ADDRESS=address).count("Running on 1 threads") == 3
    local.run(command, CROSSFAKE_WORKERS="2")
    assert study.files(*OUTPUTS) == local.files(*OUTPUTS)
