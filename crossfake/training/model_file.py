"""A model is one safetensors file that carries its own settings, so loading one runs no code.

Public weights that training left as they were are not repeated. The file names them, with their hash.

PyTorch is imported only to save or load the weights, so `predict` can start finding faces before it has loaded.
"""

import hashlib
import json
import sys
import zlib
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import safetensors.numpy
from safetensors import SafetensorError, safe_open

from crossfake.core.errors import UserError
from crossfake.core.files import write_whole
from crossfake.core.machine import library_versions
from crossfake.detectors import find_detector

if TYPE_CHECKING:
    from crossfake.detectors.base import Detector

# Before format 3 a file holds all its weights and knows no fakes. Format 1 has no seal, and at first had no checksum.
FORMAT = 3
KEY = "crossfake"


def read_about(path: Path) -> dict[str, Any]:
    """What a model file says of itself."""
    if not path.is_file():
        raise UserError(f"{path} is not a file. Give a model, such as models/resnet/NAME.safetensors.")
    with path.open("rb") as file:
        start = file.read(9)
    if start.startswith((b"PK\x03\x04", b"\x80")) and not start.endswith(b"{"):  # a zip file or a pickle
        raise UserError(
            f"{path} is a PyTorch checkpoint or a pickle, and not a crossfake model. Opening one could run code, so we "
            "do not. Give a model that a study trained, such as models/resnet/NAME.safetensors."
        )
    try:
        with safe_open(path, "numpy") as opened:
            about: dict[str, Any] = json.loads((opened.metadata() or {})[KEY])
        if about["format"] not in range(1, FORMAT + 1):
            raise UserError(
                f"{path} has format {about['format']}, and this crossfake reads {FORMAT}. Upgrade crossfake."
            )
        if (about["format"] != 1 or "seal" in about) and about["seal"] != _seal(about):
            raise damaged(path)
        if not isinstance(about["model"], str) or "settings" not in about:
            raise damaged(path)
    except SafetensorError, AttributeError, KeyError, TypeError, ValueError:
        raise damaged(path) from None
    return about


def save_model(detector: Detector, path: Path, **notes: Any) -> None:
    # Copies, since safetensors refuses a backbone that shares a tensor between layers.
    weights = {name: value.cpu().contiguous().clone() for name, value in _own_weights(detector).items()}
    about: dict[str, Any] = {"model": detector.name, "settings": detector.settings.model_dump()}
    about |= {"title": detector.title or detector.name, "illustrates": detector.illustrates(), **notes}
    about["pretrained_sources"] = detector.pretrained_sources
    _write(path, weights, about | {"public_weights": detector.public_weights, "versions": library_versions()})


def copy_model(path: Path, out: Path, **notes: Any) -> None:
    """The same weights, with some other notes."""
    about = read_about(path)
    _write(out, _read_weights(path, about), about | notes)


def load_model(path: Path, store: Path | None = None, kind: type[Detector] | None = None) -> Detector:
    """`kind` is for a class that is not one of ours."""
    about = read_about(path)
    kind, weights = kind or find_detector(about["model"]), _read_weights(path, about)
    detector = kind(kind.settings_type.parse(about["settings"], str(path)), to_train=False)
    if detector.public_weights != about.get("public_weights", {}):
        revisions = [
            source["revision"] for source in about.get("pretrained_sources", {}).values() if "revision" in source
        ]
        revision = f" (revision {revisions[0]})" if revisions else ""
        raise UserError(
            f"{path} was trained on other weights of its backbone{revision} than those in the Hugging Face cache. "
            "Remove the backbone from that cache, to download it again. If that does not help, train the model again."
        )
    if weights.keys() != _own_weights(detector).keys():
        raise damaged(path)
    try:
        detector.network.load_state_dict(weights, strict=False)
    except RuntimeError:
        raise damaged(path) from None
    detector.store = store
    return detector.eval()


def _own_weights(detector: Detector) -> dict[str, Any]:
    public = tuple(f"{part}." for part in detector.public_weights)
    return {name: value for name, value in detector.network.state_dict().items() if not name.startswith(public)}


def read_arrays(path: Path, about: dict[str, Any]) -> dict[str, np.ndarray]:
    """The weights, without PyTorch."""
    try:
        return _checked(path, about, safetensors.numpy.load_file(path))
    except TypeError:  # NumPy lacks some type that no network of ours has
        raise damaged(path) from None


def _read_weights(path: Path, about: dict[str, Any]) -> dict[str, Any]:
    from safetensors.torch import load_file

    return _checked(path, about, load_file(path))


def _checked(path: Path, about: dict[str, Any], weights: dict[str, Any]) -> dict[str, Any]:
    if about.get("checksum", found := _checksum(weights)) != found:
        raise damaged(path)
    return weights


def _write(path: Path, weights: dict[str, Any], about: dict[str, Any]) -> None:
    from safetensors.torch import save

    about = about | {"format": FORMAT, "checksum": _checksum(weights)}
    write_whole(path, save(weights, metadata={KEY: json.dumps(about | {"seal": _seal(about)})}))


def damaged(path: Path) -> UserError:
    return UserError(f"{path} is damaged, or is not a crossfake model. Train or fetch it again.")


def _seal(about: dict[str, Any]) -> str:
    """A hash of the settings, the thresholds, the weights' checksum and all else that the file says of itself."""
    sealed = {key: value for key, value in about.items() if key != "seal"}
    return hashlib.sha256(json.dumps(sealed, sort_keys=True).encode()).hexdigest()


def _checksum(weights: dict[str, Any]) -> int:
    checksum = 0
    for name in sorted(weights):
        if not isinstance(values := weights[name], np.ndarray):
            values = values.flatten().view(sys.modules["torch"].uint8).numpy()
        checksum = zlib.crc32(values.ravel().data, checksum)
    return checksum
