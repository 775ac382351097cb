"""Set a model's thresholds from the user's own footage, and measure the verdicts that they give on it."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

import numpy as np

from crossfake.core.errors import UserError
from crossfake.core.progress import progress
from crossfake.datasets.clips import CLASSES, FAKE, REAL
from crossfake.evaluation.verdicts import Thresholds, Verdict, thresholds
from crossfake.predict.inputs import clips_in
from crossfake.predict.predictor import known_to, predict_clips
from crossfake.predict.verdicts import Prediction
from crossfake.training.known import Known
from crossfake.training.model_file import copy_model, read_about
from crossfake.video.reader import content_hash

FEWEST = 5  # videos of a class


class Video(NamedTuple):
    prediction: Prediction
    identity: int  # a number within its class


@dataclass
class Calibration:
    known: Known
    # By class, each video's identity and the verdict of thresholds that were set without that identity.
    outcomes: dict[int, list[tuple[int, Verdict]]]
    skipped: list[Prediction]  # the files that have no face, or cannot be read


def calibrate(
    model: Path,
    folders: dict[int, Path],
    out: Path,
    false_alarms: float | None,
    frame_folders: bool,
    use_embeddings: bool = True,
) -> Calibration:
    """`folders` hold the real videos, and perhaps the fakes, by their label.

    Without `use_embeddings`, each video counts as another identity.
    """
    about = read_about(model)
    before = known_to(about, false_alarms) or Known([], false_alarms=false_alarms or Known.false_alarms)
    _check_out(out, model)
    clips = _list_clips(folders, frame_folders)
    predictions: dict[int, list[Prediction]] = {label: [] for label in folders}
    skipped: list[Prediction] = []
    for label, result in zip(clips.values(), predict_clips(list(clips), model, false_alarms), strict=True):
        (skipped if result.score is None else predictions[label]).append(result)
    videos = {}
    for label, scored in predictions.items():
        _check_enough(len(scored), folders[label], "with a face")
        identities = _find_identities(scored, about["faces"]["max_size"]) if use_embeddings else range(len(scored))
        videos[label] = list(map(Video, scored, identities, strict=True))
    known = _known(videos, before)
    copy_model(model, out, threshold=known.stored(), calibrated=True)
    return Calibration(known, {label: list(_cross_validate(videos, label, before)) for label in videos}, skipped)


def _find_identities(predictions: list[Prediction], max_size: int) -> list[int]:
    """Cluster the videos by the middle face of their main tracks, as the split does."""
    from crossfake.faces.looks import compute_class_tokens, unit  # `predict` does without these slow imports
    from crossfake.splits.likeness import cluster_identities

    mains = ((Path(prediction.file), prediction.tracks[0]) for prediction in predictions)
    crops = (track.read_crop(file, len(track.frames) // 2, max_size) for file, track in mains)
    tokens = compute_class_tokens(crops, advice="or add --no-looks if each video shows another person")
    embeddings = np.array(list(progress(tokens, len(predictions), "Finding identities")))
    return list(cluster_identities(unit(embeddings)).tolist())


def _cross_validate(videos: dict[int, list[Video]], label: int, before: Known) -> Iterator[tuple[int, Verdict]]:
    for prediction, identity in videos[label]:
        others = [video for video in videos[label] if video.identity != identity]
        limits = (
            thresholds(_known(videos | {label: others}, before), len(prediction.deciding_scores))
            if others
            else Thresholds()
        )
        yield identity, limits.verdict(max(prediction.deciding_scores), prediction.brief_scores)


def _known(videos: dict[int, list[Video]], before: Known) -> Known:
    """A real video counts by its main track, as the thresholds allow for further ones. Any may be a fake's fake."""
    reals = sorted((video.prediction.deciding_scores[0], video.identity) for video in videos[REAL])
    real_scores, real_identities = map(list, zip(*reals, strict=True))
    known = replace(before, real_scores=real_scores, real_identities=real_identities, real_margin=0, held_out=True)
    measured_on = f"{len(reals)} real videos"
    if FAKE in videos:
        fakes = sorted((max(video.prediction.deciding_scores), video.identity) for video in videos[FAKE])
        fake_scores, fake_identities = map(list, zip(*fakes, strict=True))
        measured_on += f" and {len(fakes)} fakes that it was calibrated on"
        known = replace(known, fake_scores=fake_scores, fake_identities=fake_identities, fake_margin=0)
        return replace(known, has_user_fakes=True, measured_on=measured_on)
    measured_on += " that it was calibrated on"
    if not before.fake_scores:
        return replace(known, measured_on=measured_on)
    shift = fmean(real_scores) - fmean(before.real_scores)  # footage moves both classes alike
    measured_on += ", and on the fakes that it knew before, shifted as far as the reals were"
    shifted = [score + shift for score in before.fake_scores]
    return replace(known, fake_scores=shifted, has_user_fakes=False, measured_on=measured_on)


def _list_clips(folders: dict[int, Path], frame_folders: bool) -> dict[Path, int]:
    """Each clip's label. A copy of a clip is left out, since it would count as more evidence."""
    labels: dict[object, int] = {}
    clips = {}
    for label, folder in folders.items():
        if not folder.is_dir():
            raise UserError(f"{folder} is not a folder. Give one that holds {CLASSES[label]} videos.")
        for clip in clips_in(folder, frame_folders):
            content: object = clip  # scoring reports a clip that cannot be read
            with suppress(UserError, OSError):
                content = content_hash(clip)
            if content not in labels:
                clips[clip] = labels[content] = label
            elif labels[content] != label:
                raise UserError(f"{clip} is among both the reals and the fakes. Give a folder for each class.")
        _check_enough(sum(own == label for clip, own in clips.items() if clip != folder), folder, "that differ")
    return clips


def _check_enough(count: int, folder: Path, which: str) -> None:
    if count < FEWEST:
        raise UserError(f"{folder} holds {count} videos or pictures {which}. Calibration needs at least {FEWEST}.")


def _check_out(out: Path, model: Path) -> None:
    """Only an earlier calibration may be replaced."""
    out.parent.mkdir(parents=True, exist_ok=True)  # so that a wrong path fails before the scoring
    with suppress(UserError):
        if not out.exists() or (not out.samefile(model) and read_about(out).get("calibrated")):
            return
    raise UserError(f"{out} exists already. Give --out the name of a new file, such as calibrated.safetensors.")
