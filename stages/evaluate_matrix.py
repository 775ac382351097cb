"""Turn every cell's scores into the matrix, its means, the differences between models, and the figures."""

from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import pandas as pd

from crossfake.core.errors import UserError
from crossfake.core.files import read_json, replace_generated, write_json, write_whole
from crossfake.core.tables import read_table
from crossfake.evaluation.cell import deciding_faces, drop_seen_identities, evaluate_cell, evaluate_complete, roc_table
from crossfake.evaluation.differences import compare_models
from crossfake.evaluation.matrix import Matrix, frame_aucs, summarise
from crossfake.evaluation.robustness import evaluate_conditions
from crossfake.evaluation.shared import compute_shared_aucs
from crossfake.evaluation.subgroups import evaluate_subgroups
from crossfake.evaluation.verdicts import thresholds_of
from crossfake.evaluation.versions import collect_machines, collect_versions
from crossfake.report.figures import draw_heat_maps, draw_loss_curves, draw_roc_curves, loss_curves, render
from crossfake.report.paper import write_paper_tables
from crossfake.report.shortcuts import shortcut_words
from crossfake.report.tables import print_matrix, print_robustness, write_exports
from crossfake.study import paths
from crossfake.study.cache import remove_orphans
from crossfake.study.lineage import check_lineage
from crossfake.study.models import matrix_rows
from crossfake.study.own import check_pipelines
from crossfake.study.pipeline import read_stages
from crossfake.video.reader import SUBGROUPS
from stages.runner import read_lock, read_value, run


def main() -> None:
    params = {key: read_value(key) for key in ("datasets", "pools", "train_on", "baselines", "models", "robustness")}
    check_pipelines(params)
    rows = matrix_rows(params["train_on"], params["baselines"], params["models"])
    cells = [(*row, test) for row in rows for test in params["datasets"]]
    sweeps = [paths.sweep(*row, name) for row in rows for name in params["robustness"]]
    scored = [*(paths.scores(*cell) for cell in cells), *sweeps]
    check_lineage(read_lock(), [*scored, *map(paths.frames, params["datasets"])])
    remove_orphans(read_lock(), current={*scored, *_list_records(params, rows)})

    tables = {cell: read_table(paths.scores(*cell)) for cell in cells}
    models = {cell[:2]: table.attrs.pop("model") for cell, table in tables.items()}  # pandas copies them at each step
    versions = collect_versions({cell: table.attrs for cell, table in tables.items()})
    scores = {cell: deciding_faces(table) for cell, table in tables.items() if table.attrs["has_fakes"]}
    if not scores:
        raise UserError("No dataset has fakes to test on. Add one: crossfake add NAME PATH --test-only")
    columns = {name: read_json(paths.frames(name) / SUBGROUPS) for name in params["datasets"]}
    audits = {name: read_json(paths.audit(name)) for name in params["datasets"]}
    matrix: Matrix = {}
    robustness: Matrix = {}
    for (model, train, test), table in scores.items():
        cell = matrix.setdefault(model, {}).setdefault(train, {})[test] = evaluate_cell(table)
        if cell.get("seen_identity_videos"):
            cell["complete"] = evaluate_complete(tables[model, train, test])
        every_track, limits = drop_seen_identities(tables[model, train, test]), thresholds_of(models[model, train])
        if found := evaluate_subgroups(every_track, columns[test], limits):
            cell["subgroups"] = found
        learnt_from = [] if models[model, train].get("one_class") else params["pools"].get(train, [train])
        cell |= shortcut_words(test, [name for name in learnt_from if name in audits], audits)
        if degraded := _read_sweeps(params, model, train, test):
            robustness.setdefault(model, {}).setdefault(train, {})[test] = evaluate_conditions(
                every_track, degraded, limits
            )
    get_shared_aucs = partial(compute_shared_aucs, scores)
    summary, roc = summarise(matrix, get_shared_aucs), roc_table(scores)

    write_json(matrix, paths.metrics("matrix"))
    write_json(summary, paths.metrics("summary"))
    write_json(frame_aucs(matrix), paths.metrics("auc"))
    write_json(compare_models(scores, matrix), paths.metrics("differences"))
    write_json(robustness, paths.metrics("robustness"))
    write_json(versions, paths.metrics("versions"))
    write_exports(matrix, paths.metrics("matrix"))
    write_json(collect_machines(table.attrs for table in tables.values()), paths.metrics("machines"))
    with replace_generated(paths.TABLES) as directory:
        write_paper_tables(matrix, get_shared_aucs, directory)
    write_whole(paths.ROC, roc.to_csv(index=False))
    drawn = {
        "matrix": draw_heat_maps(matrix),
        "roc": draw_roc_curves(matrix, roc),
        "losses": draw_loss_curves(loss_curves(models)),
    }
    for name, figure in drawn.items():
        for suffix, content in render(figure).items():
            write_whole(Path("plots", name + suffix), content)
    print_robustness(robustness)
    print_matrix(matrix, summary, versions)
    print(f"Tables for a paper are in {paths.TABLES}.")


def _read_sweeps(params: dict[str, Any], model: str, train: str, test: str) -> dict[str, pd.DataFrame]:
    """By condition. A model whose scores were made elsewhere has no such stage."""
    is_swept = f"sweep_{'baseline' if model in params['baselines'] else model}" in read_stages()
    conditions = params["robustness"].items() if is_swept else ()
    return {text: read_table(paths.sweep(model, train, name) / f"{test}.parquet") for name, text in conditions}


def _list_records(params: dict[str, Any], rows: list[tuple[str, str]]) -> list[Path]:
    """Return the current outputs besides scores. DVC leaves those of a removed dataset or model on disk."""
    datasets, trained = params["datasets"], [row for row in rows if row[0] in params["train_on"]]
    return [
        *map(paths.face_counts, datasets),
        *map(paths.audit, datasets),
        *map(paths.split_counts, [*datasets, *params["pools"]]),
        *(get_path(*row) for row in trained for get_path in (paths.training_counts, paths.curves)),
        *(paths.degraded(*pair) for pair in product(params["robustness"], datasets)),
    ]


if __name__ == "__main__":
    run(main)
