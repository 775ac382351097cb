"""The face store: crops in a few shard files, a table of faces and a table of clips."""

from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow.parquet as pq

from crossfake.core.errors import UserError
from crossfake.core.files import link_or_copy
from crossfake.core.tables import damage_named, read_table, write_table
from crossfake.faces.crops import ROW, Crops

FACES, CLIPS = "faces.parquet", "clips.parquet"


def shard_path(folder: Path, shard: int) -> Path:
    return folder / f"shard-{shard:05d}.bin"


def write_tables(folder: Path, clips: pd.DataFrame, rows: np.ndarray, **notes: Any) -> None:
    """`rows` are the faces of the first clip, then of the second, and so on, as `clips.faces` counts them."""
    columns = {name: list(rows[name]) if ROW[name].shape else rows[name] for name in ROW.names or ()}
    write_table(clips, folder / CLIPS, **notes)
    write_table(pd.DataFrame({"video": clips["video"].repeat(clips["faces"]).array, **columns}), folder / FACES)


def join_stores(stores: dict[str, FaceStore], folder: Path) -> None:
    """One store with the faces of all, in order. Each video is named `<store>/<video>`, and the shards are links."""
    folder.mkdir(parents=True, exist_ok=True)
    rows, count = [], 0
    for store in stores.values():
        rows.append(store.crops.rows.copy())
        rows[-1]["shard"] += count
        for shard in store.crops.shards:
            link_or_copy(shard, shard_path(folder, count))
            count += 1
    clips = pd.concat(store.clips.assign(video=f"{name}/" + store.clips["video"]) for name, store in stores.items())
    made_with = next(iter(stores.values())).clips.attrs
    write_tables(folder, clips, np.concatenate(rows), frames=made_with["frames"], faces=made_with["faces"])


class FaceStore:
    def __init__(self, folder: Path) -> None:
        self.folder, self.clips = folder, read_table(folder / CLIPS)
        if "main_faces" not in self.clips:  # a store of format 1 holds only the main tracks
            self.clips["main_faces"] = self.clips["faces"]

    def clips_with_faces(self) -> pd.DataFrame:
        """Each with `first_face`, the row where its faces start. Those of its main track come first."""
        return self.clips.assign(first_face=self.clips["faces"].cumsum() - self.clips["faces"]).query("faces > 0")

    @cached_property
    def faces(self) -> pd.DataFrame:
        return self.columns()

    def columns(self, *names: str) -> pd.DataFrame:
        """Some columns of `faces`, without the cost of the others."""
        return read_table(self.folder / FACES, list(names) or None)

    @cached_property
    def crops(self) -> Crops:
        path = self.folder / FACES
        with damage_named(path), pq.ParquetFile(path, page_checksum_verification=True) as file:
            rows = np.empty(file.metadata.num_rows, ROW)
            for name in (ROW.names or ()) if len(rows) else ():
                if name not in file.schema_arrow.names:
                    rows[name] = self.columns("frame", name)[name]
                    continue
                column = file.read([name])[name].combine_chunks()
                rows[name] = (column.flatten() if ROW[name].shape else column).to_numpy().reshape(rows[name].shape)
        return Crops([shard_path(self.folder, shard) for shard in range(rows["shard"].max(initial=-1) + 1)], rows)

    def check_split(self, split: pd.DataFrame) -> None:
        """Check that each row's `face` is still the face that it describes, since a new store renumbers them."""
        counts, faces = self.clips["faces"].to_numpy(), split["face"].to_numpy()
        is_current = not len(faces) or faces.max() < counts.sum()
        if is_current:
            clips = self.clips.filter(["video", "label", "content"]).iloc[np.arange(len(counts)).repeat(counts)[faces]]
            stored = {**clips, **self.columns("frame", "track").iloc[faces]}
            is_current = all(np.array_equal(stored[name], split[name]) for name in stored if name in split)
        if not is_current:
            raise UserError(
                f"The split of {self.folder.name} was made from other faces than {self.folder}. Run: dvc repro"
            )

    def read(self, face: int) -> tuple[np.ndarray, np.ndarray]:
        """The crop in row `face` of `faces`, and the face's box in it."""
        return self.crops[face][:2]
