import io

import av
import numpy as np
import pytest
from av.video.reformatter import VideoReformatter
from media_files import scene, write_picture, write_video
from PIL import Image
from scipy.ndimage import gaussian_filter

from crossfake.core.errors import UserError
from crossfake.video.colour import convert_to_rgb
from crossfake.video.conditions import Condition
from crossfake.video.degrade import Degrader

PICTURE = scene((0, 10, 10, 100), shape=(120, 160))


def degraded(path, condition, wanted=(0,)):
    return dict(Degrader([Condition.parse(condition)], 25, seed=0).read(path, wanted, print))


def decoded(path):
    with av.open(str(path)) as container:
        return [convert_to_rgb(frame, VideoReformatter()) for frame in container.decode(video=0)]


def test_h264_gives_the_frames_of_a_whole_encode_and_not_of_lone_ones(tmp_path):
    video = write_video(tmp_path / "a.mp4", [np.roll(PICTURE, at, axis=1) for at in range(30)], crf="10")
    options = {"crf": "38", "x264-params": "threads=1:cpu-independent=1"}
    with av.open(video) as source, av.open(tmp_path / "b.mp4", "w") as copy:  # as ffmpeg does it, without RGB
        stream = copy.add_stream("libx264", 25, options)
        stream.cctx.height, stream.cctx.width = PICTURE.shape[:2]
        for frame in source.decode():
            frame.pict_type = 0
            copy.mux(stream.encode(frame))
        copy.mux(stream.encode())
    expected = decoded(tmp_path / "b.mp4")
    found = degraded(video, "h264:38", [0, 14, 29])
    assert list(found) == [0, 14, 29]
    assert all(np.array_equal(pixels, expected[index]) for index, pixels in found.items())


def test_the_pictures_of_a_folder_are_each_encoded_alone_at_any_size(tmp_path):
    for number, pixels in enumerate([PICTURE[:119, :159], PICTURE[::-1][:119, :159], PICTURE[:119, :159]]):
        write_picture(tmp_path / f"{number}.png", pixels)
    found = degraded(tmp_path, "h264:35", [0, 1, 2])
    assert np.array_equal(found[0], found[2])
    assert 1 < np.abs(found[0].astype(int) - PICTURE[:119, :159]).mean() < 10


def test_the_other_conditions_do_what_other_libraries_do(tmp_path):
    path = write_picture(tmp_path / "a.png", PICTURE)
    Image.fromarray(PICTURE).save(jpeg := io.BytesIO(), "JPEG", quality=20)
    for condition, expected in (
        ("jpeg:20", np.array(Image.open(jpeg))),
        ("resize:0.5", PICTURE.reshape(60, 2, 80, 2, 3).mean(axis=(1, 3))),
        ("blur:2", gaussian_filter(PICTURE.astype(float), (2, 2, 0), mode="mirror")),
    ):
        assert np.abs(degraded(path, condition)[0] - expected.astype(float)).mean() < 0.5
    noisy = degraded(path, "noise:5")[0]
    assert (noisy.astype(int) - PICTURE).std() == pytest.approx(5, abs=0.2)
    assert np.array_equal(noisy, degraded(path, "noise:5")[0])


@pytest.mark.parametrize("text", ["h265:30", "h264", "h264:52", "jpeg:1.5", "resize:2", "blur:-1", "noise:nan"])
def test_a_wrong_condition_is_refused(text):
    with pytest.raises(UserError, match=text):
        Condition.parse(text)
