"""Which library versions and machines the results of a matrix were made with.

A new version of a library re-runs nothing, so one matrix can mix two video decoders or two builds of PyTorch.
"""

from collections.abc import Iterable
from typing import Any

from crossfake.core.machine import library_versions
from crossfake.evaluation.matrix import Key

Versions = dict[str, dict[str, list[str]]]  # library, version, and the results that were made with it

# The libraries that can change each kind of result.
OF_FACES = ("av", "mtcnn", "numpy", "opencv-python-headless", "openvino", "pillow", "torch")
OF_MODELS = ("numpy", "opencv-python-headless", "openvino", "timm", "torch")
OF_METRICS = ("numpy", "pandas")


def collect_versions(notes: dict[Key, dict[str, Any]]) -> Versions:
    """`notes` are those that each cell's table of scores carries."""
    results: dict[str, tuple[dict[str, str], tuple[str, ...]]] = {"the metrics": (library_versions(), OF_METRICS)}
    for (model, train, test), noted in notes.items():
        results[f"the faces of {test}"] = noted.get("faces_versions", {}), OF_FACES
        results[f"the looks of {test}"] = noted.get("looks_versions", {}), OF_MODELS
        results[f"{model} trained on {train}"] = noted.get("model_versions", {}), OF_MODELS
        results[f"the scores of {model} from {train} on {test}"] = noted["versions"], OF_MODELS
    versions: Versions = {}
    for result, (recorded, libraries) in results.items():
        for library in filter(recorded.__contains__, libraries):
            versions.setdefault(library, {}).setdefault(recorded[library], []).append(result)
    # Where all results agree, naming each would only make the file long.
    return {name: found if len(found) > 1 else {key: [] for key in found} for name, found in sorted(versions.items())}


def collect_machines(notes: Iterable[dict[str, Any]]) -> list[str]:
    """Return the machines that computed the faces, models and scores behind some tables of scores."""
    return sorted({machine or "unknown" for noted in notes for machine in noted.get("machines", [None])})
