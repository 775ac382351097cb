"""Join the faces, looks and splits of several datasets into one dataset to train on."""

import pandas as pd

from crossfake.core.files import write_json
from crossfake.core.tables import read_table, write_table
from crossfake.faces.looks import Looks
from crossfake.faces.store import FaceStore, join_stores
from crossfake.splits.pool import pool_splits
from crossfake.study import paths
from stages.runner import read_value, run


def main(pool: str) -> None:
    stores = {member: FaceStore(paths.faces(member)) for member in read_value(f"pools.{pool}")}
    join_stores(stores, paths.faces(pool))
    splits, looks, first = [], [], 0
    for member, store in stores.items():
        split, look = read_table(paths.splits(member)), read_table(paths.looks(member))
        store.check_split(split)
        splits.append(split.assign(dataset=member, video=f"{member}/" + split["video"], face=first + split["face"]))
        looks.append(look.assign(video=f"{member}/" + look["video"]))
        first += len(store.crops.rows)
    write_table(pd.concat(looks), paths.looks(pool))
    split, record = pool_splits(pool, pd.concat(splits, ignore_index=True), Looks.read(paths.looks(pool)))
    kind = "overlapping" if any(part.attrs["kind"] == "overlapping" for part in splits) else "pooled"
    write_table(split, paths.splits(pool), kind=kind, notes=[])
    write_json({"kind": kind} | record, paths.split_counts(pool))
    for member, count in record["left_out_videos"].items():
        print(f"{pool} leaves out {count} videos of {member}, for a person or footage that another member holds out.")


if __name__ == "__main__":
    run(main)
