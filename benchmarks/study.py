"""A throwaway study, whose stages run without DVC."""

import shutil
import time
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from benchmarks.measure import ROOT, Run, measure
from crossfake.datasets.demo import DemoSettings, make_dataset
from crossfake.evaluation.audit import audit, clip_properties
from crossfake.faces.store import FaceStore
from crossfake.jobs.resume import SIDE
from crossfake.study import paths
from crossfake.video.media import is_video


def find_videos(places: list[Path], scratch: Path) -> list[Path]:
    """The videos at or under `places`, or the demo's if none are named."""
    if not places:
        make_dataset(DemoSettings(swap="blend"), scratch / "demo")
    paths = (path for place in places or [scratch / "demo"] for path in [place, *sorted(place.rglob("*"))])
    return [path.resolve() for path in paths if is_video(path) and path.is_file()]


def spread(videos: list[Path], count: int) -> list[Path]:
    """Up to `count` of the videos, evenly spaced. None comes twice, since crossfake would not search a copy again."""
    count = min(count, len(videos))
    return [videos[at * len(videos) // count] for at in range(count)]


def make_study(folder: Path, videos: list[Path]) -> Path:
    """A study of one dataset, `bench`. Its labels take turns, since speed does not depend on them."""
    for number, video in enumerate(videos):
        link = folder / "videos" / ("real", "fake")[number % 2] / f"{number}{video.suffix}"
        link.parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(video)
    folder.mkdir(parents=True, exist_ok=True)
    shutil.copy(ROOT / "dvc.yaml", folder)
    params = YAML().load(ROOT / "presets/standard.yaml")
    params["datasets"] = {"bench": {"root": "videos", "layout": "folders", "looks": False}}
    params.update(demo={}, train_on={}, baselines=[], models={}, pools={}, robustness={})
    YAML().dump(params, folder / "params.yaml")
    measure(folder, "stages.fingerprint")
    return folder


def set_params(study: Path, section: str, **values: Any) -> None:
    params = YAML().load(study / "params.yaml")
    params[section].update(values)
    YAML().dump(params, study / "params.yaml")


def audit_seconds(study: Path) -> float:
    store = FaceStore(study / paths.faces("bench"))
    clips = store.clips_with_faces().assign(group=lambda rows: rows["source"], subject=lambda rows: rows["source"])
    start = time.perf_counter()
    audit(clips, clip_properties(store))
    return time.perf_counter() - start


def extract_faces(study: Path, frames: int | str) -> Run:
    set_params(study, "frames", per_video=frames)
    shutil.rmtree(study / SIDE, ignore_errors=True)
    return measure(study, "stages.extract_frames bench", "stages.detect_faces bench")
