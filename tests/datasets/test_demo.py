import av
import numpy as np
import pytest

from crossfake.datasets import demo
from crossfake.datasets.demo import PORTRAITS, load_portrait, swap_face


def test_only_the_swap_tells_a_fake_from_its_original(tmp_path, monkeypatch):
    monkeypatch.setattr(demo, "swap_face", lambda target, donor, swap: target[0])
    demo.make_dataset(demo.DemoSettings(swap="paste", people=2, clips=1), tmp_path)
    real = tmp_path / "Celeb-real/id0_0000.mp4"
    assert real.read_bytes() == (tmp_path / "Celeb-synthesis/id0_id1_0000.mp4").read_bytes()
    with av.open(str(real)) as container:
        frames = [frame.to_ndarray(format="rgb24").astype(int) for frame in container.decode(video=0)]
    assert np.abs(frames[0] - frames[-1]).mean() > 5  # it moves


@pytest.mark.parametrize("swap", ["paste", "blend", "poisson"])
def test_a_swap_changes_the_face_and_nothing_far_from_it(swap):
    for person in range(len(PORTRAITS)):
        pixels, points = target = load_portrait(person)
        change = np.abs(swap_face(target, load_portrait(person ^ 1), swap) - pixels.astype(int)).mean(axis=2)
        x, y = points.mean(axis=0).astype(int)
        assert change[y - 15 : y + 15, x - 15 : x + 15].mean() > 5
        assert change[:20].max() == change[:, :20].max() == 0
