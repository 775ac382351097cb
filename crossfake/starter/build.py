"""Make the starter model again, with the settings of the `standard` preset: `make starter`."""

import numpy as np
import pandas as pd
from ruamel.yaml import YAML

from crossfake import starter
from crossfake.core.code import ROOT
from crossfake.core.errors import errors_in_one_line
from crossfake.datasets.paintings import FOR_TRAINING
from crossfake.detectors.selfblend import SelfBlend, SelfBlendSettings
from crossfake.faces.crops import ROW, Crops
from crossfake.training.devices import place
from crossfake.training.known import Known
from crossfake.training.model_file import save_model
from crossfake.training.scorer import FEATURES

DRAWS = 8  # of each painting
# A painted face is smoother than a filmed one, and scores higher in both classes. So footage seldom reaches what the
# paintings reach, but its fakes often fall below their blends.
MARGINS = {"real_margin": 0.0, "fake_margin": 1.0}


def main() -> None:
    preset = YAML(typ="safe").load(ROOT / "presets/standard.yaml")
    detector = SelfBlend(
        SelfBlendSettings(**preset[SelfBlend.name] | {"painted_faces": DRAWS * len(FOR_TRAINING)}), True
    )
    detector.store = ROOT / FEATURES
    place(detector)
    no_faces = pd.DataFrame(columns=["video", "label", "subject", "group", "face"])
    solution = detector.solve(Crops([], np.empty(0, ROW)), no_faces)
    assert solution, "the preset's self-blend must have tune: none"
    measured_on = f"{len(FOR_TRAINING)} paintings and blends of them (out of fold), and on no video"
    threshold = Known.of_images(solution.scores, measured_on, **MARGINS).stored()
    made_with = {"frames": preset["frames"], "faces": preset["faces"]}
    notes = {"dataset": starter.TRAINED_ON, "epoch": 1, "late_gain": 0.0, "threshold": threshold}
    save_model(detector, starter.FILE, **notes, **made_with, title="the starter model")
    print(f"Wrote {starter.FILE}, with a ridge of {solution.figures['ridge']}.")


if __name__ == "__main__":
    with errors_in_one_line():
        main()
