"""`crossfake export`."""

import shlex
from contextlib import chdir
from pathlib import Path

from crossfake.core.errors import UserError
from crossfake.core.tables import read_table
from crossfake.faces.export import TABLE, export_faces
from crossfake.faces.store import FACES, FaceStore
from crossfake.faces.views import ViewSettings
from crossfake.study import paths
from crossfake.study.aliases import OUTPUTS
from crossfake.study.params import read_params
from crossfake.study.roots import resolve


def export_dataset(study: Path, dataset: str, folder: Path, sides: list[str], view: dict[str, object]) -> None:
    params, settings = read_params(study), ViewSettings.parse(view, "export")
    if dataset not in (known := [*params["datasets"], *params["pools"]]):
        raise UserError(f"The study has no dataset {dataset}. It has: {', '.join(known)}.")
    if not all((study / path).is_file() for path in (paths.splits(dataset), paths.faces(dataset) / FACES)):
        stage = f"{paths.OWN}/{dataset}/dvc.yaml" if dataset in params["pools"] else f"split@{dataset}"
        raise UserError(f"The faces of {dataset} have not been found and split yet. Run: dvc repro {stage}")
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise UserError(f"{folder} is not an empty folder. Name a new one.")
    with chdir(study):
        roots = [
            resolve(str(root))
            for root in (*(entry["root"] for entry in params["datasets"].values()), *params["linked"].values())
        ]
    for place in ((study / name).resolve() for name in (*roots, *OUTPUTS)):
        if folder.resolve().is_relative_to(place):
            raise UserError(
                f"{folder} is inside {place}, which holds a dataset or the pipeline's outputs. Name another folder."
            )
    split, store = read_table(study / paths.splits(dataset)), FaceStore(study / paths.faces(dataset))
    store.check_split(split)
    if (rows := split[split["split"].isin(sides)] if sides else split).empty:
        raise UserError(f"{dataset} has no {' or '.join(sides)} set. It has: {', '.join(split['split'].unique())}.")
    export_faces(dataset, store.crops, rows, settings, folder)
    print(f"Wrote {len(rows)} faces of {rows['video'].nunique()} videos. {folder / TABLE} lists them.")
    if (rows["split"] != "test").any():
        print(f"Add a model trained on them with: --trained-on {dataset} --training-clips {shlex.quote(str(folder))}")
