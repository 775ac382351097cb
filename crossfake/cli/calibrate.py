"""`crossfake calibrate`."""

import sys
from pathlib import Path

import numpy as np

from crossfake.cli.predict import import_quickly
from crossfake.datasets.clips import CLASSES, FAKE, REAL
from crossfake.evaluation.resampling import rate_interval
from crossfake.evaluation.verdicts import VERDICTS, describe_thresholds
from crossfake.predict.calibration import calibrate
from crossfake.predict.predictor import model_path


def show_calibration(
    model: Path,
    real: Path,
    fake: Path | None,
    out: Path,
    false_alarms: float | None,
    frame_folders: bool,
    use_embeddings: bool,
) -> None:
    import_quickly()
    folders = {REAL: real} | ({FAKE: fake} if fake else {})
    result = calibrate(model_path(model), folders, out, false_alarms, frame_folders, use_embeddings)
    for file in result.skipped:
        print(f"Left out {file.file}: {file.message or 'no face was found'}.", file=sys.stderr)
    print("Each video was judged by thresholds that were set without its identity. Brackets hold 95% intervals.")
    for label, outcomes in result.outcomes.items():
        identities, verdicts = map(np.array, zip(*outcomes, strict=True))
        total = len(outcomes)
        print(f"Of {total} {CLASSES[label]} videos, of {len(set(identities))} identities:")
        for verdict in VERDICTS:
            count = int((verdicts == verdict).sum())
            low, high = rate_interval(verdicts == verdict, identities)
            wrong = "  (wrong)" * (verdict not in (CLASSES[label], "unsure"))
            print(f"  {verdict:7}{count:5}  {count / total:4.0%} [{low:.0%}, {high:.0%}]{wrong}")
    if not fake:
        print("How many fakes are missed was not measured, so it will call no file real. To measure that, give --fake.")
    print(f"Wrote {out}. {describe_thresholds(result.known)}")
