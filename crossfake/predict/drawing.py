"""Show a prediction: boxes and scores on the frames, each track's score over time, and where the model looks."""

import re
from functools import cache
from math import ceil
from pathlib import Path

import cv2
import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure

from crossfake.faces.views import plain_view
from crossfake.predict.verdicts import Prediction
from crossfake.training.model_file import load_model, read_about
from crossfake.video.pictures import encode_png
from crossfake.video.reader import read_frames

MOST_FRAMES = 32
COLOURS = colormaps["tab10"](np.arange(10))[:, :3]


def draw_prediction(prediction: Prediction, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    _remove_stale(folder, r"frame\d{6,}\.jpg")
    _plot_scores(prediction).savefig(folder / "scores.png")
    frames = sorted({frame for track in prediction.tracks for frame in track.frames})
    for index, pixels in read_frames(Path(prediction.file), frames[:: ceil(len(frames) / MOST_FRAMES)]):
        picture, size = cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR), max(0.45, len(pixels) / 900)
        for number, track in enumerate(prediction.tracks):
            if index in track.frames:
                at, colour = track.frames.index(index), (255 * COLOURS[number % 10, ::-1]).tolist()
                x0, y0, x1, y1 = track.boxes[at]
                text = f"{number}: {track.scores[at]:.3g}"
                width, height = cv2.getTextSize(text, cv2.FONT_HERSHEY_SIMPLEX, size, 1)[0]
                line = max(y0, height + 8)
                cv2.rectangle(picture, (x0, y0), (x1, y1), colour, round(3 * size))
                cv2.rectangle(picture, (x0, line - height - 8), (x0 + width + 6, line), colour, cv2.FILLED)
                cv2.putText(
                    picture, text, (x0 + 3, line - 4), cv2.FONT_HERSHEY_SIMPLEX, size, (255, 255, 255), 1, cv2.LINE_AA
                )
        (folder / f"frame{index:06d}.jpg").write_bytes(cv2.imencode(".jpg", picture)[1].tobytes())


def draw_heat_maps(prediction: Prediction, model: Path, folder: Path) -> None:
    """For each lasting track, its highest-scoring face beside where the model looks in it."""
    _remove_stale(folder, r"heat_track\d+_frame\d{6,}\.png")
    if "backbone" not in (about := read_about(model))["settings"]:
        return
    from crossfake.detectors.heat import heat_map, overlay

    detector = _load(model)
    for number, track in enumerate(prediction.tracks):
        if track.lasting:
            at = int(np.argmax(track.scores))
            frame = track.frames[at]
            image = plain_view(
                track.read_crop(Path(prediction.file), at, about["faces"]["max_size"]), detector.settings
            )
            if (heat := heat_map(detector, image)) is not None:
                sheet = np.hstack([image, overlay(image, heat)])
                (folder / f"heat_track{number}_frame{frame:06d}.png").write_bytes(encode_png(sheet))


_load = cache(load_model)


def _remove_stale(directory: Path, pattern: str) -> None:
    for path in directory.iterdir():
        if re.fullmatch(pattern, path.name):
            path.unlink()


def _plot_scores(prediction: Prediction) -> Figure:
    figure = Figure(figsize=(8, 3.6), dpi=120, layout="constrained")
    panel = figure.subplots()
    for number, track in enumerate(prediction.tracks):
        label = f"track {number}: mean {track.score:.3g}" if track.lasting and number < 10 else None
        style = ".-" if track.lasting else "x"
        panel.plot(track.frames, track.scores, style, color=COLOURS[number % 10], label=label)
    for limit, style, words in (
        (prediction.threshold, "--", "fake above"),
        (prediction.real_threshold, ":", "real below"),
    ):
        if limit is not None:
            panel.axhline(limit, color="0.2", linestyle=style, label=f"a track's mean is {words} this")
    panel.set(xlabel="frame", ylabel="score (higher means fake)")
    panel.set_title(
        f"{prediction.verdict or 'no verdict'}, by {prediction.model} trained on {prediction.trained_on}",
        parse_math=False,
    )
    panel.legend(fontsize="small")
    return figure
