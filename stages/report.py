"""Write the report: one page with the answer, the figures behind it, and the data's health."""

from pathlib import Path

import pandas as pd

from crossfake.core.errors import UserError
from crossfake.core.files import read_json, replace_generated, write_whole
from crossfake.core.tables import read_table
from crossfake.evaluation.cell import deciding_faces, drop_seen_identities, matches_cell
from crossfake.evaluation.matrix import cells
from crossfake.evaluation.verdicts import judge_videos, thresholds_of
from crossfake.faces.store import FaceStore
from crossfake.report.methods import methods_paragraph
from crossfake.report.page import render_report
from crossfake.report.results import Dataset, Model, Results
from crossfake.study import paths
from crossfake.study.lineage import check_lineage
from crossfake.video.reader import IGNORED
from stages.runner import read_lock, read_value, run

REPORT = Path("plots/report.html")


def main() -> None:
    matrix = read_json(paths.metrics("matrix"))
    keys = [(model, train, test) for model, by_train in matrix.items() for train, test, _ in cells(by_train)]
    datasets = read_value("datasets")
    check_lineage(
        read_lock(), [*(paths.scores(*key) for key in keys), *map(paths.faces, datasets), *map(paths.splits, datasets)]
    )
    tables = {
        key: read_table(paths.scores(*key), ["video", "track", "label", "score", "seen_identity"]) for key in keys
    }
    models = {key[:2]: Model(table.attrs.pop("model")) for key, table in tables.items()}
    scores = {key: drop_seen_identities(table) for key, table in tables.items()}
    deciding = {key: deciding_faces(table) for key, table in scores.items()}
    for (model, train, test), table in deciding.items():
        if not matches_cell(table, matrix[model][train][test]):
            raise UserError(
                f"The matrix was made from other scores than {paths.scores(model, train, test)}. Run: dvc repro"
            )
    results = Results(
        datasets={name: _dataset(name) for name in datasets},
        pools={name: read_json(paths.split_counts(name)) for name in read_value("pools")},
        models=models,
        scores=deciding,
        verdicts={key: judge_videos(table, thresholds_of(models[key[:2]].about)) for key, table in scores.items()},
        matrix=matrix,
        summary=read_json(paths.metrics("summary")),
        differences=read_json(paths.metrics("differences")),
        robustness=read_json(paths.metrics("robustness")),
        versions=read_json(paths.metrics("versions")),
        roc=pd.read_csv(paths.ROC, keep_default_na=False),
        split=read_value("split"),
    )
    with replace_generated(paths.FIGURES) as directory:
        write_whole(REPORT, render_report(results, directory))
    write_whole(paths.METHODS, methods_paragraph(results))
    print(f"Open {REPORT} in a browser.")


def _dataset(name: str) -> Dataset:
    entry = read_value(f"datasets.{name}")
    settings = {key: value for key, value in entry.items() if key != "root"}  # the root may be a private path
    counts = (
        read_json(paths.face_counts(name)),
        read_json(paths.split_counts(name)),
        read_json(paths.frames(name) / IGNORED),
        read_json(paths.audit(name)),
    )
    return Dataset(FaceStore(paths.faces(name)), settings, name in read_value("demo"), *counts)


if __name__ == "__main__":
    run(main)
