"""List one dataset's clips and choose their frames."""

from pathlib import Path

from crossfake.core.errors import UserError
from crossfake.datasets.lists import check_copy
from crossfake.datasets.settings import DatasetSettings
from crossfake.jobs.pool import start_early
from crossfake.study import paths
from crossfake.study.roots import get_workspace, refuse_hidden
from stages.runner import dataset_root, read_params, run, side_folder


def main(dataset: str) -> None:
    start_early("crossfake.video.reader")
    from crossfake.datasets.index import FrameSettings, snapshot, write_index
    from crossfake.datasets.tree import Tree

    settings, source = read_params("frames", FrameSettings), read_params(f"datasets.{dataset}", DatasetSettings)
    lists = check_copy(get_workspace() / source.lists, source.layout) if source.lists else None
    root = dataset_root(dataset)
    files = snapshot(root)
    refuse_hidden(root, files, Path())
    with side_folder(dataset, settings, keep=settings.store == "index") as side:
        tree = Tree(root, unwrap=not source.manifest)
        index = write_index(tree, source, lists, settings, paths.frames(dataset), side)
    # DVC hashes the dataset after the stage, so it would record a file that came meanwhile as read.
    if changed := sorted(files.items() ^ snapshot(root).items()):
        raise UserError(
            f"{changed[0][0]} was added, changed or removed while extract_frames ran. Run `dvc repro` again."
        )
    print(f"{dataset}: {index['frames'].map(len).sum()} frames of {len(index)} clips")


if __name__ == "__main__":
    run(main)
