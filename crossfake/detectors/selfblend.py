"""The classifier, trained on real faces against blends that it makes of them. It never sees a fake."""

from functools import partial
from itertools import cycle, islice

import numpy as np
import pandas as pd
from numpy.random import Generator, default_rng
from pydantic import Field

from crossfake.datasets.paintings import FOR_TRAINING, read_painting
from crossfake.detectors.base import DetectorSettings, Purpose, cut_input, cut_view
from crossfake.detectors.blends import morph, mouth_blend, self_blend
from crossfake.detectors.classifier import ClassifierSettings, Classifying
from crossfake.detectors.filming import recompress, refilm
from crossfake.detectors.probe import Source, varied_faces
from crossfake.faces.boxes import CONFIDENCE
from crossfake.faces.crops import Crop, Crops, crop_face
from crossfake.faces.mtcnn import Mtcnn
from crossfake.faces.views import select_main_tracks, select_scored_faces

DONORS = 200  # the faces from which a morph takes one with a like pose
CALIBRATION_VIDEOS = 40  # enough for a rate of 5% on files with two tracks
CALIBRATION_FACES = 8  # of each, for `track_faces: all`. A mean over fewer faces varies more, which errs towards unsure


class SelfBlendSettings(ClassifierSettings):
    painted_faces: int = Field(
        default=0, ge=0, description="the faces from public-domain paintings that tune: none adds to the real ones"
    )


class SelfBlend(Classifying):
    name = "selfblend"
    title = "self-blend"
    settings_type = SelfBlendSettings
    settings: SelfBlendSettings
    one_class = True
    traceable = True
    labels_made = (0, 1)  # a face and its blend share a batch

    @classmethod
    def examples(cls, crop: Crop, settings: DetectorSettings, rng: Generator, purpose: Purpose) -> list[np.ndarray]:
        if purpose == "score":
            return super().examples(crop, settings, rng, purpose)
        return _filmed_alike([crop.pixels, self_blend(crop, rng)], crop.box, settings, rng, purpose)

    def sources(self, crops: Crops, rows: pd.DataFrame) -> list[Source]:
        """Each face with three kinds of blend. A small dataset's faces come again, with other blends."""
        count = len(rows) if self.settings.epoch_faces == "all" else self.settings.epoch_faces
        sources = self._blended(crops, rows, count, stream=0)
        if self.settings.painted_faces:
            finder, names = Mtcnn(min_size=40, device="cpu"), [f"painting/{name}" for name in FOR_TRAINING]
            painted = [_face_in(read_painting(name), finder) for name in FOR_TRAINING]
            rows = pd.DataFrame({"video": names, "group": names, "face": range(len(names))})
            sources += self._blended(painted, rows, self.settings.painted_faces, stream=1)
        return sources

    def select_calibration_sources(self, crops: Crops, rows: pd.DataFrame) -> list[Source]:
        """Return the faces that `predict` would score, of videos that show as many identities as possible."""
        if rows.empty:  # the starter model has only paintings
            return []
        videos = varied_faces(rows.drop_duplicates("video"), CALIBRATION_VIDEOS, self.settings.seed)["video"]
        track_faces = CALIBRATION_FACES if self.settings.track_faces == "all" else self.settings.track_faces
        return super().sources(
            crops, select_scored_faces(select_main_tracks(rows[rows["video"].isin(videos)]), track_faces)
        )

    def _blended(self, crops: Crops | list[Crop], rows: pd.DataFrame, count: int, stream: int) -> list[Source]:
        donors = [(row.group, crops[row.face]) for row in rows[:DONORS].itertuples()]

        def images(number: int, group: object, face: int) -> list[np.ndarray]:
            crop, rng = crops[face], default_rng([self.settings.seed, stream, number])
            others = [donor for other, donor in donors if other != group] or [crop]
            twins = [crop.pixels, self_blend(crop, rng), mouth_blend(crop, rng), morph(crop, others, rng)]
            return _filmed_alike(twins, crop.box, self.settings, rng, "train")

        return [
            Source(row.video, str(row.group), (0, 1, 1, 1), partial(images, number, row.group, row.face))
            for number, row in enumerate(islice(cycle(rows.itertuples()), count))
        ]


def _face_in(pixels: np.ndarray, finder: Mtcnn) -> Crop:
    found = finder.search(pixels)
    face = crop_face(0, pixels, found[found[:, CONFIDENCE].argmax()], max_size=max(pixels.shape))
    return Crop(face.pixels, face.crop_box, face.landmarks)


def _filmed_alike(
    twins: list[np.ndarray], box: np.ndarray, settings: DetectorSettings, rng: Generator, purpose: Purpose
) -> list[np.ndarray]:
    """A face and its blends get the same random draws, so that nothing but the blend tells them apart."""
    seed = rng.integers(2**63)
    return [_view(pixels, box, settings, default_rng(seed), purpose) for pixels in twins]


def _view(
    pixels: np.ndarray, box: np.ndarray, settings: DetectorSettings, rng: Generator, purpose: Purpose
) -> np.ndarray:
    if purpose == "train":
        return refilm(cut_view(pixels, box, settings, rng), settings.image_size, rng)
    if purpose == "prepare":
        return recompress(cut_view(pixels, box, settings), settings.image_size, rng)
    return cut_input(pixels, box, settings)
