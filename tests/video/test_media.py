"""Whatever a player or viewer shows, we see the same picture, and anything else gets a message with the cause."""

import errno
import resource
import struct
import subprocess
import sys
import zlib
from fractions import Fraction

import av
import cv2
import numpy as np
import pytest
from av.video.reformatter import VideoReformatter
from media_files import scene, write_picture, write_video
from PIL import Image, ImageCms

from crossfake.core.errors import PassingError, UnreadableError
from crossfake.video.colour import convert_to_rgb
from crossfake.video.conditions import Condition
from crossfake.video.degrade import Degrader
from crossfake.video.reader import choose_frames, read_frames

UPRIGHT = cv2.GaussianBlur(scene((0, 0, 0, 96), shape=(96, 128)), (0, 0), 1)
UPRIGHT[:32, 100:] = (200, 40, 30)


def read(path, count="all"):
    notes = []
    return dict(read_frames(path, choose_frames(path, count, notes.append), notes.append)), notes


def lightly_encoded(path):
    return next(Degrader([Condition("h264", 1)], 25, seed=0).read(path, [0], print))[1]


def assert_shows(path, expected, error=4):
    frames, notes = read(path)
    assert frames[0].shape == expected.shape
    assert np.abs(frames[0] - expected.astype(int)).mean() < error
    assert notes == []
    assert np.abs(lightly_encoded(path) - frames[0].astype(int)).mean() < 4


def encode(path, frames, codec="libx264", pixels="yuv420p", times=None, prepare=None, muxer=None, **tags):
    with av.open(str(path), "w", options=muxer or {}) as container:
        options = {
            "libx265": {"x265-params": "log-level=none"},
            "libx264": {"g": "10", "crf": "15"},
            "mpeg4": {"qmax": "3"},
        }.get(codec, {})
        stream = container.add_stream(codec, rate=25, options=options)
        stream.cctx.height, stream.cctx.width, stream.cctx.pix_fmt = *frames[0].shape[:2], pixels
        for name, value in tags.items():
            setattr(stream.cctx, name, value)
        if prepare:
            prepare(stream)
        for time, picture in zip(times or range(len(frames)), frames, strict=True):
            frame = av.VideoFrame.from_ndarray(
                np.ascontiguousarray(picture), "rgb24" if picture.itemsize == 1 else "rgb48le"
            )
            frame = frame.reformat(
                format=pixels, dst_colorspace=tags.get("colorspace"), dst_color_range=tags.get("color_range")
            )
            frame.pts, frame.time_base = time, Fraction(1, 25)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def moving(count):
    return [np.roll(UPRIGHT, 3 * time, axis=1) for time in range(count)]


@pytest.mark.parametrize(
    ("name", "codec", "pixels", "tags"),
    [
        ("a.MOV", "libx264", "yuv420p", {"colorspace": 1}),
        ("a.mov", "prores", "yuv422p10le", {}),
        ("a.mkv", "libx265", "yuv420p10le", {"colorspace": 1}),
        ("a.webm", "libvpx-vp9", "yuv420p", {"color_range": 2, "colorspace": 1}),
        ("a.mp4", "libsvtav1", "yuv420p", {}),
        ("a.avi", "mpeg4", "yuv420p", {}),
        ("a.avi", "mjpeg", "yuvj420p", {}),
        ("a.ts", "libx264", "yuv420p", {}),
        ("a.mpg", "mpeg2video", "yuv420p", {}),
        ("a.wmv", "wmv2", "yuv420p", {}),
    ],
)
def test_every_container_and_codec_gives_the_same_colours(tmp_path, name, codec, pixels, tags):
    path = encode(tmp_path / name, [UPRIGHT] * 3, codec, pixels, **tags)
    assert_shows(path, UPRIGHT)
    frames = read(path)[0]
    assert list(frames) == [0, 1, 2]
    assert frames[0][8:24, 108:120].mean(axis=(0, 1)) == pytest.approx((200, 40, 30), abs=6)
    assert np.abs(lightly_encoded(path) - frames[0].astype(int))[8:24, 108:120].mean() < 2


