"""Mirror a dataset that holds links to folders, as links to its files. DVC sees changes to those."""

from crossfake.datasets.links import walk, write_mirror
from crossfake.study import paths
from crossfake.study.roots import find_folder
from stages.runner import read_value, run


def main(dataset: str) -> None:
    root = find_folder(dataset, str(read_value(f"linked.{dataset}")))
    write_mirror(root, walk(root), paths.mirror(dataset))


if __name__ == "__main__":
    run(main)
