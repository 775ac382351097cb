"""Train one model on one dataset, with the settings in one section of params.yaml."""

import pandas as pd

from crossfake.core.files import write_json, write_whole
from crossfake.core.machine import describe_machine
from crossfake.core.tables import read_table
from crossfake.datasets.clips import FAKE, REAL
from crossfake.detectors.base import Detector, DetectorSettings
from crossfake.faces.store import CLIPS, FACES, FaceStore
from crossfake.study import paths
from crossfake.study.models import settings_in
from crossfake.study.roots import get_workspace
from crossfake.training.convergence import late_gain
from crossfake.training.known import Known
from crossfake.training.loop import Trained, train
from crossfake.training.model_file import save_model
from crossfake.training.scorer import FEATURES, Scorer
from crossfake.training.scoring import score_rows
from stages.models import detector_class, open_code
from stages.runner import read_value, run, side_folder


def main(model: str, section: str, dataset: str) -> None:
    with open_code(model) as code:
        kind = detector_class(model, code)
        _train(model, kind, kind.settings_type.parse(settings_in(read_value(section)), section), dataset)


def _train(model: str, kind: type[Detector], settings: DetectorSettings, dataset: str) -> None:
    store = FaceStore(paths.faces(dataset))
    inputs = (paths.splits(dataset), store.folder / CLIPS, store.folder / FACES)  # the clips hold a hash of their crops
    with side_folder(dataset, settings, *inputs, keep=False) as side:
        split = read_table(
            paths.splits(dataset), ["video", "frame", "track", "label", "group", "subject", "split", "face"]
        )
        store.check_split(split)
        trained = train(kind, settings, store.crops, split, side, get_workspace() / FEATURES)
        if not trained.solved:
            print(f"Kept epoch {trained.best_epoch}, which had the lowest validation loss.")
        held_out = split.attrs["kind"] != "overlapping"
        scores = trained.scores
        if not (scores["label"] == FAKE).any():  # a one-class model meets them only now, when its weights are final
            fakes = split[(split["split"] == "val") & (split["label"] == FAKE)]
            scores = pd.concat([scores, score_rows(trained.detector, store.crops, fakes)])
        scores = scores.assign(subject=scores["video"].map(split.groupby("video")["subject"].first()))
        known = Known.of_images(scores, _measured_on(trained, scores, dataset), held_out=held_out)
        gain = 0.0 if trained.solved else late_gain(trained.curves["val_loss"].tolist())
        notes = {"dataset": dataset, "epoch": trained.best_epoch, "late_gain": gain, "threshold": known.stored()}
        notes["machine"] = describe_machine()
        made_with = {key: store.clips.attrs[key] for key in ("frames", "faces")}
        curves = trained.curves.to_csv(index=False, float_format="%.6g")
        notes |= {"name": model, "one_class": kind.one_class, "curves": curves} | (
            {} if model == kind.name else {"title": model}
        )
        save_model(trained.detector, paths.model(model, dataset), **notes, **made_with)
        if vars(kind).get("traceable") and not trained.solved:
            Scorer(paths.model(model, dataset))  # saves its graph, while PyTorch is imported anyway
        write_json(trained.counts, paths.training_counts(model, dataset))
        write_whole(paths.curves(model, dataset), curves)


def _measured_on(trained: Trained, scores: pd.DataFrame, dataset: str) -> str:
    videos = scores.groupby("label")["video"].nunique()
    text = f"{videos[REAL]} real videos of {dataset}"
    if FAKE in videos:
        text += " and blends of them" if trained.detector.labels_made else f" and {videos[FAKE]} fakes"
    return text + (" (out of fold)" if trained.solved else " (its validation set)")


if __name__ == "__main__":
    run(main)
