"""What a reader must be told under the matrix."""

from collections.abc import Iterator
from typing import Any

from crossfake.evaluation.matrix import Cell, Matrix, cells, is_matched, is_overlapping, levels_of, training_of
from crossfake.training.convergence import has_converged

OF_TRAINING = {
    "public": "{} was trained on no dataset, so all its cells are cross-dataset cells.",
    "unknown": "The training data of {} is unknown. It may hold these test videos, and no leak could be looked for.",
}


def matrix_notes(matrix: Matrix, versions: dict[str, Any]) -> list[str]:
    models = (OF_TRAINING.get(training_of(by_train), "").format(model) for model, by_train in matrix.items())
    notes = (note for model, by_train in matrix.items() for at in cells(by_train) for note in _cell_notes(model, *at))
    return [
        *describe_reversed_scores(matrix),
        *filter(None, models),
        *dict.fromkeys(notes),
        *_convergence_notes(matrix),
        *_version_notes(versions),
    ]


def describe_reversed_scores(matrix: Matrix) -> Iterator[str]:
    """Yield a hint for each model with an AUC whose whole interval lies under 0.5."""
    for model, by_train in matrix.items():
        below_chance = {
            test: None
            for _, test, cell in cells(by_train)
            if any((cell[f"{level}_auc_high"] or 0.5) < 0.5 for level in levels_of(cell))
        }
        if not below_chance:
            continue
        start = f"{model} ranks reals above fakes on {listed(list(below_chance))}, with an interval under 0.5."
        if training_of(by_train) in ("elsewhere", "unknown"):
            yield f"{start} Its scores may be reversed: check that higher means fake."
        else:
            yield f"{start} Its cue points the wrong way there. Test data never reverses a score."


def _cell_notes(model: str, train: str, test: str, cell: Cell) -> Iterator[str]:
    yield " ".join([f"The split of {test} is {cell['test_split']}.", *cell["notes"]])
    yield from cell.get("shortcut_notes", [])
    yield from (f"{model} on {test}: {caveat}" for caveat in cell.get("caveats", []))
    where = f"Trained on {train} and tested on {test}:"
    if not is_matched(train, test, cell) and cell.get("related"):
        both = " and ".join(sorted((train, test)))
        yield f"{both} share footage, so the mean on unrelated footage leaves their cross cells out."
    if dropped := cell["dropped_videos"]:
        yield f"{where} {dropped} test videos were left out, because their footage was used in training."
    if seen_count := cell.get("seen_identity_videos"):
        yield (
            f"{where} {seen_count} test videos were left out, because they show {cell['shared_people']} identities "
            "that were used in training. The cell's `complete` metrics in metrics/matrix.json include them."
        )
    if is_overlapping(train, test, cell):
        shared = f"{cell['shared_people']} identities" if cell["shared_people"] else "videos"
        yield f"{where} {shared} of the test set were also used in training, so the cell is marked as overlapping."
    if cell["shared_people"] is None and cell.get("training") in ("here", "elsewhere") and train != test:
        both = " and ".join(sorted((train, test)))
        yield f"The identities of {both} could not be compared, by name or by embedding, so some may be shared."
    if cell["video_auc"] is None and not cell.get("caveats"):
        yield f"{where} one class has no videos left, so there is no AUC, and the mean leaves this cell out."


def robustness_notes(robustness: dict[str, Any]) -> list[str]:
    notes = []
    for _, test, conditions in (place for by_train in robustness.values() for place in cells(by_train)):
        for condition, cell in conditions.items():
            notes += [f"{test} under {condition}: {cell['how']}"] * bool(cell["how"])
            lost = [cell[f"lost_{name}_{unit}"] for unit in ("videos", "frames") for name in ("real", "fake")]
            counts = "{} real and {} fake videos. In all, {} real and {} fake frames lost theirs".format(*lost)
            rest = " The figures are for the other videos." * (any(lost[:2]) and cell["video_auc"] is not None)
            notes += [f"{test} under {condition}: no face is left in {counts}.{rest}"] * any(lost)
    return list(dict.fromkeys(notes))


def _convergence_notes(matrix: Matrix) -> Iterator[str]:
    for model, by_train in matrix.items():
        gains = {train: cell.get("late_gain", 0) for train, _, cell in cells(by_train)}
        falls = [f"{train} ({_late_fall(gain)})" for train, gain in gains.items() if not has_converged(gain)]
        if falls:
            yield f"{model} was not trained to convergence on {', '.join(falls)}. A low AUC may be due to that."


def _late_fall(gain: float | None) -> str:
    return "too few epochs to tell" if gain is None else f"its validation loss fell {gain:.0%} in the last quarter"


def _version_notes(versions: dict[str, Any]) -> Iterator[str]:
    mixed = {library: found for library, found in versions.items() if len(found) > 1}
    for library, found in mixed.items():
        uses = (
            f"{version} for {results[0]}" + (f" and {len(results) - 1} more" if results[1:] else "")
            for version, results in found.items()
        )
        yield f"These results were made with different versions of {library}: {'; '.join(uses)}."
    if mixed:
        yield "metrics/versions.json lists them all. To make every result with today's versions, run: dvc repro --force"


def listed(items: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))
