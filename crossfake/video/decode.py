"""Decode chosen frames of a video, with the pixels that plain sequential decoding gives.

Where each packet is known to be one frame, the packets alone give the frame count and the display order.
We then decode only from the keyframe before each wanted frame, and skip unwanted frames that no other
frame refers to. Any other video is decoded from start to end. No count or duration in a header is trusted.
"""

import threading
from bisect import bisect_right
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import chain, groupby, islice
from pathlib import Path
from typing import NamedTuple

import av
import numpy as np

from crossfake.core import machine
from crossfake.video.display import Display
from crossfake.video.source import DAMAGED, Source

INDEXED_CONTAINERS, INDEXED_CODECS = ("mov", "matroska"), ("h264", "hevc", "mpeg4")
PLACEHOLDER_BYTES = 8  # an MPEG-4 packet this small holds no picture
MOST_IN_RUN = 8  # wanted frames between two gaps. With more, decoding runs side by side would hold too many

Note = Callable[[str], object]  # told what is wrong with a clip that can still be used
Decoded = Iterator[tuple[int, av.VideoFrame]]  # each with its index
Alter = Callable[[Decoded], Decoded]


@dataclass
class Packets:
    times: list[int]  # presentation time of each packet, in decoding order
    keyframes: list[int]  # positions in `times`
    shown: list[int]  # positions in `times`, in display order


class Encoding(NamedTuple):
    container: str
    codec: str
    size: int  # of the pictures alone, in bytes


def frame_times(path: Path, note: Note) -> tuple[np.ndarray, Encoding]:
    """When each frame is shown, in seconds from the first. NaN for a frame that does not say."""
    with Source(path) as source:
        packets, tick = _index_packets(source), float(source.stream.time_base or 0)
        names = source.container.format.name.partition(",")[0], source.codec.codec.canonical_name
        times: list[int | None] | None = (
            [packets.times[at] for at in packets.shown] if packets and not source.note() else None
        )
    if times is None:
        with Source(path) as source:
            times = [frame.pts for frame in _decode_all(source)]
            if text := source.note():
                note(text)
    seconds = np.array(times, float) * tick
    return seconds - seconds[:1].sum(), Encoding(*names, source.size)


def decode_frames(path: Path, wanted: Sequence[int], note: Note, alter: Alter) -> Iterator[tuple[int, np.ndarray]]:
    """Each frame of the ascending `wanted` that decodes, as its index and the RGB pixels that a player shows."""
    display: list[Display] = []

    def decoded() -> Decoded:
        damaged, count = False, 0
        for source, index, frame in _decode_wanted(path, wanted):
            if not display:
                display.append(Display(frame, source.stream.sample_aspect_ratio))
            damaged, count = damaged or source.damaged, count + 1
            yield index, frame
        if damaged or count < len(wanted):
            note(DAMAGED)

    return ((index, display[0](frame)) for index, frame in alter(decoded()))


def _decode_wanted(path: Path, wanted: Sequence[int]) -> Iterator[tuple[Source, int, av.VideoFrame]]:
    done = 0
    with Source(path) as source:
        packets = _index_packets(source)
        sparse = packets and not source.note() and wanted[-1] < len(packets.shown)
    if packets and sparse:
        positions = [packets.shown[index] for index in wanted]
        with Source(path) as source:
            for frame in _decode_sparsely(path, source, packets, positions):
                # If a wanted frame does not come out, the keyframe flags cannot be trusted. And how a decoder
                # hides damage depends on the frames that it has seen.
                if frame.pts != packets.times[positions[done]] or source.damaged:
                    break
                yield source, wanted[done], frame
                done += 1
                if done == len(wanted):
                    return
    rest = set(wanted[done:])
    with Source(path) as source:
        for index, frame in zip(range(wanted[-1] + 1), _decode_all(source), strict=False):
            if index in rest:
                yield source, index, frame


def _decode_sparsely(path: Path, source: Source, packets: Packets, positions: list[int]) -> Iterator[av.VideoFrame]:
    needed = np.zeros(len(packets.times) + 1, bool)
    needed[0] = True  # the first packet can carry settings for the whole stream
    for position in positions:
        key = bisect_right(packets.keyframes, position) - 1
        # In an open GOP, a frame shown before its keyframe also refers to the GOP before.
        if key > 0 and packets.times[position] < packets.times[packets.keyframes[key]]:
            key -= 1
        needed[packets.keyframes[key] : position + 1] = True
    times = {packets.times[position] for position in positions}
    numbered = groupby(enumerate(source.packets()), lambda pair: needed[pair[0]])
    runs = ((packet for _, packet in run) for is_needed, run in numbered if is_needed)
    run_of = np.cumsum(~needed)[positions]
    if machine.job_cores > 1 and np.unique(run_of, return_counts=True)[1].max() <= MOST_IN_RUN:
        yield from _decode_side_by_side(path, source, runs, times)
    else:
        yield from (frame for run in runs for frame in _decode_run(source, run, times))


def _decode_run(source: Source, run: Iterable[av.Packet], times: set[int]) -> Iterator[av.VideoFrame]:
    for packet in chain(run, [None]):
        if packet is not None:
            source.codec.skip_frame = "DEFAULT" if packet.pts in times else "NONREF"
        yield from (frame for frame in source.decode(packet) if frame.pts in times)
    source.codec.flush_buffers()


def _decode_side_by_side(
    path: Path, source: Source, runs: Iterator[Iterator[av.Packet]], times: set[int]
) -> Iterator[av.VideoFrame]:
    """Each run starts at a keyframe, so each thread can have a decoder of its own."""
    first, own = list(next(runs)), threading.local()

    def decode(run: list[av.Packet]) -> tuple[list[av.VideoFrame], bool]:
        if not hasattr(own, "source"):
            own.source = opened.enter_context(Source(path))
            list(_decode_run(own.source, first[:1], set()))
        return list(_decode_run(own.source, run, times)), own.source.damaged

    with ExitStack() as opened, ThreadPoolExecutor(machine.job_cores) as threads:
        submitted = (threads.submit(decode, list(run)) for run in chain([iter(first)], runs))
        pending = deque(islice(submitted, 2 * machine.job_cores))
        while pending:
            frames, damaged = pending.popleft().result()
            source.damaged |= damaged
            pending.extend(islice(submitted, 1))
            yield from frames


def _decode_all(source: Source) -> Iterator[av.VideoFrame]:
    for packet in source.packets():
        yield from source.decode(packet)
    yield from source.decode(None)


def _index_packets(source: Source) -> Packets | None:
    if not source.container.format.name.startswith(INDEXED_CONTAINERS) or source.codec.name not in INDEXED_CODECS:
        return None
    packets = Packets([], [], [])
    for position, packet in enumerate(source.packets()):
        if packet.pts is None or packet.size <= PLACEHOLDER_BYTES:
            return None
        packets.times.append(packet.pts)
        if packet.is_keyframe:
            packets.keyframes.append(position)
        if not packet.is_discard:  # cut off by an edit list
            packets.shown.append(position)
    times = packets.times
    if packets.keyframes[:1] != [0] or times[0] != min(times) or len(set(times)) < len(times):
        return None
    packets.shown.sort(key=times.__getitem__)
    return packets
