"""Each stage against its peer, on the same input."""

from pathlib import Path

import numpy as np

from benchmarks.measure import measure, report
from benchmarks.shapes import shot, write_video
from benchmarks.study import audit_seconds, extract_faces, set_params
from crossfake import starter
from crossfake.core import machine
from crossfake.core.files import write_whole
from crossfake.core.tables import read_table, write_table
from crossfake.faces.store import FaceStore
from crossfake.study import paths
from crossfake.video.pictures import encode_png

PEERS = {"decode": "decoding alone", "facenet": "facenet-pytorch", "mtcnn": "`mtcnn` on TensorFlow"}
# Images an epoch, and the batch size: enough for a steady rate in about a minute.
SIZES = {
    "cpu": {"train_resnet": (96, 32), "train_ganomaly": (32, 16), "score_resnet": (768, 32), "score_clip": (256, 8)},
    "cuda": {
        "train_resnet": (4096, 32),
        "train_ganomaly": (2048, 64),
        "score_resnet": (32768, 64),
        "score_clip": (512, 32),
    },
}
EPOCHS = 3


def compare_faces(study: Path, frames: int | str, peers: list[str], kind: str = "clips") -> None:
    ours = extract_faces(study, frames)
    clips = FaceStore(study / paths.faces("bench")).clips
    for peer in peers:
        theirs = measure(study, f"benchmarks.peer_faces {peer} {frames}")
        report(f"Faces, {frames} frames of {len(clips)} {kind}", PEERS[peer], int(clips["frames"].sum()), ours, theirs)
    print(f"| The audit of those | | | | {audit_seconds(study) / ours.seconds:.1%} of that | | |")


def compare_models(study: Path, works: list[str], scale: int) -> None:
    extract_faces(study, 32)
    store = FaceStore(study / paths.faces("bench"))
    for face in range(len(store.faces)):
        picture = study / "pictures" / str(face % 2) / f"{face}.png"
        picture.parent.mkdir(parents=True, exist_ok=True)
        picture.write_bytes(encode_png(store.read(face)[0]))

    set_params(study, "ganomaly", image_size=256)  # as in the study, and in the peer
    for work in works:
        count, batch = SIZES[machine.device().split(":")[0]][work]
        count, training = count * scale, work.startswith("train")
        if not training and machine.device() == "cpu":
            count = min(count, len(store.faces))  # a repeated job is not scored again
        one_class = work == "train_ganomaly"
        _write_split(study, store, train=count if training else 2, test=count, one_class=one_class)
        model, section = work.partition("_")[2], "ganomaly" if one_class else "train"
        set_params(study, section, epochs=EPOCHS if training else 1, batch_size=batch)
        if training:
            ours = measure(study, f"stages.train {model} {section} bench")
        else:
            if model == "clip":
                row = starter.NAME, starter.TRAINED_ON
                write_whole(study / paths.baseline(starter.NAME), starter.FILE.read_bytes())
            else:
                row = model, "bench"
                measure(study, "stages.train resnet train bench")
            ours = measure(study, f"stages.score {' '.join(row)} bench")
            count = len(read_table(study / paths.scores(*row, "bench")))
        theirs = measure(study, f"benchmarks.peer_models {work} {count} {batch} {EPOCHS if training else 1}")
        report(f"`{work}`, {count} images", "plain fp32 loop", count, ours, theirs, per_epoch=training)


def time_predict(study: Path, video: Path, more: int = 5) -> None:
    extract_faces(study, 32)
    _write_split(study, FaceStore(study / paths.faces("bench")), train=2, test=2, one_class=False)
    set_params(study, "train", pretrained=False, epochs=1)
    measure(study, "stages.train resnet train bench")
    write_video(study / "clip.mp4", shot(video, 1280))
    (study / "import_torch.py").write_text("import torch")
    cell, torch = (
        min(measure(study, command).seconds for _ in range(3))
        for command in ("stages.score resnet bench bench", "import_torch")
    )
    print(f"\nScoring a cell of two faces: {cell:.1f} s, or {cell / torch:.2f} times `import torch` ({torch:.1f} s)")
    for name, model in (("ResNet50", paths.model("resnet", "bench")), ("the starter model", "starter")):
        command = f"crossfake.cli predict --model {model}"
        measure(study, f"{command} clip.mp4")  # which may have to fetch weights, or read them from the disk
        one, several = (measure(study, command + " clip.mp4" * count).seconds for count in (1, 1 + more))
        print(
            f"`predict` with {name}, ten seconds of 720p: {one:.1f} s, and {(several - one) / more:.1f} s for each more"
        )


def _write_split(study: Path, store: FaceStore, train: int, test: int, one_class: bool) -> None:
    """Sides of given sizes, from repeated faces. Validation is two faces, since the peers have none."""
    sides = np.repeat(["train", "val", "test"], [train, 2, test])
    rows = np.arange(len(sides))
    faces = rows % len(store.faces)
    split = store.faces.loc[faces, ["video", "frame", "track"]]
    split = split.assign(
        face=faces,
        split=sides,
        label=0 if one_class else rows % 2,
        group="",
        subject="",
        target=None,
        donor=None,
        public_source=None,
        content="",
        original=None,
    )
    write_table(split[["video"]].head(0), study / paths.looks("bench"))
    write_table(split, study / paths.splits("bench"), kind="overlapping", notes=[])
