"""Videos to face crops as others do it, with a process per core: `python -m benchmarks.peer_faces PEER FRAMES`.

Each peer looks for faces of 40 pixels and up, and saves the largest of each frame as a PNG file.
`decode` only decodes the frames, in the fastest way we know, which is crossfake's own.
"""

import multiprocessing
import os
import sys
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from itertools import islice
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from crossfake.core import machine
from crossfake.faces.boxes import pixel_bounds, scaled, sizes
from crossfake.video.media import is_picture
from crossfake.video.reader import choose_frames, read_frames


def read_with_opencv(video: Path, frames: str) -> Iterator[np.ndarray]:
    if is_picture(video):
        yield np.asarray(cv2.imread(str(video), cv2.IMREAD_COLOR_RGB))
        return
    capture = cv2.VideoCapture(str(video), cv2.CAP_FFMPEG, [cv2.CAP_PROP_N_THREADS, 1])
    total = int(capture.get(cv2.CAP_PROP_FRAME_COUNT))
    wanted = set(range(total) if frames == "all" else np.linspace(0, total - 1, int(frames)).round())
    for index in range(total):
        if capture.grab() and index in wanted:
            yield cv2.cvtColor(capture.retrieve()[1], cv2.COLOR_BGR2RGB)


@cache
def detector(peer: str) -> Any:
    if peer == "facenet":
        import torch
        from facenet_pytorch import MTCNN

        os.environ["TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD"] = "1"  # the package's own weights are in an old format
        torch.set_num_threads(1)
        return MTCNN(min_face_size=40, device=machine.device())
    import mtcnn
    import tensorflow as tf

    tf.config.threading.set_intra_op_parallelism_threads(1)
    tf.config.threading.set_inter_op_parallelism_threads(1)
    return mtcnn.MTCNN()


def find_boxes(peer: str, batch: list[np.ndarray]) -> Sequence[Any]:
    if peer == "facenet":
        return detector(peer).detect(np.stack(batch))[0]
    # The package's own minimum size fails above 20, so it gets pictures of half the size instead.
    halves = (cv2.resize(pixels, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA) for pixels in batch)
    found = (detector(peer).detect_faces(half, box_format="xyxy") for half in halves)
    return [2 * np.array([face["box"] for face in faces]) for faces in found]


def save_faces(peer: str, frames: str, video: Path) -> None:
    cv2.setNumThreads(1)
    if peer == "decode":
        machine.prepare_process()
        for _ in read_frames(video, choose_frames(video, "all" if frames == "all" else int(frames))):
            pass
        return
    pictures, saved = read_with_opencv(video, frames), 0
    size = 16 if peer == "facenet" and machine.device() != "cpu" else 1  # a CPU is faster without batches
    while batch := list(islice(pictures, size)):
        for pixels, found in zip(batch, find_boxes(peer, batch), strict=True):
            if found is not None and len(boxes := np.array(found, float)):
                x0, y0, x1, y1 = pixel_bounds(scaled(boxes[sizes(boxes).prod(axis=1).argmax()], 1.5), pixels.shape)
                cv2.imwrite(f"crops/{video.stem}-{(saved := saved + 1)}.png", pixels[y0:y1, x0:x1, ::-1])


if __name__ == "__main__":
    Path("crops").mkdir(exist_ok=True)
    with ProcessPoolExecutor(machine.workers(), multiprocessing.get_context("spawn")) as pool:
        list(pool.map(partial(save_faces, sys.argv[1], sys.argv[2]), sorted(Path("videos").glob("*/*"))))
