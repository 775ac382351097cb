"""Degrade one dataset's test clips under one condition, and find their faces again."""

from crossfake.core.errors import UserError
from crossfake.core.tables import read_table, write_table
from crossfake.faces.extract import extract_faces
from crossfake.faces.finder import FaceSettings
from crossfake.faces.store import FaceStore
from crossfake.splits.degraded import ROWS, degraded_rows
from crossfake.study import paths
from crossfake.study.roots import in_dvc_cache
from crossfake.video.conditions import Condition
from stages.runner import dataset_root, read_params, read_value, run, side_folder


def main(name: str, dataset: str) -> None:
    if (condition := Condition.parse(read_value(f"robustness.{name}"))).name != name:
        raise UserError(
            f"robustness.{name} in params.yaml is {condition}. Set the conditions with `crossfake robustness`."
        )
    settings, folder = read_params("faces", FaceSettings), paths.degraded(name, dataset)
    split = read_table(paths.splits(dataset))
    if (tested := split[split["split"] == "test"]).empty:  # it has no fakes
        write_table(tested, folder / ROWS, lost={}, how="")
        return
    with side_folder(f"{dataset}-{name}", settings.of_finding(), keep=True) as side:
        degraded = condition, set(tested["video"])
        extract_faces(dataset_root(dataset), paths.frames(dataset), settings, folder, side, in_dvc_cache, degraded)
    rows, notes = degraded_rows(split, FaceStore(folder), condition)
    write_table(rows, folder / ROWS, **notes)


if __name__ == "__main__":
    run(main)
