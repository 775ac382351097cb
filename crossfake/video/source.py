"""One open video file: its packets, its decoder, and what was wrong with it."""

from collections.abc import Iterator
from errno import EACCES, EMFILE, ENFILE, ENOMEM, ENOTCONN, ESTALE, ETIMEDOUT
from pathlib import Path
from typing import Self

import av
from av.stream import Disposition

from crossfake.core.errors import PassingError, UnreadableError
from crossfake.jobs.watchdog import decoding
from crossfake.video.media import MOST_PIXELS, check_length, check_size, too_large

# Not playlists, which could make FFmpeg open other files or URLs.
CONTAINERS = "mov,matroska,avi,mpeg,mpegts,mpegvideo,asf,flv,ogg,gif,mxf,yuv4mpegpipe,dv,h264,hevc"
DAMAGED = "it is cut short or damaged, or its header is wrong; the frames that decode are used"
SHORT = 0.9  # a file that holds less than this share of the duration in its header gets a note


class Source:
    def __init__(self, path: Path) -> None:
        try:
            with decoding():
                self.container = av.open(
                    str(path.absolute()),
                    options={"max_pixels": str(MOST_PIXELS)},
                    container_options={"format_whitelist": CONTAINERS, "protocol_whitelist": "file"},
                )
        except av.FFmpegError as error:
            _raise_if_passing(error)
            raise UnreadableError(f"it does not open as a video ({_cause(path, error)})") from None
        streams = [
            stream for stream in self.container.streams.video if Disposition.attached_pic not in stream.disposition
        ]
        if not streams or streams[0].cctx is None:
            self.container.close()
            raise UnreadableError("we cannot decode its video codec" if streams else "it has no video stream")
        self.stream = next((stream for stream in streams if Disposition.default in stream.disposition), streams[0])
        self.codec = self.stream.cctx
        self.codec.thread_count = 1  # there is a process per core
        self.codec.options = {"max_pixels": str(MOST_PIXELS)}
        self.damaged, self._count, self.size = False, 0, 0  # the last is in bytes, of the packets so far
        self._end = 0.0  # the latest time in any stream, in seconds

    def __enter__(self) -> Self:
        if not self.codec.width:  # as FFmpeg leaves a size that is over `max_pixels`
            raise too_large("a frame size that is damaged, or")
        check_size(self.codec.width, self.codec.height)
        return self

    def __exit__(self, *error: object) -> None:
        self.container.close()

    def packets(self) -> Iterator[av.Packet]:
        """The video's packets, up to the end or to where the file breaks off."""
        everything = self.container.demux()
        ticks = {stream.index: float(stream.time_base or 0) for stream in self.container.streams}
        while (packet := self._next(everything)) is not None:
            if (time := packet.pts) is not None:
                self._end = max(self._end, (time + (packet.duration or 0)) * ticks.get(packet.stream_index, 0))
            if packet.stream_index == self.stream.index:
                self._count, self.size = self._count + 1, self.size + packet.size
                self.damaged |= packet.is_corrupt
                check_length(self._count)
                yield packet

    def decode(self, packet: av.Packet | None) -> list[av.VideoFrame]:
        try:
            with decoding():
                frames = self.codec.decode(packet)
        except av.FFmpegError as error:
            _raise_if_passing(error)
            self.damaged = True
            return []  # like a player, go on past a damaged packet
        self.damaged |= any(frame.is_corrupt for frame in frames)
        return frames

    def note(self) -> str | None:
        """What a user should know, once every packet was read."""
        promised = (self.container.duration or 0) / av.time_base
        listed = len(self.stream.index_entries) if self.container.format.name.startswith("mov") else 0
        if self.damaged or self._count < listed or 0 < self._end < SHORT * promised - 0.2:
            return DAMAGED
        return None

    def _next(self, packets: Iterator[av.Packet]) -> av.Packet | None:
        try:
            with decoding():
                return next((packet for packet in packets if packet.size), None)
        except (av.FFmpegError, IndexError) as error:  # the second is PyAV's, for a stream that appears midway
            _raise_if_passing(error)
            self.damaged = True
            return None


def _raise_if_passing(error: Exception) -> None:
    """Not for a plain input error, which FFmpeg also reports of a file that is cut short. A second try tells."""
    if getattr(error, "errno", None) in (ENOMEM, EMFILE, ENFILE, EACCES, ESTALE, ETIMEDOUT, ENOTCONN):
        raise PassingError(f"the machine failed while reading it ({getattr(error, 'strerror', error)})") from None


def _cause(path: Path, error: av.FFmpegError) -> str:
    with path.open("rb") as file:
        start = file.read(256)
    if start[4:8] == b"ftyp":
        return "its index is missing or damaged, as when a download is cut short"
    if start.lstrip().startswith((b"#EXTM3U", b"ffconcat", b"<")):
        return "it is a playlist or a web page"
    return str(error.strerror)
