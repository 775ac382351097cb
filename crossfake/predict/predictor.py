"""Find the faces of each file as the model's study did, and score every track."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from crossfake import starter
from crossfake.core.errors import UserError
from crossfake.evaluation.verdicts import describe_coverage, is_rough, thresholds
from crossfake.faces.clip import find_in_files
from crossfake.faces.crops import Crops
from crossfake.faces.finder import FaceSettings
from crossfake.faces.tracks import lasting
from crossfake.faces.views import is_scored
from crossfake.jobs.pool import Failed
from crossfake.predict.inputs import clips_in
from crossfake.predict.verdicts import Prediction, ScoredTrack
from crossfake.training.known import Known
from crossfake.training.model_file import damaged, read_about

Place = str | PathLike[str]


def predict(
    files: Place | Iterable[Place],
    model: Place | None = None,
    false_alarms: float | None = None,
    frame_folders: bool = False,
) -> Iterator[Prediction]:
    """A prediction for each file, in order. A folder stands for every video and picture under it.

    Without `model`, the starter model judges. `false_alarms` is the share of real videos that may be called fake.
    With `frame_folders`, the pictures in a folder are the frames of one clip.
    """
    given = [files] if isinstance(files, str | PathLike) else files
    clips = [clip for place in given for clip in clips_in(Path(place), frame_folders)]
    return predict_clips(clips, model_path(model), false_alarms)


def model_path(model: Place | None) -> Path:
    return starter.FILE if model is None or (str(model) == starter.NAME and not Path(model).is_file()) else Path(model)


def known_to(about: dict[str, Any], false_alarms: float | None) -> Known | None:
    if false_alarms is not None and not 0 < false_alarms < 1:
        raise UserError(f"The false positive rate cannot be {false_alarms}. Give a share, such as 0.01.")
    known = Known.read(about)
    return replace(known, false_alarms=false_alarms) if known and false_alarms else known


def predict_clips(clips: list[Path], path: Path, false_alarms: float | None) -> Iterator[Prediction]:
    about = read_about(path)
    known, most = known_to(about, false_alarms), about["settings"].get("track_faces", "all")
    if not {"frames", "faces", "dataset"} <= about.keys():
        raise damaged(path)
    blank = Prediction("", None, about["dataset"], about["model"], false_alarms=false_alarms)
    if known:
        blank.threshold_videos, blank.measured_on = len(known.real_scores), known.measured_on
        blank.false_alarms, blank.coverage = known.false_alarms, describe_coverage(known)
    found = find_in_files(clips, about["frames"]["per_video"], FaceSettings.parse(about["faces"], str(path)))

    def predictions() -> Iterator[Prediction]:
        with ThreadPoolExecutor(1) as thread, closing(found):
            loading = thread.submit(_load_scorer, path)  # meanwhile, the workers find faces
            for clip, result, crops in found:
                score, named = loading.result(), replace(blank, file=str(clip), tracks=[])
                if isinstance(result, Failed):
                    yield replace(named, verdict="error", message=result.problem)
                    continue
                tracks, scores = [rows[is_scored(np.arange(len(rows)), len(rows), most)] for rows in result.tracks], []
                if tracks:
                    scores = score(Crops([crops], np.concatenate(tracks)))
                for rows, lasts in zip(tracks, lasting(result.tracks, len(result.frames)), strict=True):
                    frames, boxes = rows["frame"].tolist(), rows["box"].astype(int).tolist()
                    named.tracks.append(ScoredTrack(lasts, frames, boxes, scores[: len(rows)]))
                    del scores[: len(rows)]
                named = _judged(named, known)
                yield replace(
                    named, message="; ".join(filter(None, [result.note, result.hint, _left_out(named)])) or None
                )

    return predictions()


def _left_out(prediction: Prediction) -> str | None:
    if not (left := [track for track in prediction.tracks if not track.lasting]):
        return None
    worst, several = max(left, key=lambda track: track.score), len(left) > 1
    above = ", which is above the threshold" * (prediction.threshold is not None and worst.score > prediction.threshold)
    return (
        f"the verdict leaves out {len(left)} brief, small or doubtful face{'s' * several}; "
        f"{'the most suspect' if several else 'it'} is in frame {worst.frames[0]} and scores {worst.score:.4g}{above}"
    )


def _judged(prediction: Prediction, known: Known | None) -> Prediction:
    if not (deciding := prediction.deciding_scores):
        return replace(prediction, verdict="no_face")
    if not known:
        return replace(prediction, score=max(deciding))
    limits = thresholds(known, len(deciding))
    return replace(
        prediction,
        score=max(deciding),
        verdict=limits.verdict(max(deciding), prediction.brief_scores),
        threshold=limits.fake_above,
        real_threshold=limits.real_below,
        threshold_is_rough=is_rough(known, len(deciding)),
    )


def _load_scorer(path: Path) -> Callable[[Crops], list[float]]:
    from crossfake.training.scorer import Scorer

    scorer = Scorer(path)
    return lambda crops: list(scorer.score(crops, np.arange(len(crops.rows)), local=True)["score"])
