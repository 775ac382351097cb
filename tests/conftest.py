import os

import pytest
from filelock import FileLock
from hypothesis import settings
from studies import Study
from warm import warm_python

from crossfake.core.errors import UserError
from crossfake.faces.weights import create_backbone

settings.register_profile("seeded", derandomize=True, database=None, deadline=None, max_examples=40)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def one_worker(monkeypatch):
    monkeypatch.setenv("CROSSFAKE_WORKERS", "1")
    monkeypatch.setenv("CROSSFAKE_DEVICE", "cpu")


@pytest.fixture(scope="session", autouse=True)
def warm_stages():
    with warm_python() as Study.warm:
        yield


@pytest.fixture(scope="session")
def finished(tmp_path_factory, worker_id):
    """The tiny study, run once on two workers and committed. Tests only read it."""
    base = tmp_path_factory.getbasetemp()
    root = (base if worker_id == "master" else base.parent) / "finished"
    with FileLock(f"{root}.lock"):
        if not root.exists():
            study = Study.create(root, tiny=True)
            study.run("dvc repro", CROSSFAKE_WORKERS="2", CROSSFAKE_DEVICE="cpu")
            study.commit()
    return Study(root)


@pytest.fixture
def study(finished, tmp_path):
    """A copy of the finished tiny study."""
    return finished.copy(tmp_path / "study")


@pytest.fixture
def fresh(tmp_path):
    """A study with the committed params, in which nothing has run."""
    return Study.create(tmp_path / "study", tiny=False)


@pytest.fixture
def bare_study(fresh):
    """The same without the demo, whose first dataset keeps the demo's short settings."""
    with fresh.params() as params:
        params.update(preset="standard", demo={}, datasets={})
    fresh.stop_training()
    return fresh


@pytest.fixture
def clip_weights():
    """Fetches a backbone's weights. Outside CI, a machine that cannot do so skips the test."""

    def fetch(name):
        try:
            create_backbone(name, True)
        except UserError:
            if os.environ.get("CI"):
                raise
            pytest.skip("needs CLIP's weights from huggingface.co")

    return fetch
