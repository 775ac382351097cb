"""Write a dataset's faces as PNG files with a CSV file, for training or scoring elsewhere on our split."""

from multiprocessing.pool import ThreadPool
from pathlib import Path

import pandas as pd

from crossfake.core import machine
from crossfake.core.files import write_whole
from crossfake.core.progress import progress
from crossfake.datasets.clips import CLASSES
from crossfake.datasets.sheet import as_text
from crossfake.faces.crops import Crops
from crossfake.faces.views import ViewSettings, plain_view
from crossfake.video.pictures import encode_png

TABLE = "faces.csv"


def export_faces(dataset: str, crops: Crops, rows: pd.DataFrame, view: ViewSettings, folder: Path) -> None:
    """`rows` are those of a split. The CSV file comes last, so a folder that has it is whole."""
    # A class's folder starts with its label, so a loader that numbers the folders in order agrees with the CSV file.
    paths = [f"{row.split}/{row.label}_{CLASSES[row.label]}/{row.face:07d}.png" for row in rows.itertuples()]
    for parent in {Path(path).parent for path in paths}:
        (folder / parent).mkdir(parents=True, exist_ok=True)
    write_whole(folder / ".gitignore", "*\n")  # faces never go into git

    def write(job: tuple[str, int]) -> None:
        (folder / job[0]).write_bytes(encode_png(plain_view(crops[job[1]], view)))

    machine.prepare_process()
    with ThreadPool(machine.workers()) as threads:
        written = threads.imap(write, zip(paths, rows["face"], strict=True), chunksize=32)
        for _ in progress(written, len(paths), "Writing faces"):
            pass
    table = rows.assign(path=paths).rename(columns={"subject": "person"})
    if "dataset" in table:  # a pool, whose videos are named after their members
        table["video"] = table["video"].str.partition("/")[2]
    table["dataset"] = table.get("dataset", dataset)
    for column in ("video", "person", "group", "method"):
        table[column] = table[column].astype("string").fillna("").map(as_text)
    columns = ["path", "dataset", "video", "frame", "track", "label", "person", "group", "split", "method", "content"]
    write_whole(folder / TABLE, table[columns].to_csv(index=False, lineterminator="\n"))
