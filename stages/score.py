"""Score one dataset's test set with a model that was trained on that dataset, on another, or on none of the study's."""

from crossfake.core.machine import describe_machine
from crossfake.faces.store import FaceStore
from crossfake.study import paths
from stages.cells import Cell
from stages.models import open_model
from stages.runner import run


def main(model: str, train: str, test: str) -> None:
    store = FaceStore(paths.faces(test))
    with open_model(model, train) as found:
        cell = Cell(model, train, test, trained_here="file" in found.about)
        store.check_split(cell.rows)
        scores = found.score(store.crops, cell.rows, f"{train}-{test}", keep=False)
    machines = [store.clips.attrs.get("machine"), describe_machine()]
    cell.write(scores, found.about, machines, faces_versions=store.clips.attrs["versions"])


if __name__ == "__main__":
    run(main)
