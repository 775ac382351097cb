"""How each clip looks, so that clips of one person or of one recording can be found whatever their names.

A look has two parts, each a unit vector, averaged over a few of the clip's faces:

- `face` is CLIP's class token of the main track, which tells people apart. It needs CLIP's full 224 pixels
  for that, and it runs in fp32 so that machines agree on the links.
- `scene` is a thumbnail of the crop with the face itself toned down. A fake shares it with its original, whoever
  the face now shows.
"""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd

from crossfake.core import machine
from crossfake.core.errors import UserError
from crossfake.core.progress import progress
from crossfake.core.tables import read_table
from crossfake.datasets.clips import REAL
from crossfake.faces.boxes import pixel_bounds
from crossfake.faces.crops import Crop, resize
from crossfake.faces.store import FaceStore
from crossfake.faces.views import ViewSettings, plain_view
from crossfake.faces.weights import backbone_config, create_backbone
from crossfake.jobs.resume import journal

MODEL, VIEW = "vit_base_patch16_clip_quickgelu_224.openai", ViewSettings(image_size=224, margin=1.3)
REAL_FACES = 3  # of each real clip, for CLIP. People are linked through reals, so a fake gets one
SCENE_FACES, SCENE_SIDE, FACE_WEIGHT = 5, 12, 0.25
BATCH = 8


def describe_clips(store: FaceStore, side: Path) -> pd.DataFrame:
    """A row per clip that has a face. `side` keeps each finished one, by its content."""
    clips = store.clips_with_faces()
    contents = set(clips["content"])
    with journal(side / "looks.jsonl", lambda content, _: content in contents) as (known, write_down):
        todo = clips[~clips["content"].isin(known)].drop_duplicates("content")
        print(f"Describing the look of {len(todo)} clips; {len(contents) - len(todo)} were done before.", flush=True)
        looks = progress(_looks(store, todo), len(todo), "Describing looks")
        for content, look in zip(todo["content"], looks, strict=True):
            known[content] = [part.astype("<f2").tobytes().hex() for part in look]
            write_down(content, known[content])
    parts = {
        name: [bytes.fromhex(known[content][at]) for content in clips["content"]] for at, name in enumerate(Looks.PARTS)
    }
    return pd.DataFrame({"video": clips["video"].array, "content": clips["content"].array, **parts})


class Looks:
    PARTS = ("face", "scene")

    def __init__(self, table: pd.DataFrame) -> None:
        self.table = table.set_index("video")

    @classmethod
    def read(cls, path: Path) -> Looks | None:
        """None for a dataset whose looks are turned off."""
        return cls(table) if len(table := read_table(path)) else None

    def check_clips(self, clips: pd.DataFrame) -> None:
        """Check that these are the embeddings of `clips`. Tables of earlier releases have no `content`."""
        table = self.table.reset_index()
        if not all(np.array_equal(table[name], clips[name]) for name in ("video", "content") if name in table):
            raise UserError("The embeddings in data/looks were made from other faces than those stored. Run: dvc repro")

    def of(self, videos: pd.Series, part: str) -> np.ndarray:
        width = len(self.table[part].iloc[0]) // 2
        return np.frombuffer(b"".join(self.table.loc[videos, part]), "<f2").reshape(-1, width).astype(np.float32)


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-6)


def _looks(store: FaceStore, clips: pd.DataFrame) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    def spread(faces: np.ndarray, count: int) -> np.ndarray:
        places = np.linspace(0, len(faces) - 1, count) if count > 1 else np.array([(len(faces) - 1) / 2])
        return faces[np.unique(places.round().astype(int))]

    crops, rows = store.crops, list(clips.itertuples())
    chosen = [
        spread(row.first_face + np.arange(row.main_faces), REAL_FACES if row.label == REAL else 1) for row in rows
    ]
    advice = "or turn linking by look off for this dataset, with `crossfake add NAME PATH --no-looks`"
    tokens = compute_class_tokens((crops[face] for faces in chosen for face in faces), advice)
    for row, faces in zip(rows, chosen, strict=True):
        face = unit(np.array(list(islice(tokens, len(faces))))).mean(axis=0)
        # The scene is that of every track, since a fake and its original need not agree on which is the main one.
        every = row.first_face + np.arange(row.faces)
        tracks = np.split(every, np.flatnonzero(np.diff(crops.rows["track"][every])) + 1)
        yield (
            unit(face),
            unit(np.mean([_scene(crops[at]) for track in tracks for at in spread(track, SCENE_FACES)], axis=0)),
        )


def _scene(crop: Crop) -> np.ndarray:
    weights = np.ones(crop.pixels.shape[:2], np.float32)
    x0, y0, x1, y1 = pixel_bounds(crop.box, crop.pixels.shape)
    weights[y0:y1, x0:x1] = FACE_WEIGHT
    small, weights = (resize(image, SCENE_SIDE, SCENE_SIDE) for image in (crop.pixels, weights))
    weights = np.broadcast_to(weights[..., None], small.shape)
    return unit(((small - np.average(small, weights=weights)) * weights).ravel())


def compute_class_tokens(crops: Iterator[Crop], advice: str) -> Iterator[np.ndarray]:
    """`advice` ends the error message if CLIP's weights cannot be downloaded."""
    import torch

    device, config = machine.device(), backbone_config(MODEL)
    machine.prepare_process()
    network = create_backbone(MODEL, True, advice=advice, num_classes=0).to(device).eval()
    mean, std = (255 * torch.tensor(values, device=device) for values in (config.mean, config.std))
    while batch := list(islice(crops, BATCH)):
        views = [plain_view(crop, VIEW) for crop in batch]
        # The last batch is filled up with repeats, since another batch size can round differently.
        images = torch.from_numpy(np.resize(views, (BATCH, *views[0].shape))).to(device)
        with torch.inference_mode():
            tokens = network(((images - mean) / std).permute(0, 3, 1, 2))[: len(batch)].cpu().numpy()
        yield from tokens
