"""Videos and pictures that the tests make for themselves."""

import av
import cv2
import numpy as np

from crossfake.datasets.demo import load_portrait
from crossfake.datasets.layouts import recognise, select_clips
from crossfake.datasets.settings import DatasetSettings
from crossfake.datasets.tree import Tree


def write_video(path, frames, codec="libx264", rotation=0, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(path), "w") as container:
        stream = container.add_stream(codec, rate=25, options=options)
        stream.cctx.height, stream.cctx.width = frames[0].shape[:2]
        if rotation:
            stream.set_display_rotation(rotation)
        for pixels in frames:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(np.ascontiguousarray(pixels), format="rgb24")))
        container.mux(stream.encode())
    return path


def write_picture(path, pixels):
    path.parent.mkdir(parents=True, exist_ok=True)
    cv2.imwrite(str(path), pixels[..., ::-1])
    return path


def scene(*people, shape=(240, 480), grey=90):
    """A plain picture with each (person, x, y, side) portrait on it."""
    pixels = np.full((*shape, 3), grey, np.uint8)
    for person, x, y, side in people:
        pixels[y : y + side, x : x + side] = cv2.resize(load_portrait(person)[0], (side, side))
    return pixels


def touch(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(name)
    return root


def write_pairs(root, people):
    """A `folders` dataset: a real picture of each person, and a blurred one as its fake."""
    for person in people:
        pixels = load_portrait(person)[0]
        write_picture(root / "real" / f"{person}.png", pixels)
        write_picture(root / "fake" / f"{person}_fake.png", cv2.blur(pixels, (3, 3)))
    return root


def read_dataset(root, layout=None, **options):
    tree = Tree(root)
    layout = layout or recognise(tree, options.get("fake_label"))
    return select_clips(tree, DatasetSettings(root="", layout=layout, **options), None)
