"""Hash a user model's code, packages and weights. The model's other stages depend on those hashes."""

from crossfake.core.files import write_whole
from crossfake.study import paths
from crossfake.study.inputs import hash_inputs
from stages.runner import read_value, run


def main(model: str) -> None:
    for part, text in hash_inputs(model, read_value(f"models.{model}")).items():
        write_whole(paths.inputs(model, part), text)


if __name__ == "__main__":
    run(main)
