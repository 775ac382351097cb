"""Damage and passing failures never become a result."""

import pytest
from media_files import scene, write_pairs, write_picture

OUTPUTS = ("data", "models", "metrics", "plots")
# While the file `on` exists, FFmpeg fails on one video from its third packet on, in the way that the file says.
FAULT = """
import pathlib, sys
if "crossfake.jobs.serve" in sys.orig_argv:
    import av, errno, os
    from crossfake.video.source import Source
    on, read = pathlib.Path({on!r}), Source._next
    def failing(self, packets):
        def broken():
            if (how := on.read_text()) == "once":
                on.unlink()
            if how == "kill":
                os.kill(os.getpid(), 9)
            raise av.error.MemoryError(errno.ENOMEM, "") if how == "memory" else av.error.OSError(errno.EIO, "")
            yield
        is_hit = on.exists() and "real/id0_" in self.container.name and self._count > 2
        return read(self, broken() if is_hit else packets)
    Source._next = failing
"""


def overwrite(path, data):
    """In place, as root can, whoever runs the tests."""
    path.chmod(0o644)
    with path.open("r+b") as file:
        file.truncate(file.write(data))
    path.chmod(0o444)


def test_scores_that_were_overwritten_in_place_are_refused_and_then_made_again(study, finished):
    study.run("dvc checkout --relink")
    scores = study.root / "data/scores/resnet/one/one.parquet"
    assert scores.stat().st_nlink == 2
    overwrite(scores, (study.root / "data/scores/ganomaly/two/one.parquet").read_bytes())
    assert "one/one.parquet was changed in place" in study.fails("dvc repro --force --single-item evaluate_matrix")
    study.run("dvc repro")
    assert study.files(*OUTPUTS) == finished.files(*OUTPUTS)


def test_a_forced_run_heals_the_cache_and_faces_stay_on_disk_once(study, finished):
    study.run("dvc checkout --relink")
    shard = study.root / "data/faces/one/shard-00000.bin"
    for path in (shard, study.root / "data/code/split", study.root / "data/scores/resnet/one/one.parquet"):
        overwrite(path, path.read_bytes()[::-1])
    assert "shard-00000.bin is damaged" in study.fails("dvc repro --force --single-item train_resnet@one")
    study.run("crossfake clean")
    study.run("dvc repro --force --single-item fingerprint detect_faces@one train_resnet@one score_resnet@one-one")
    assert study.files(*OUTPUTS) == finished.files(*OUTPUTS)
    assert shard.stat().st_nlink >= 2


def test_a_passing_failure_is_no_result(study, finished, tmp_path):
    (tmp_path / "sitecustomize.py").write_text(FAULT.format(on=str(on := tmp_path / "on")))
    env, command = {"PYTHONPATH": str(tmp_path)}, "dvc repro --force --single-item extract_frames@one detect_faces@one"
    study.run("crossfake clean")
    for how in ("memory", "kill"):
        on.write_text(how)
        assert "1 clips failed for a reason that may pass" in study.fails(command, **env)
    on.write_text("once")
    study.run(command, **env)
    assert not on.exists()
    assert study.files(*OUTPUTS) == finished.files(*OUTPUTS)

    # A read error that goes on looks just like a damaged file. It is named, and it is never kept for resuming.
    study.run("crossfake clean")
    on.write_text("always")
    assert "Note on Celeb-real/id0_0000.mp4" in study.run(command, **env)
    study.run(command)
    assert study.files(*OUTPUTS) == finished.files(*OUTPUTS)


def test_a_picture_that_comes_while_frames_are_chosen_is_not_recorded_as_read(fresh, tmp_path):
    root = write_pairs(tmp_path / "set", range(2))
    fresh.run(f"crossfake add mine {root}")
    late = write_picture(tmp_path / "late.png", scene())
    code = f"""
import os, sys
if "crossfake.jobs.serve" in sys.orig_argv:
    def on_reading(event, given):
        if event == "open" and str(given[0]).endswith("real/0.png") and os.path.exists("{late}"):
            os.rename("{late}", "{root}/real/late.png")
    sys.addaudithook(on_reading)
"""
    (tmp_path / "sitecustomize.py").write_text(code)
    assert "late.png was added" in fresh.fails("dvc repro extract_frames", PYTHONPATH=str(tmp_path))
    assert "of 5 clips" in fresh.run("dvc repro extract_frames")


@pytest.mark.parametrize("pattern", ["/raw/", "*_fake.png"])
def test_a_dataset_that_dvcignore_hides_is_refused(fresh, pattern):
    write_pairs(fresh.root / "raw", range(2))
    fresh.run("crossfake add mine raw")
    fresh.edit(".dvcignore", "._*", f"._*\n{pattern}")
    assert ".dvcignore hides" in fresh.fails("dvc repro extract_frames")
    assert ".dvcignore hides" in fresh.fails("crossfake add again raw")
