"""Find the faces in one dataset's chosen frames, and store each clip's main track."""

import os

from crossfake.core.files import write_json
from crossfake.jobs.pool import start_early
from crossfake.study import paths
from crossfake.study.roots import in_dvc_cache
from stages.runner import dataset_root, read_params, run, side_folder


def main(dataset: str) -> None:
    start_early("crossfake.faces.clip")
    from crossfake.faces.extract import count_losses, extract_faces
    from crossfake.faces.finder import FaceSettings

    settings, root = read_params("faces", FaceSettings), dataset_root(dataset)
    on_gpu = os.environ.get("CROSSFAKE_DEVICE", "").startswith("cuda")  # it rounds differently
    with side_folder(dataset, (settings.of_finding(), on_gpu), keep=True) as side:
        clips = extract_faces(root, paths.frames(dataset), settings, paths.faces(dataset), side, in_dvc_cache)
    losses = count_losses(clips)
    for name, count in losses.items():
        print(
            f"{dataset}, {name}: no face in {count['clips_without_face']} of {count['clips']} clips "
            f"and {count['frames_without_face']} of {count['frames']} frames"
        )
    write_json(losses, paths.face_counts(dataset))


if __name__ == "__main__":
    run(main)
