import argparse
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

from huggingface_hub.constants import HF_HOME

from benchmarks.comparisons import compare_faces, compare_models, time_predict
from benchmarks.measure import ROOT, measure, print_headings
from benchmarks.shapes import make_shapes
from benchmarks.study import find_videos, make_study, set_params, spread
from crossfake.core import machine

FACE_PEERS = {"decode": "av", "facenet": "facenet_pytorch", "mtcnn": "tensorflow"}  # and what each needs
MODEL_WORKS = ["train_resnet", "train_ganomaly", "score_resnet", "score_clip"]
PARTS = [*FACE_PEERS, "every_frame", "shapes", *MODEL_WORKS, "predict", "demo"]


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks", description="Time crossfake and its peers in one run.")
    parser.add_argument("--videos", type=Path, nargs="+", default=[], help="videos or folders; the demo by default")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--clips", type=int, help="use only this many of the videos")
    parser.add_argument("--whole-clips", type=int, default=6, help="how many of them every_frame uses")
    parser.add_argument(
        "--scale", type=int, default=1, help="multiply the number of images and the long video's length"
    )
    options = parser.parse_args()

    needs = FACE_PEERS | {"every_frame": "facenet_pytorch", "shapes": "facenet_pytorch", "demo": "dvc"}
    parts = [part for part in options.only if find_spec(needs.get(part, "torch"))]
    for part in sorted(set(options.only) - set(parts)):
        print(f"Left out {part}, since {needs[part]} is not installed.")

    with TemporaryDirectory(prefix="crossfake-bench-") as folder:
        scratch = Path(folder)
        if len(videos := find_videos(options.videos, scratch)) < 2:
            parser.error("--videos must hold at least two videos")
        videos = spread(videos, options.clips or len(videos))
        print(f"{len(videos)} videos, {machine.workers()} workers, device {machine.device()}\n")
        print_headings()
        if peers := [peer for peer in FACE_PEERS if peer in parts]:
            compare_faces(make_study(scratch / "faces", videos), 32, peers)
        if "every_frame" in parts:
            compare_faces(make_study(scratch / "whole", spread(videos, options.whole_clips)), "all", ["facenet"])
        if "shapes" in parts:
            for name, clips in make_shapes(videos, scratch / "shapes", options.scale):
                compare_faces(make_study(scratch / name, clips), 32, ["facenet"], name)
        if works := [work for work in MODEL_WORKS if work in parts]:
            study = make_study(scratch / "models", spread(videos, 24))
            set_params(study, "train", pretrained=False)  # as fast, and needs no download
            compare_models(study, works, options.scale)
        if "predict" in parts:
            time_predict(make_study(scratch / "predict", videos[:2]), videos[0])
        if "demo" in parts:
            time_demo(scratch / "study")


def time_demo(study: Path) -> None:
    """In a new study, with no graph saved yet."""
    measure(ROOT, f"crossfake.cli init {study}")
    env = {"XDG_CACHE_HOME": str(study.with_name("cache")), "HF_HOME": HF_HOME, "PYTHONPATH": ""}
    print(f"\n`crossfake --help`: {min(measure(ROOT, 'crossfake.cli --help').seconds for _ in range(5)):.2f} s")
    print(f"The demo, from `dvc repro` to the report: {measure(study, 'dvc repro', **env).seconds:.0f} s")
    print(f"`dvc repro` with nothing to do: {min(measure(study, 'dvc repro', **env).seconds for _ in range(3)):.2f} s")


if __name__ == "__main__":
    main()
