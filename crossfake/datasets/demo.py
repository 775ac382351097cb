"""The demo's datasets: videos of face swaps between paintings.

- The people are adults in public-domain paintings.
- They swap faces in pairs, in one of three ways: paste, blend and poisson, from the most visible to the least.
- A fake has the motion, light, noise and encoder settings of its original, so only the swap gives the label away.
- The layout is Celeb-DF's, because its names say who is in each clip.
- Pillow does the resampling. OpenCV's differs by a level between instruction sets, the video encoder spreads that
  over the picture, and the demo's scores would then differ between machines.
"""

from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Literal

import av
import cv2
import numpy as np
from PIL import Image
from pydantic import Field
from scipy.ndimage import gaussian_filter
from scipy.sparse import diags_array, kronsum
from scipy.sparse.linalg import spsolve

from crossfake.core.settings import Settings
from crossfake.datasets.paintings import read_painting
from crossfake.jobs.pool import map_faces

SIDE = 200
# x and y of each eye and of the mouth, at SIDE pixels, as MTCNN placed them. The first two swap faces, then
# the next two, and so on: each pair looks alike and the same way.
PORTRAITS = {
    "john_william_godward3": (66, 91, 110, 84, 95, 135),
    "madrazo_garreta_raimundo1": (74, 86, 114, 85, 96, 132),
    "richard_bergh1": (83, 101, 128, 97, 108, 147),
    "moritz_kellerhoven1": (92, 95, 141, 93, 120, 148),
    "sichel_nathanael1": (84, 94, 127, 94, 104, 139),
    "benjamin-constant1": (79, 96, 128, 93, 107, 149),
    "velazquez_diego1": (59, 91, 98, 93, 73, 139),
    "francisco_goya_lucientes1": (73, 94, 110, 94, 91, 137),
    "francesco_hayez1": (71, 80, 109, 80, 90, 133),
    "nikolai_alexandrowitsch_jaroschenko1": (85, 87, 127, 86, 108, 135),
    "alice_pike_barney1": (82, 104, 118, 103, 102, 145),
    "john_william_godward1": (78, 89, 125, 86, 105, 135),
    "frederic_yates1": (73, 92, 113, 89, 96, 134),
    "marie_bashkirtseff1": (88, 99, 128, 99, 107, 141),
    "alessandro_allori1": (72, 83, 106, 83, 89, 127),
    "alessandro_allori2": (76, 84, 108, 83, 92, 121),
    "george_henry_hall1": (56, 97, 100, 95, 79, 144),
    "alexandre_cabanel1": (80, 102, 121, 103, 100, 147),
    "alexey_petrovich_antropov1": (82, 69, 114, 72, 91, 109),
    "hayez_francesco1": (69, 89, 107, 91, 87, 141),
    "kiprenskij_orest_adamovic1": (79, 104, 127, 96, 112, 147),
    "john_william_godward2": (86, 105, 127, 93, 119, 141),
    "benoist_marie-guillemine1": (91, 86, 139, 87, 112, 146),
    "robert_leopold1": (95, 95, 149, 96, 122, 152),
    "frederic_westin1": (88, 93, 134, 92, 112, 140),
    "richard_bergh2": (84, 109, 125, 93, 122, 149),
}

FRAMES = 12

Swap = Literal["paste", "blend", "poisson"]
Portrait = tuple[np.ndarray, np.ndarray]

BORDER = 32  # mirrored around a picture, so that moving it uncovers no empty edge


def load_portrait(person: int) -> tuple[np.ndarray, np.ndarray]:
    """RGB pixels, and the three points as a (3, 2) array."""
    name, points = list(PORTRAITS.items())[person]
    return rescale(read_painting(name), SIDE), np.array(points, float).reshape(3, 2)


class DemoSettings(Settings):
    swap: Swap = Field(description="paste, blend or poisson")
    people: int = Field(
        default=len(PORTRAITS), ge=2, le=len(PORTRAITS), multiple_of=2, description="an even number of people"
    )
    clips: int = Field(default=2, ge=1, le=99, description="the number of real clips of each person, each with a fake")
    seed: int = Field(default=0, ge=0, description="a whole number that no other demo dataset has")


def make_dataset(settings: DemoSettings, root: Path) -> None:
    list(map_faces(partial(_make_clips, settings, root), range(settings.people), "Making videos", local=True))


def _make_clips(settings: DemoSettings, root: Path, person: int) -> None:
    partner = person ^ 1
    target = load_portrait(person)
    stills = {
        f"Celeb-real/id{person}": target[0],
        f"Celeb-synthesis/id{person}_id{partner}": swap_face(target, load_portrait(partner), settings.swap),
    }
    for take in range(settings.clips):
        for name, still in stills.items():
            frames = _set_in_motion(still, np.random.default_rng([settings.seed, person, take]))
            _write_video(frames, root / f"{name}_{settings.seed:02d}{take:02d}.mp4")


