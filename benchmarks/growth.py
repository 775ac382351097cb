"""Time and memory of every stage at one size and at ten times that: `python -m benchmarks.growth --help`.

The pictures are generated, and tiny, so that what is measured is the cost of their number. Finding a million faces
would take hours, so the later stages get a store in which each picture's face is repeated as the frames of a clip.
"""

import argparse
import shutil
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from ruamel.yaml import YAML

from benchmarks.measure import Run, measure
from benchmarks.shapes import repeat_video, write_video
from benchmarks.study import audit_seconds, extract_faces, make_study, set_params
from crossfake.core.tables import read_table, write_table
from crossfake.datasets.demo import PORTRAITS, load_portrait
from crossfake.faces.crops import ROW, resize
from crossfake.faces.store import FaceStore, shard_path, write_tables
from crossfake.study import paths
from crossfake.video.pictures import encode_png

FACES_PER_CLIP = 10


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.growth", description=__doc__)
    parser.add_argument("--clips", type=int, nargs="*", default=[10_000, 100_000])
    parser.add_argument(
        "--minutes", type=int, nargs="*", default=[6, 60], help="lengths of one video, of which every frame is used"
    )
    options = parser.parse_args()
    print("| Stage | Size | Seconds | Peak GB |\n|---|---|---|---|")
    for clips in options.clips:
        with TemporaryDirectory(prefix="crossfake-bench-") as folder:
            many_clips(make_study(Path(folder), []), clips, clips == options.clips[0])
    for minutes in options.minutes:
        with TemporaryDirectory(prefix="crossfake-bench-") as folder:
            shot = write_video(Path(folder, "shot.mp4"), [resize(load_portrait(0)[0], 128, 128)] * 250)
            study = make_study(Path(folder, "study"), [repeat_video(shot, Path(folder, "long.mp4"), minutes)])
            _show("extract_frames and detect_faces", f"{minutes} minutes", extract_faces(study, "all"))


def many_clips(study: Path, clips: int, is_first: bool) -> None:
    def run(size: str, *stages: str) -> None:
        for stage in stages:
            _show(stage, size, measure(study, f"stages.{stage}"))

    _write_pictures(study / "videos", clips)
    run(f"{clips:,} pictures", "extract_frames bench", "detect_faces bench", "embed_faces bench")
    faces = _repeat_faces(study / paths.faces("bench"))
    set_params(study, "split", test=0.05, val=0.01)
    set_params(study, "ganomaly", epochs=1, epoch_faces=faces // 20, image_size=16, width=4, batch_size=256)
    set_params(study, "train", backbone="resnet18.a1_in1k", tune="none", image_size=32, epoch_faces=faces // 100)
    set_params(study, "robustness", jpeg_30="jpeg:30")
    run(f"{faces:,} faces", "split bench", "train ganomaly ganomaly bench", "score ganomaly bench bench")
    print(f"| The audit, within `split` | {clips:,} clips | {audit_seconds(study):.2f} | |")
    run(f"{faces // 100:,} faces", "train resnet train bench")
    run(f"{clips // 20:,} pictures", "degrade jpeg_30 bench", "sweep ganomaly bench jpeg_30")
    _made_up_models(study, 3, ["bench"], clips)
    run(f"3 cells of {faces:,} faces", "evaluate_matrix", "report")
    if is_first:
        _made_up_models(study, 10, ["bench", *(f"set{number}" for number in range(5))], min(clips, 500))
        run("360 cells of 500 videos", "evaluate_matrix", "report")


def _write_pictures(root: Path, count: int) -> None:
    portraits, rng = (
        [resize(load_portrait(person)[0], 72, 72) for person in range(len(PORTRAITS))],
        np.random.default_rng(0),
    )
    for name in ("real", "fake"):
        (root / name).mkdir(parents=True)
        for number in range(count // 2):
            pixels = portraits[number % len(portraits)].copy()
            pixels[0, :4] = rng.integers(0, 256, (4, 3))  # no two are the same content
            (root / name / f"p{number}{'_x' * (name == 'fake')}.png").write_bytes(encode_png(pixels))


def _repeat_faces(folder: Path) -> int:
    """Each repeat has pixels of its own on disk."""
    store = FaceStore(folder)
    rows, shards = np.repeat(store.crops.rows, FACES_PER_CLIP).view(ROW), store.crops.shards
    rows["frame"] = np.arange(len(rows)) % FACES_PER_CLIP
    rows["shard"] += rows["frame"] * len(shards)
    for shard in range(len(shards), FACES_PER_CLIP * len(shards)):
        shutil.copyfile(shards[shard % len(shards)], shard_path(folder, shard))
    write_tables(
        folder,
        store.clips.assign(faces=(counts := store.clips["faces"] * FACES_PER_CLIP), main_faces=counts),
        rows,
        **store.clips.attrs,
    )
    return len(rows)


def _made_up_models(study: Path, count: int, datasets: list[str], videos: int) -> None:
    """Random scores of some videos, from `count` models that are each trained on every dataset. Those are all one."""
    split, rng = read_table(study / paths.splits("bench")), np.random.default_rng(0)
    rows = split[split["video"].isin(split["video"].drop_duplicates().sample(videos, random_state=0))]
    notes = read_table(study / paths.scores("ganomaly", "bench", "bench")).attrs
    notes = read_table(study / paths.sweep("ganomaly", "bench", "jpeg_30") / "bench.parquet").attrs | notes
    models = ["ganomaly", *(f"model{number}" for number in range(1, count))]
    for model, train, test in product(models, datasets, datasets):
        scores = rows[["video", "frame", "track", "label", "subject"]].assign(
            score=rows["label"] + rng.normal(size=len(rows))
        )
        cell = notes["cell"] | {"matched": train == test, "related": train == test}
        about = notes["model"] | {"title": model, "illustrates": model == "ganomaly"}
        for path in (paths.scores(model, train, test), paths.sweep(model, train, "jpeg_30") / f"{test}.parquet"):
            write_table(scores, study / path, **notes | {"cell": cell, "model": about})
    for name, place in product(
        datasets[1:], (paths.frames, paths.faces, paths.audit, paths.face_counts, paths.split_counts)
    ):
        (study / place(name)).symlink_to(study / place("bench"))
    params = YAML().load(study / "params.yaml")
    params["datasets"] = {name: dict(params["datasets"]["bench"]) for name in datasets}
    YAML().dump({**params, "train_on": {model: list(datasets) for model in models}}, study / "params.yaml")


def _show(stage: str, size: str, run: Run) -> None:
    print(f"| `{stage}` | {size} | {run.seconds:.0f} | {run.peak_bytes / 1e9:.2f} |", flush=True)


if __name__ == "__main__":
    main()
