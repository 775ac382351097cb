"""What a model is shown of a track: which of its faces, and which part of each crop at which size.

The pipeline, `predict` and `export` all go through here, so they show a model the same pixels.
"""

from typing import TYPE_CHECKING, Literal

import numpy as np
from pydantic import Field, PositiveInt

from crossfake.core.settings import Settings
from crossfake.faces.boxes import pixel_bounds, scaled
from crossfake.faces.crops import Crop, resize

if TYPE_CHECKING:
    import pandas as pd


class ViewSettings(Settings):
    image_size: int = Field(default=224, ge=16, description="the side of the network's input, in pixels")
    margin: float = Field(default=1.3, ge=0.5, le=1.5, description="the size of the crop in face sizes, up to 1.5")
    square: bool = Field(default=True, description="true to cut a square, or false to stretch the face's box to one")
    track_faces: PositiveInt | Literal["all"] = Field(default="all", description="the faces to score per track, or all")


def view_bounds(pixels: np.ndarray, box: np.ndarray, settings: ViewSettings) -> tuple[int, int, int, int]:
    return pixel_bounds(scaled(box, settings.margin, settings.square), pixels.shape)


def plain_view(crop: Crop, settings: ViewSettings) -> np.ndarray:
    x0, y0, x1, y1 = view_bounds(crop.pixels, crop.box, settings)
    return resize(crop.pixels[y0:y1, x0:x1], settings.image_size, settings.image_size)


def is_scored(places: np.ndarray, lengths: np.ndarray | int, most: int | Literal["all"]) -> np.ndarray:
    """Whether each place in a track holds the middle of one of `most` equal parts of it. All do in a shorter track."""
    if most == "all":
        return np.ones(len(places), bool)
    before, through = ((2 * most * ends + lengths - 1) // (2 * lengths) for ends in (places, places + 1))
    return through > before


def select_scored_faces(rows: pd.DataFrame, track_faces: int | Literal["all"]) -> pd.DataFrame:
    """Return the rows of a split that a model with this setting scores."""
    tracks = rows.groupby(["video", "track"])["face"]
    return rows[is_scored(tracks.cumcount().to_numpy(), tracks.transform("size").to_numpy(), track_faces)]


def select_main_tracks(rows: pd.DataFrame) -> pd.DataFrame:
    return rows[rows["track"] == rows.groupby("video")["track"].transform("min")]
