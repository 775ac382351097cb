"""Generate the videos of one demo dataset."""

from crossfake.datasets.demo import DemoSettings, make_dataset
from crossfake.study import paths
from stages.runner import read_params, run


def main(dataset: str) -> None:
    make_dataset(read_params(f"demo.{dataset}", DemoSettings), paths.demo(dataset))


if __name__ == "__main__":
    run(main)