def _set_in_motion(still: np.ndarray, rng: np.random.Generator) -> Iterator[np.ndarray]:
    phases, speeds = rng.uniform(0, 2 * np.pi, 5), rng.uniform(0.1, 0.3, 5)
    noise = rng.integers(-2, 3, (2 * SIDE, SIDE, 3), dtype=np.int16)
    for time in range(FRAMES):
        turn, zoom, right, down, light = np.sin(phases + speeds * time)
        motion = cv2.getRotationMatrix2D((SIDE / 2, SIDE / 2), 5 * turn, 1 + 0.06 * zoom)
        motion[:, 2] += (6 * right, 4 * down)
        frame = warp(still, motion)
        yield (frame * (1 + 0.08 * light) + noise[rng.integers(SIDE) :][:SIDE]).clip(0, 255).astype(np.uint8)


def _write_video(frames: Iterable[np.ndarray], path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    options = {"crf": "18", "preset": "veryfast", "x264-params": "threads=1:cpu-independent=1"}
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", rate=12, options=options)
        stream.cctx.width = stream.cctx.height = SIDE
        for pixels in frames:
            planes = cv2.cvtColor(pixels, cv2.COLOR_RGB2YUV_I420)
            container.mux(stream.encode(av.VideoFrame.from_ndarray(planes.astype(np.uint8), format="yuv420p")))
        container.mux(stream.encode())


def swap_face(target: Portrait, donor: Portrait, swap: Swap) -> np.ndarray:
    pixels, points = target
    face = warp(donor[0], np.linalg.solve(np.column_stack([points, np.ones(3)]), donor[1]).T)
    inside = _oval(points, pixels.shape[:2]) > 0
    if swap == "paste":
        return np.where(inside[..., None], rescale(rescale(face, len(face) // 3), len(face)), pixels)
    mixed = _blend(pixels, face, inside) if swap == "blend" else _poisson(pixels, face, inside)
    return mixed.round().clip(0, 255).astype(np.uint8)


def _blend(pixels: np.ndarray, face: np.ndarray, inside: np.ndarray) -> np.ndarray:
    ours, theirs = pixels[inside], face[inside]
    matched = (face - theirs.mean(axis=0)) / theirs.std(axis=0) * ours.std(axis=0) + ours.mean(axis=0)
    weight = gaussian_filter(inside.astype(float), 2)[..., None]
    return weight * matched + (1 - weight) * pixels


def _poisson(pixels: np.ndarray, face: np.ndarray, inside: np.ndarray) -> np.ndarray:
    """The face plus the smoothest correction that meets the picture at the mask's edge."""
    line = diags_array([-1.0, 2.0, -1.0], offsets=[-1, 0, 1], shape=inside.shape)
    free = inside.ravel()
    laplacian = kronsum(line, line).tocsr()[free]
    correction = (pixels - face.astype(float)).reshape(-1, 3)
    correction[free] = spsolve(laplacian[:, free], -laplacian[:, ~free] @ correction[~free])
    return face + correction.reshape(face.shape)


def _oval(points: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """A mask over the brows, eyes, nose and mouth."""
    eyes, across = points[:2].mean(axis=0), points[1] - points[0]
    centre = (0.6 * eyes + 0.4 * points[2]).tolist()
    axes = (1.75 * float(np.linalg.norm(across)), 1.85 * float(np.linalg.norm(points[2] - eyes)))
    angle = float(np.degrees(np.arctan2(across[1], across[0])))
    return cv2.ellipse(np.zeros(shape, np.uint8), (centre, axes, angle), (255,), cv2.FILLED)


def rescale(pixels: np.ndarray, side: int) -> np.ndarray:
    return np.array(Image.fromarray(pixels).resize((side, side), Image.Resampling.BILINEAR))


def warp(pixels: np.ndarray, to_source: np.ndarray) -> np.ndarray:
    """Each pixel (x, y) takes the colour at `to_source @ (x, y, 1)`."""
    padded = Image.fromarray(np.pad(pixels, [(BORDER, BORDER), (BORDER, BORDER), (0, 0)], "reflect"))
    matrix = (to_source + np.array([0, 0, BORDER])).round(6).ravel().tolist()
    size = (pixels.shape[1], pixels.shape[0])
    return np.array(padded.transform(size, Image.Transform.AFFINE, matrix, Image.Resampling.BILINEAR))
