"""Score the degraded test faces of every dataset, under one condition, with one model."""

from crossfake.core.tables import read_table, write_table
from crossfake.faces.store import FaceStore
from crossfake.splits.degraded import ROWS
from crossfake.study import paths
from stages.models import open_model
from stages.runner import read_value, run


def main(model: str, train: str, condition: str) -> None:
    with open_model(model, train) as found:
        for test in read_value("datasets"):
            rows = read_table((folder := paths.degraded(condition, test)) / ROWS)
            scores = rows.assign(score=0.0)
            if len(rows):  # they are kept, so that a new dataset scores no other again
                scores = found.score(FaceStore(folder).crops, rows, f"{train}-{test}-{condition}", keep=True)
            write_table(
                scores,
                paths.sweep(model, train, condition) / f"{test}.parquet",
                lost=rows.attrs["lost"],
                how=rows.attrs["how"],
            )


if __name__ == "__main__":
    run(main)
