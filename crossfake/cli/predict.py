"""`crossfake predict`."""

import gc
import json
import sys
from pathlib import Path

from crossfake import starter
from crossfake.cli.faces import out_folders
from crossfake.core.machine import hasten_exit
from crossfake.evaluation.verdicts import describe_thresholds
from crossfake.predict import Prediction
from crossfake.predict.inputs import DRAWN, clips_in
from crossfake.predict.predictor import known_to, model_path, predict_clips
from crossfake.training.model_file import read_about

NO_SIGN = "no sign of manipulation"


def import_quickly() -> None:
    gc.set_threshold(200_000)  # importing PyTorch makes a million lasting objects


def show_verdicts(
    files: list[Path],
    model: Path | None,
    false_alarms: float | None,
    frame_folders: bool,
    out: Path | None,
    as_json: bool,
) -> bool:
    """Returns whether every file could be read."""
    import_quickly()
    clips, path = [clip for file in files for clip in clips_in(file, frame_folders)], model_path(model)
    predictions, all_read = predict_clips(clips, path, false_alarms), True
    folders = out_folders(clips, out, DRAWN) if out else [None] * len(clips)
    for number, (folder, prediction) in enumerate(zip(folders, predictions, strict=True)):
        if number == 0 and not as_json:
            name = starter.NAME if path == starter.FILE else read_about(path).get("name", prediction.model)
            print(f"Model: {name}, trained on {prediction.trained_on}.")
            known = known_to(read_about(path), false_alarms)
            print(describe_thresholds(known) if known else "It has no thresholds, so it gives scores but no verdicts.")
            if prediction.coverage:
                print(prediction.coverage)
            print("A score is evidence, not proof. Other footage is misjudged more often: see `crossfake calibrate`.\n")
        if prediction.message:
            kind = "ERROR:" if prediction.verdict == "error" else "Note on"
            print(f"{kind} {prediction.file}: {prediction.message}.", file=sys.stderr)
        print(_as_json(prediction) if as_json else _as_text(prediction), flush=True)
        all_read &= prediction.verdict != "error"
        if folder and prediction.tracks:
            from crossfake.predict.drawing import draw_heat_maps, draw_prediction  # imports matplotlib

            draw_prediction(prediction, folder)
            draw_heat_maps(prediction, path, folder)
    hasten_exit()
    return all_read


def _as_text(prediction: Prediction) -> str:
    verdict = (NO_SIGN if prediction.verdict == "real" else prediction.verdict or "-").ljust(len(NO_SIGN) + 2)
    if prediction.score is None:
        return f"{verdict}{prediction.file}"
    limits = {"real below": prediction.real_threshold, "fake above": prediction.threshold}
    facts = [f"score {prediction.score:.4g}"]
    facts += [
        f"{name} {'about ' * prediction.threshold_is_rough}{at:.4g}" for name, at in limits.items() if at is not None
    ]
    if (lasting := len(prediction.deciding_scores)) > 1:
        facts.append(f"the most suspect of {lasting} faces")
    return f"{verdict}{prediction.file} ({', '.join(facts)})"


def _as_json(prediction: Prediction) -> str:
    tracks = [
        {"track": number, "score": track.score, "faces": len(track.frames), "lasting": track.lasting}
        for number, track in enumerate(prediction.tracks)
    ]
    return json.dumps({"file": prediction.file, "score": prediction.score} | vars(prediction) | {"tracks": tracks})
