"""Read a clip's frames as they would be after a social network, a bad camera or an editor had had them.

- The whole frame is degraded, before any face is looked for.
- H.264 is a real encode of consecutive frames, with the defaults of `ffmpeg -c:v libx264 -crf N`. Frames that are far
  from every wanted one are passed over, which only happens in long videos.
- It gets the frames as they were decoded, since a trip through RGB would darken them and lower the AUC.
- A folder's pictures may be seconds apart, so there each is encoded alone, as a keyframe.
"""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import partial
from itertools import chain, groupby
from pathlib import Path

import av
import cv2
import numpy as np
from av.video.frame import PictureType
from av.video.reformatter import VideoReformatter

from crossfake.video.colour import convert_to_rgb, reformat_frame
from crossfake.video.conditions import Condition
from crossfake.video.decode import Decoded, Note
from crossfake.video.reader import Frame, holds_pictures, read_frames

BEFORE, AFTER = 50, 40  # the frames around a wanted one that are encoded with it. x264 looks 40 ahead
USUAL_RATE = 25
COLOUR_TAGS = ("colorspace", "color_range", "color_trc", "color_primaries")


@dataclass
class Degrader:
    conditions: Sequence[Condition]  # in the order in which they happen
    frame_rate: float  # NaN if it is not known. A CRF gives fewer bits to a frame that is shown for less time
    seed: int
    bits: int = 0  # that were encoded, and the pixels that they hold
    pixels: int = 0

    def read(self, path: Path, wanted: Sequence[int], note: Note) -> Iterator[Frame]:
        crfs, chosen = [condition.level for condition in self.conditions if condition.kind == "h264"], set(wanted)

        def encoded(frames: Decoded) -> Decoded:
            for crf in crfs:
                runs = groupby(frames, lambda pair: (pair[1].width, pair[1].height))
                frames = chain.from_iterable(map(partial(self._through_x264, crf), (run for _, run in runs)))
            return (pair for pair in frames if pair[0] in chosen)

        are_pictures = holds_pictures(path)
        needed = _with_neighbours(wanted) if crfs and not are_pictures else wanted
        for index, pixels in read_frames(path, needed, note, encoded):
            if crfs and are_pictures:
                ((_, picture),) = encoded(iter([(index, _frame_of(pixels))]))
                pixels = convert_to_rgb(picture, VideoReformatter())
            for condition in (condition for condition in self.conditions if condition.kind != "h264"):
                pixels = _spoilt(pixels, condition, np.random.default_rng([self.seed, index]))
            yield index, pixels

    def _through_x264(self, crf: float, frames: Decoded) -> Decoded:
        first = next(frames)
        width, height, waiting = first[1].width, first[1].height, deque[int]()
        encoder, decoder = av.CodecContext.create("libx264", "w"), av.CodecContext.create("h264", "r")
        encoder.width, encoder.height, encoder.pix_fmt = width + width % 2, height + height % 2, "yuv420p"
        encoder.framerate = Fraction(self.frame_rate if self.frame_rate > 0 else USUAL_RATE).limit_denominator(1001)
        encoder.time_base = 1 / encoder.framerate
        encoder.options = {"crf": f"{crf:g}", "x264-params": "cpu-independent=1"}
        encoder.thread_count = decoder.thread_count = 1
        is_odd, reformatter = width % 2 or height % 2, VideoReformatter()

        def packets() -> Iterator[av.Packet]:
            for number, (index, frame) in enumerate(chain([first], frames)):
                if is_odd:
                    pixels = convert_to_rgb(frame, reformatter)
                    frame = _frame_of(np.pad(pixels, [(0, height % 2), (0, width % 2), (0, 0)], "edge"), frame)
                frame = reformat_frame(frame, "yuv420p", reformatter)
                for tag in COLOUR_TAGS if not number else ():
                    setattr(encoder, tag, getattr(frame, tag))
                frame.pts, frame.time_base, frame.pict_type = number, encoder.time_base, PictureType.NONE
                self.pixels += width * height
                waiting.append(index)
                yield from encoder.encode(frame)
            yield from encoder.encode(None)

        for packet in chain(packets(), [None]):
            self.bits += 8 * packet.size if packet else 0
            for frame in decoder.decode(packet):
                shown = _frame_of(convert_to_rgb(frame, reformatter)[:height, :width], frame) if is_odd else frame
                yield waiting.popleft(), shown


def _frame_of(pixels: np.ndarray, like: av.VideoFrame | None = None) -> av.VideoFrame:
    frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(pixels), "rgb24")
    if like:
        frame.color_trc = like.color_trc  # which says whether it is HDR
    return frame


def _with_neighbours(wanted: Sequence[int]) -> list[int]:
    spans = (range(max(0, index - BEFORE), min(index + AFTER, wanted[-1]) + 1) for index in wanted)
    return sorted(set(chain.from_iterable(spans)))


def _spoilt(pixels: np.ndarray, condition: Condition, rng: np.random.Generator) -> np.ndarray:
    kind, level = condition
    if kind == "jpeg":
        data = cv2.imencode(".jpg", cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR), [cv2.IMWRITE_JPEG_QUALITY, int(level)])[1]
        return np.asarray(cv2.imdecode(data, cv2.IMREAD_COLOR_RGB))
    if kind == "resize":
        size = [max(1, round(side * level)) for side in pixels.shape[1::-1]]
        return cv2.resize(pixels, size, interpolation=cv2.INTER_AREA)
    if kind == "blur":
        return cv2.GaussianBlur(pixels, (0, 0), level)
    return (pixels + level * rng.standard_normal(pixels.shape, np.float32)).round().clip(0, 255).astype(np.uint8)
