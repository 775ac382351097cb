"""A model that is a function in a file of the user's, as its entry in params.yaml describes it."""

from typing import Any

from crossfake.detectors.theirs import TheirCode
from crossfake.faces.views import ViewSettings
from crossfake.study.models import Elsewhere
from crossfake.study.roots import find_file


class FunctionSettings(Elsewhere, ViewSettings):
    pass


def their_code(name: str, entry: dict[str, Any]) -> TheirCode:
    weights = find_file(name, entry["weights"]) if entry.get("weights") else None
    return TheirCode(find_file(name, entry["python"]), entry["function"], weights)
