"""Describe how each clip of one dataset looks, so that the split and the cells can find people and copies."""

import pandas as pd

from crossfake.core.tables import write_table
from crossfake.datasets.settings import DatasetSettings
from crossfake.faces.looks import describe_clips
from crossfake.faces.store import FaceStore
from crossfake.study import paths
from stages.runner import read_params, run, side_folder


def main(dataset: str) -> None:
    looks = pd.DataFrame({"video": pd.Series(dtype="string")})
    if read_params(f"datasets.{dataset}", DatasetSettings).looks:
        with side_folder(dataset, None, keep=True) as side:
            looks = describe_clips(FaceStore(paths.faces(dataset)), side)
    write_table(looks, paths.looks(dataset))


if __name__ == "__main__":
    run(main)
