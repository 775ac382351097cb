from unittest.mock import patch

import av
import numpy as np
import pytest
from av.video.reformatter import VideoReformatter
from hypothesis import given
from hypothesis import strategies as st
from media_files import scene, write_picture, write_video

from crossfake.core.errors import UnreadableError
from crossfake.video.colour import convert_to_rgb
from crossfake.video.reader import choose_frames, read_frames

FRAMES = 60
KINDS = {
    "h264.mp4": {"g": "12", "bf": "3"},
    "open_gop.mp4": {"x264-params": "keyint=12:open-gop=1:bframes=3:b-adapt=0:scenecut=0"},
    "intra_refresh.mp4": {"x264-params": "keyint=12:intra-refresh=1"},
    "h264.mkv": {"g": "12"},
    "h264.avi": {"g": "12"},
    "hevc.mp4": {"codec": "libx265", "x265-params": "keyint=12:log-level=none"},
    "mpeg4.mp4": {"codec": "mpeg4", "g": "12", "bf": "2"},
    "vp9.webm": {"codec": "libvpx-vp9", "g": "12", "cpu-used": "8"},
}


def moving_frames():
    pixels = scene((0, 0, 0, 96), shape=(96, 128))
    return [np.roll(pixels, time, axis=1) for time in range(FRAMES)]


def decode_plainly(path):
    with av.open(str(path)) as container:
        return [convert_to_rgb(frame, VideoReformatter()) for frame in container.decode(video=0)]


@pytest.fixture(scope="module", params=KINDS)
def video(request, tmp_path_factory):
    path = write_video(tmp_path_factory.mktemp("video") / request.param, moving_frames(), **KINDS[request.param])
    return path, decode_plainly(path)


@given(wanted=st.sets(st.integers(0, FRAMES - 1), min_size=1).map(sorted), cores=st.sampled_from([1, 3]))
def test_any_frames_equal_plain_sequential_decoding(video, wanted, cores):
    path, expected = video
    with patch("crossfake.core.machine.job_cores", cores):
        frames = list(read_frames(path, wanted))
    assert [index for index, _ in frames] == wanted
    assert all(np.array_equal(pixels, expected[index]) for index, pixels in frames)


def test_frames_are_evenly_spaced_and_never_repeat(video):
    assert choose_frames(video[0], 4) == [0, 20, 39, 59]
    assert choose_frames(video[0], 100) == choose_frames(video[0], "all") == list(range(FRAMES))


def test_frames_that_an_edit_list_cuts_off_are_not_counted(tmp_path):
    whole = write_video(tmp_path / "whole.mp4", moving_frames(), g="12")
    with av.open(str(whole)) as source, av.open(str(tmp_path / "cut.mp4"), "w") as cut:
        stream = cut.add_stream_from_template(source.streams.video[0])
        for packet in filter(lambda packet: packet.size, source.demux()):
            packet.pts, packet.dts = packet.pts - 5 * packet.duration, packet.dts - 5 * packet.duration
            packet.stream = stream
            cut.mux(packet)
    expected = decode_plainly(whole)[5:]
    assert len(choose_frames(tmp_path / "cut.mp4", "all")) == len(expected)
    assert all(np.array_equal(pixels, expected[at]) for at, pixels in read_frames(tmp_path / "cut.mp4", [0, 9, 54]))


def test_a_rotated_video_is_read_upright(tmp_path):
    upright = scene((0, 0, 0, 96), shape=(96, 128))
    path = write_video(tmp_path / "phone.mp4", [np.rot90(upright, -1)] * 2, rotation=90)
    assert np.abs(next(read_frames(path, [0]))[1] - upright.astype(int)).mean() < 4


def test_a_folder_of_frames_is_read_in_number_order(tmp_path):
    for number in (10, 2, 1):
        write_picture(tmp_path / f"{number}.png", np.full((4, 4, 3), (number, 0, 0), np.uint8))
    assert [pixels[0, 0, 0] for _, pixels in read_frames(tmp_path, choose_frames(tmp_path, 32))] == [1, 2, 10]


@pytest.mark.parametrize("name", ["a.mp4", "a.png"])
@pytest.mark.parametrize("content", ["", "not media", "ffconcat version 1.0\nfile other.mp4\n"])
def test_a_file_that_is_no_media_is_unreadable(tmp_path, name, content):
    write_video(tmp_path / "other.mp4", moving_frames()[:2])
    (tmp_path / name).write_text(content)
    with pytest.raises(UnreadableError):
        list(read_frames(tmp_path / name, choose_frames(tmp_path / name, 2)))
