"""One file per detector, behind the interface in `base`. A detector is found by its name, which is its file's."""

from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING

from crossfake.core.errors import UserError

if TYPE_CHECKING:
    from crossfake.detectors.base import Detector


def find_detector(name: str) -> type[Detector]:
    """The class whose `name` this is. A model file can ask for any name, so only files in this folder are tried."""
    if name.isidentifier() and find_spec(module := f"{__name__}.{name}"):
        for value in vars(import_module(module)).values():
            if isinstance(value, type) and vars(value).get("name") == name:
                return value
    if name.endswith(".py)"):
        raise UserError(
            f"This model is {name!r}, which needs its author's own Python, and a model file never runs code. "
            "Only its study's pipeline can score with it."
        )
    raise UserError(
        f"There is no detector named {name!r} in crossfake/detectors/. "
        "If a model file asks for it, install a newer release, or use the code of the study that made the file: "
        "in that study, run `python -m crossfake.cli` in place of `crossfake`."
    )
