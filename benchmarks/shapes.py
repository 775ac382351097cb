"""Inputs of other shapes than the benchmark datasets', made from the given videos."""

from collections.abc import Iterable, Iterator
from fractions import Fraction
from itertools import chain, islice
from pathlib import Path

import av
import cv2
import numpy as np

from crossfake.video.pictures import encode_png
from crossfake.video.reader import choose_frames, read_frames


def make_shapes(videos: list[Path], folder: Path, scale: int) -> Iterator[tuple[str, list[Path]]]:
    """`scale` multiplies the number of pictures and the length of the long video."""
    folder.mkdir()
    stills = [next(read_frames(video, [0]))[1] for video in videos]
    if full_hd := [video for video, still in zip(videos, stills, strict=True) if min(still.shape[:2]) == 1080]:
        yield "1080p clips", full_hd[:4]
    small = [_fit(still, 320) for still in stills]
    variants = [np.roll(small[at % len(small)], at // len(small), axis=1) for at in range(600 * scale)]
    yield "tiny clips", [write_video(folder / f"{at}.mp4", [pixels] * 8) for at, pixels in enumerate(variants[:200])]
    for number, pixels in enumerate(variants):
        (folder / f"{number}.png").write_bytes(encode_png(pixels))
    yield "pictures", sorted(folder.glob("*.png"))
    repeated = write_video(folder / "shot.mp4", shot(videos[0], 640))
    yield "long video", [repeat_video(repeated, folder / "long.mp4", minutes=10 * scale)]


def write_video(path: Path, frames: Iterable[np.ndarray]) -> Path:
    with av.open(str(path), "w") as container:
        first = next(rest := iter(frames))
        stream = container.add_stream("libx264", rate=25, options={"preset": "veryfast"})
        stream.cctx.height, stream.cctx.width = first.shape[:2]
        for pixels in chain([first], rest):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, format="rgb24")))
        container.mux(stream.encode())
    return path


def repeat_video(video: Path, path: Path, minutes: int) -> Path:
    """The video again and again, without encoding it anew."""
    with av.open(str(video)) as source, av.open(str(path), "w") as container:
        original = source.streams.video[0]
        tick = original.time_base or Fraction(1)
        stream, length = container.add_stream_from_template(original), original.duration or 1
        packets = [
            (bytes(one), one.pts or 0, one.dts or 0, one.is_keyframe) for one in source.demux(original) if one.size
        ]
        for start in range(0, round(60 * minutes / tick), length):
            for data, pts, dts, is_keyframe in packets:
                packet = av.Packet(data)
                packet.pts, packet.dts, packet.is_keyframe = start + pts, start + dts, is_keyframe
                packet.stream, packet.time_base = stream, tick
                container.mux(packet)
    return path


def shot(video: Path, side: int) -> Iterator[np.ndarray]:
    """Up to ten seconds, with `side` pixels on the longer side."""
    return (_fit(pixels, side) for _, pixels in islice(read_frames(video, choose_frames(video, "all")), 250))


def _fit(pixels: np.ndarray, side: int) -> np.ndarray:
    height, width = (2 * round(length * side / max(pixels.shape[:2]) / 2) for length in pixels.shape[:2])
    return cv2.resize(pixels, (width, height), interpolation=cv2.INTER_AREA)
