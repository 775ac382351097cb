"""The starter model, which comes with the package: self-blend's head, solved from public-domain paintings alone."""

from pathlib import Path

from crossfake.core.errors import UserError

NAME, FILE = "starter", Path(__file__).with_name("model.safetensors")
TRAINED_ON = "public-paintings"


def check_baselines(baselines: object) -> None:
    if baselines not in ([], [NAME]):
        raise UserError(f"baselines cannot be {baselines}. Set it to [{NAME}], or to [] for none.")