def test_grey_and_odd_sized_video(tmp_path):
    grey = cv2.cvtColor(cv2.cvtColor(UPRIGHT, cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB)
    assert_shows(encode(tmp_path / "grey.mkv", [grey], "ffv1", "gray"), grey)
    assert_shows(encode(tmp_path / "odd.webm", [UPRIGHT[:95, :127]], "libvpx-vp9"), UPRIGHT[:95, :127])


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("turns", range(4))
def test_a_turned_or_mirrored_video_is_upright(tmp_path, turns, mirrored):
    stored = np.rot90(UPRIGHT[:, ::-1] if mirrored else UPRIGHT, -turns)
    path = encode(
        tmp_path / "a.mp4", [stored], prepare=lambda stream: stream.set_display_rotation(90 * turns, hflip=mirrored)
    )
    assert_shows(path, UPRIGHT)


def test_squeezed_pixels_are_stretched(tmp_path):
    assert_shows(
        encode(tmp_path / "a.mp4", [cv2.resize(UPRIGHT, (96, 96))], sample_aspect_ratio=Fraction(4, 3)), UPRIGHT
    )


@pytest.mark.parametrize(("transfer", "signal"), [(18, 0.38), (16, 0.38)], ids=["hlg", "pq"])
def test_hdr_shows_a_grey_card_as_bt_2408_says(tmp_path, transfer, signal):
    """That report puts an 18% grey card at 38% of either signal. It is 26 cd/m², or 100 of 255 under a white of 203."""
    card = np.full((64, 64, 3), round(signal * 65535), np.uint16)
    path = encode(
        tmp_path / "a.mov", [card] * 3, "libx265", "yuv420p10le", color_trc=transfer, color_primaries=9, colorspace=9
    )
    assert_shows(path, np.full((64, 64, 3), 100), error=2)


def test_hdr_colours_are_not_washed_out(tmp_path):
    to_2020 = np.array([[0.6274, 0.3293, 0.0433], [0.0691, 0.9195, 0.0114], [0.0164, 0.0880, 0.8956]])
    light = ((((UPRIGHT / 255 + 0.055) / 1.055) ** 2.4) @ to_2020.T * 203 / 10_000) ** (2610 / 16384)
    signal = ((3424 / 4096 + 2413 / 128 * light) / (1 + 2392 / 128 * light)) ** (2523 / 32)
    frames = [(signal * 65535).astype(np.uint16)]
    assert_shows(
        encode(tmp_path / "a.mkv", frames, "ffv1", "yuv444p10le", color_trc=16, color_primaries=9, colorspace=9),
        UPRIGHT,
        2,
    )


@pytest.mark.parametrize("kind", ["no duration", "fragments", "variable rate", "wrong duration"])
def test_headers_do_not_decide_the_frames(tmp_path, kind):
    path = tmp_path / ("a.mkv" if "duration" in kind else "a.mp4")
    muxer = {"no duration": {"live": "1"}, "fragments": {"movflags": "frag_keyframe+empty_moov"}}.get(kind)
    encode(path, moving(30), times=[time**2 for time in range(30)] if kind == "variable rate" else None, muxer=muxer)
    if kind == "wrong duration":
        data = path.read_bytes()
        assert struct.pack(">d", 1200) in data
        path.write_bytes(data.replace(struct.pack(">d", 1200), struct.pack(">d", 200)))
    with av.open(str(path)) as container:
        expected = [convert_to_rgb(frame, VideoReformatter()) for frame in container.decode(video=0)]
    frames, notes = read(path, 4)
    assert (list(frames), notes) == ([0, 10, 19, 29], [])
    assert all(np.array_equal(pixels, expected[index]) for index, pixels in frames.items())


@pytest.mark.parametrize(
    ("name", "codec"), [("a.mp4", "libx264"), ("a.mkv", "libx264"), ("a.webm", "libvpx-vp9"), ("a.avi", "mpeg4")]
)
@pytest.mark.parametrize("share", [0.55, 0.75])
def test_a_download_cut_short_gives_the_frames_that_decode_and_a_note(tmp_path, name, codec, share):
    rng = np.random.default_rng(0)
    noisy = [cv2.add(frame, rng.integers(0, 60, frame.shape, np.uint8)) for frame in moving(40)]
    path = encode(tmp_path / name, noisy, codec, muxer={"movflags": "faststart"} if name == "a.mp4" else None)
    whole = read(path)[0]
    path.write_bytes(path.read_bytes()[: int(path.stat().st_size * share)])
    frames, notes = read(path)
    assert 5 < len(frames) < 40
    assert all(np.array_equal(frames[index], whole[index]) for index in range(len(frames) - 5))
    assert "cut short" in notes[0]


def test_a_file_that_shows_nothing_is_named_with_its_cause(tmp_path):
    whole = write_video(tmp_path / "whole.mp4", moving(20)).read_bytes()
    with av.open(str(tmp_path / "sound.mp4"), "w") as container:
        sound = av.AudioFrame.from_ndarray(np.zeros((1, 4096), np.float32), "fltp", "mono")
        sound.sample_rate = 44100
        stream = container.add_stream("aac", rate=44100, layout="mono")
        container.mux(stream.encode(sound) + stream.encode())
    picture = write_picture(tmp_path / "whole.jpg", UPRIGHT).read_bytes()
    pointer = b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 1\n"
    for name, data, cause in (
        ("a.mp4", b"", "it is empty"),
        ("a.mp4", pointer, "Git LFS"),
        ("a.png", pointer, "Git LFS"),
        ("a.mp4", whole[: len(whole) // 2], "cut short"),
        ("a.mp4", (tmp_path / "sound.mp4").read_bytes(), "no video stream"),
        ("a.mp4", b"#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\nwhole.mp4\n#EXT-X-ENDLIST\n", "playlist"),
        ("a.ts", b"ffconcat version 1.0\nfile whole.mp4\n", "playlist"),
        ("a.jpg", picture[: len(picture) // 2], "damaged picture"),
        ("a.heic", whole, "HEIC"),
    ):
        (tmp_path / name).write_bytes(data)
        with pytest.raises(UnreadableError, match=cause):
            read(tmp_path / name)


def test_a_broken_frame_costs_that_frame_of_its_folder(tmp_path):
    for number in (1, 2, 3):
        write_picture(tmp_path / f"{number}.png", UPRIGHT)
    (tmp_path / "2.png").write_text("broken")
    frames, notes = read(tmp_path)
    assert list(frames) == [0, 2]
    assert "2.png" in notes[0]


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".webp", ".tif"])
@pytest.mark.parametrize(
    ("orientation", "stored"),
    [
        (2, UPRIGHT[:, ::-1]),
        (3, UPRIGHT[::-1, ::-1]),
        (5, UPRIGHT.swapaxes(0, 1)),
        (6, np.rot90(UPRIGHT)),
        (8, np.rot90(UPRIGHT, -1)),
    ],
)
def test_exif_orientation(tmp_path, suffix, orientation, stored):
    exif = Image.Exif()
    exif[0x0112] = orientation
    Image.fromarray(stored).save(tmp_path / f"a{suffix}", exif=exif)
    assert_shows(tmp_path / f"a{suffix}", UPRIGHT)


@pytest.mark.parametrize(
    ("name", "mode"), [("a.png", "P"), ("a.png", "RGBA"), ("a.jpg", "CMYK"), ("a.avif", "RGB"), ("a.gif", "P")]
)
def test_picture_formats(tmp_path, name, mode):
    Image.fromarray(UPRIGHT).convert(mode, palette=Image.Palette.ADAPTIVE).save(tmp_path / name)
    assert_shows(tmp_path / name, UPRIGHT)


def test_sixteen_bits_and_transparency(tmp_path):
    cv2.imwrite(str(tmp_path / "grey.png"), UPRIGHT[..., 1].astype(np.uint16) * 257)
    assert_shows(tmp_path / "grey.png", UPRIGHT[..., [1, 1, 1]], error=0.01)
    assert_shows(write_picture(tmp_path / "deep.png", UPRIGHT.astype(np.uint16) * 257), UPRIGHT, error=0.01)
    Image.fromarray(np.dstack([UPRIGHT, np.zeros((96, 128), np.uint8)])).save(tmp_path / "hidden.png")
    assert_shows(tmp_path / "hidden.png", np.full_like(UPRIGHT, 255), error=0.01)


def test_a_colour_profile_is_applied(tmp_path):
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    for old, new in (
        ("sRGB".encode("utf-16-be"), "swap".encode("utf-16-be")),
        (b"rXYZ", b"?XYZ"),
        (b"bXYZ", b"rXYZ"),
        (b"?XYZ", b"bXYZ"),
    ):
        profile = profile.replace(old, new)  # red and blue change places
    Image.fromarray(UPRIGHT[..., ::-1]).save(tmp_path / "a.png", icc_profile=profile)
    assert_shows(tmp_path / "a.png", UPRIGHT, error=1)


def test_input_past_the_limits_is_refused_in_little_time_and_memory(tmp_path):
    for side in (10_000, 60_000):
        data = bytearray(write_picture(tmp_path / f"{side}.png", UPRIGHT).read_bytes())
        data[16:24] = struct.pack(">II", side, side)
        data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
        (tmp_path / f"{side}.png").write_bytes(data)
    data = encode(tmp_path / "a.avi", [UPRIGHT], "mjpeg", "yuvj420p").read_bytes()
    for layout in ("<II", ">HH"):
        data = data.replace(
            struct.pack(layout, *((128, 96) if layout == "<II" else (96, 128))), struct.pack(layout, 16_000, 16_000)
        )
    (tmp_path / "a.avi").write_bytes(data)
    code = (
        "import sys, pathlib; from crossfake.video.reader import *\n"
        "for path in pathlib.Path(sys.argv[1]).iterdir():\n"
        "    try: list(read_frames(path, choose_frames(path, 1)))\n"
        "    except UnreadableError as error: print(error)"
    )

    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (400 << 20,) * 2)
        resource.setrlimit(resource.RLIMIT_CPU, (20, 20))

    output = subprocess.check_output(
        [sys.executable, "-c", code, tmp_path], preexec_fn=cap, text=True, env={"OPENBLAS_NUM_THREADS": "1"}
    )
    assert output.count("over the limit") == 3, output


def test_a_mistyped_exif_tag_does_not_matter(tmp_path):
    tags = struct.pack("<HHHIIHHI4sI", 2, 0x0112, 3, 1, 6, 0x011A, 2, 3, b"72", 0)  # the resolution, as text
    Image.fromarray(np.rot90(UPRIGHT)).save(tmp_path / "a.jpg", exif=b"Exif\0\0II*\0\x08\0\0\0" + tags)
    assert_shows(tmp_path / "a.jpg", UPRIGHT)


def test_a_colour_space_that_ffmpeg_cannot_convert_is_named(tmp_path):
    with pytest.raises(UnreadableError, match="colour space"):
        read(write_video(tmp_path / "a.mp4", [UPRIGHT] * 2, **{"x264-params": "colormatrix=YCgCo"}))


def test_an_avif_whose_data_is_zeroed_is_named(tmp_path):
    Image.fromarray(UPRIGHT).save(path := tmp_path / "a.avif")
    start = (data := path.read_bytes()).index(b"mdat") + 4
    path.write_bytes(data[:start] + bytes(len(data) - start))
    with pytest.raises(UnreadableError, match="damaged picture"):
        read(path)


def test_a_read_error_in_a_folder_of_frames_is_not_taken_for_a_broken_frame(tmp_path, monkeypatch):
    def fail(*arguments, **options):
        raise OSError(errno.EIO, "Input/output error")

    write_picture(tmp_path / "1.png", UPRIGHT)
    monkeypatch.setattr(Image, "open", fail)
    with pytest.raises(PassingError):
        read(tmp_path)
