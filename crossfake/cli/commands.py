"""The commands and their options. Each imports its work only when it runs, so that `--help` is quick."""

import sys
from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Argument, Option

from crossfake import __version__
from crossfake.core.errors import UserError
from crossfake.core.files import read_json
from crossfake.study import paths
from crossfake.study.folder import find_study, require_study

app = typer.Typer(
    description="Train deepfake detectors on each dataset and test them on every other. `dvc repro` runs the study.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)

Name = Annotated[str, Argument(help="The dataset's name in the study: small letters, digits and _.")]
ModelName = Annotated[str, Argument(help="The model's name in the study: small letters, digits and _.")]
Level = Annotated[Literal["frame", "video"], Option(help="Which AUC to print.")]
FalseAlarms = Annotated[
    float | None, Option(metavar="RATE", help="The share of real videos that may be called fake; usually 0.05.")
]
FrameFolders = Annotated[bool, Option("--frame-folders", help="Take a folder's pictures as one clip's frames.")]


def _show_version(asked: bool) -> None:
    if asked:
        from crossfake.study.release import version_of

        print(f"crossfake {__version__}")
        if (study := find_study()) and (own := version_of(study)) not in (None, __version__):
            print(f"This study runs its own copy, crossfake {own}. Only `crossfake upgrade` changes that.")
        raise typer.Exit


@app.callback()
def options(
    version: Annotated[
        bool, Option("--version", callback=_show_version, is_eager=True, help="Print the installed release.")
    ] = False,
) -> None:
    pass


@app.command()
def init(folder: Annotated[Path, Argument(help="A new or empty folder.")]) -> None:
    """Make a study: a git and DVC repository with its own copy of the pipeline."""
    from crossfake.study.init import init_study

    init_study(folder)


@app.command()
def add(
    name: Name,
    path: Annotated[Path, Argument(help="The dataset's folder, or its manifest. It is never copied or written to.")],
    layout: Annotated[
        str | None,
        Option(
            help="uadfv, faceforensics, celebdf, dfdc, dfdc_preview, lavdf, folders or manifest. Recognised if omitted."
        ),
    ] = None,
    test_only: Annotated[
        bool | None, Option("--test-only/--train", help="Only test on it, or (the default) also train on it.")
    ] = None,
    lists: Annotated[Path | None, Option(help="A folder with the official FaceForensics++ or Celeb-DF lists.")] = None,
    split_by: Annotated[
        Literal["person", "official_test", "official", "frame"] | None,
        Option(help="Override split.by for this dataset."),
    ] = None,
    method: Annotated[
        list[str] | None, Option(help="A FaceForensics++ method; repeat for more. All on disk if left out.")
    ] = None,
    compression: Annotated[str | None, Option(help="FaceForensics++'s raw, c23 (the default) or c40.")] = None,
    fake_label: Annotated[int | None, Option(help="If labels or folders are 0 and 1, the one that means fake.")] = None,
    reencode: Annotated[
        int | None, Option(metavar="CRF", help="Pass every clip through H.264 at this CRF, such as 23. 0 undoes that.")
    ] = None,
    looks: Annotated[
        bool | None,
        Option("--looks/--no-looks", help="Also link and compare its clips by how they look (the default)."),
    ] = None,
) -> None:
    """Point the study at a dataset. For a name that it has, change the folder and the options given."""
    from crossfake.study.datasets import add_dataset

    chosen = {
        "layout": layout,
        "test_only": test_only,
        "methods": method,
        "compression": compression,
        "fake_label": fake_label,
        "looks": looks,
        "split": split_by and {"by": split_by},
    }
    given: dict[str, object] = {key: value for key, value in chosen.items() if value is not None}
    given |= {} if reencode is None else {"reencode": reencode or None}
    add_dataset(require_study(), name, path, given, lists)


@app.command()
def remove(name: Name) -> None:
    """Take a dataset or a pool out of the study. Its videos stay where they are."""
    from crossfake.study.datasets import remove_dataset

    remove_dataset(require_study(), name)


@app.command()
def pool(
    name: Annotated[str, Argument(help="The pool's name in the study: small letters, digits and _.")],
    datasets: Annotated[list[str], Argument(help="Two or more of the study's datasets.")],
) -> None:
    """Make one training set of several datasets. No person crosses from one's training set to another's test set."""
    from crossfake.study.datasets import add_pool

    add_pool(require_study(), name, datasets)


@app.command()
def add_model(
    name: ModelName,
    like: Annotated[
        str | None, Option(metavar="MODEL", help="Start from this model's settings, such as resnet's.")
    ] = None,
    python: Annotated[str | None, Option(metavar="FILE:FUNCTION", help="Your function that returns the model.")] = None,
    weights: Annotated[Path | None, Option(metavar="FILE", help="A path to give that function.")] = None,
    scores: Annotated[
        Path | None, Option(metavar="CSV", help="Scores made elsewhere, with dataset, video and score.")
    ] = None,
    trained_on: Annotated[
        str | None, Option(metavar="DATASET", help="The study's dataset or pool that it was trained on elsewhere.")
    ] = None,
    training_clips: Annotated[
        str | None,
        Option(
            metavar="EXPORT|official",
            help="Which clips of that dataset it saw: an export, or the official training and validation lists. "
            "Otherwise all of them count as seen.",
        ),
    ] = None,
    changes: Annotated[
        list[str] | None, Option("--set", "-S", metavar="KEY=VALUE", help="A setting; repeat for more.")
    ] = None,
) -> None:
    """Add a model of your own, or `starter`, to the matrix. For a name that the study has, change what is given."""
    from crossfake.study import adding

    given = {"like": like, "python": python, "weights": weights, "scores": scores}
    source = {key: value for key, value in given.items() if value is not None}
    adding.add_model(require_study(), name, source, changes or [], trained_on, training_clips)


@app.command()
def remove_model(name: ModelName) -> None:
    """Take a model out of the study. Your own files stay where they are."""
    from crossfake.study import adding

    adding.remove_model(require_study(), name)


@app.command()
def export(
    dataset: Annotated[str, Argument(help="One of the study's datasets or pools.")],
    folder: Annotated[Path, Argument(metavar="DIR", help="A new or empty folder.")],
    side: Annotated[
        list[str] | None, Option(metavar="S", help="train, val or test; repeat for more. All if left out.")
    ] = None,
    size: Annotated[int, Option(help="The side of each picture, in pixels.")] = 224,
    margin: Annotated[float, Option(help="The size of the crop in face sizes, up to 1.5.")] = 1.3,
) -> None:
    """Write a dataset's faces as PNG files, with a CSV file of their labels, people and sets."""
    from crossfake.cli.export import export_dataset

    export_dataset(require_study(), dataset, folder, side or [], {"image_size": size, "margin": margin})


@app.command()
def compare(
    revisions: Annotated[
        list[str] | None,
        Argument(metavar="[REV]...", help="Experiments or commits. By default, HEAD and the experiments on it."),
    ] = None,
    level: Level = "frame",
    as_json: Annotated[bool, Option("--json", help="Print every figure as JSON, for both levels.")] = False,
) -> None:
    """Group runs that differ only in a seed, and compare the groups with intervals over seeds and test subjects."""
    from crossfake.cli.compare import show_comparison

    if not show_comparison(require_study(), revisions or [], level, as_json):
        raise typer.Exit(1)


@app.command()
def robustness(
    conditions: Annotated[
        list[str] | None,
        Argument(
            metavar="[CONDITION]...",
            help="h264:CRF, jpeg:QUALITY, resize:FACTOR, blur:SIGMA or noise:SIGMA. A standard ladder if left out.",
        ),
    ] = None,
    off: Annotated[bool, Option("--off", help="Turn the sweep off.")] = False,
) -> None:
    """Also test every model on degraded test clips. The conditions replace any that were set before."""
    from crossfake.study.params import edit_params
    from crossfake.video.conditions import LADDER, Condition

    if off and conditions:
        raise UserError("Give either conditions or --off.")
    chosen = {found.name: str(found) for found in map(Condition.parse, [] if off else conditions or LADDER)}
    with edit_params(require_study()) as params:
        params["robustness"] = chosen
    print(f"Test clips will also be scored under {', '.join(chosen.values())}." if chosen else "The sweep is off.")
    print("Next: dvc repro")


@app.command()
def preset(name: Annotated[Literal["demo", "standard", "paper"], Argument()]) -> None:
    """Write a preset's settings into params.yaml, keeping the datasets."""
    from crossfake.study.params import apply_preset, edit_params

    with edit_params(study := require_study()) as params:
        changes = apply_preset(params, study / "presets", name)
    print(f"params.yaml now has the {name} preset.", *changes, sep="\n  ")
    for dataset, entry in params["datasets"].items():
        if entry.get("split"):
            print(f"{dataset} keeps its own split settings: {dict(entry['split'])}")


@app.command()
def faces(
    files: Annotated[list[Path], Argument(help="Videos, pictures or folders of frames.")],
    frames: Annotated[str, Option(metavar="N", help="How many evenly spaced frames to look at, or all.")] = "32",
    out: Annotated[Path | None, Option(metavar="DIR", help="Save each face as a PNG file in this folder.")] = None,
    as_json: Annotated[bool, Option("--json", help="Print JSON Lines, one per face.")] = False,
    backend: Annotated[Literal["torch", "reference"], Option(help="The face detector.")] = "torch",
) -> None:
    """Show the faces that the pipeline finds. Track 0 is the main one."""
    from crossfake.cli.faces import show_faces

    if not show_faces(files, frames, backend, out, as_json):
        raise typer.Exit(1)


@app.command()
def predict(
    files: Annotated[list[Path], Argument(help="Videos, pictures, or folders of them.")],
    model: Annotated[
        Path | None,
        Option(
            metavar="PATH", help="A model file, such as models/selfblend/NAME.safetensors, or else the starter model."
        ),
    ] = None,
    as_json: Annotated[bool, Option("--json", help="Print JSON Lines, one per file.")] = False,
    out: Annotated[Path | None, Option(metavar="DIR", help="Draw boxes, scores and heat maps there.")] = None,
    false_alarms: FalseAlarms = None,
    frame_folders: FrameFolders = False,
) -> None:
    """Say whether a model finds each file fake or is unsure. Only a calibrated model can find no sign of a fake."""
    from crossfake.jobs.pool import start_early

    start_early("crossfake.faces.clip")
    from crossfake.cli.predict import show_verdicts

    if not show_verdicts(files, model, false_alarms, frame_folders, out, as_json):
        raise typer.Exit(1)


@app.command()
def calibrate(
    model: Annotated[Path, Argument(help="A model file, or the word starter.")],
    real: Annotated[Path, Option(metavar="DIR", help="Real videos of the kind that you will judge.")],
    out: Annotated[Path, Option(metavar="FILE", help="The model file to write.")],
    fake: Annotated[Path | None, Option(metavar="DIR", help="Fakes of the kind that you expect.")] = None,
    false_alarms: FalseAlarms = None,
    frame_folders: FrameFolders = False,
    looks: Annotated[
        bool,
        Option("--looks/--no-looks", help="Find each person's videos by face embedding, or take all as strangers."),
    ] = True,
) -> None:
    """Set a model's thresholds from your own footage, and measure its error rates there."""
    from crossfake.cli.calibrate import show_calibration

    show_calibration(model, real, fake, out, false_alarms, frame_folders, looks)


@app.command()
def matrix() -> None:
    """Print the matrix of the last run."""
    from crossfake.report.tables import print_matrix, print_robustness

    print_robustness(read_json(_result(paths.metrics("robustness"))))
    print_matrix(*(read_json(_result(paths.metrics(name))) for name in ("matrix", "summary", "versions")))


@app.command()
def methods() -> None:
    """Print a paragraph for a paper that says how the last run's figures were made."""
    print(_result(paths.METHODS).read_text().replace("crossfake", f"crossfake {__version__}", 1), end="")


def _result(path: Path) -> Path:
    if not (file := require_study() / path).is_file():
        raise UserError("The study has no matrix from this release yet. Run: dvc repro")
    return file


@app.command()
def check() -> None:
    """Check that dvc.lock is current, and that a run from nothing gives the recorded metrics."""
    from crossfake.study.check import check_reproduction

    check_reproduction(require_study())


@app.command()
def no_videos() -> None:
    """Let `dvc pull` and `dvc metrics diff` work in a clone that lacks the datasets."""
    from crossfake.study.aliases import stand_in_for_videos

    if absent := stand_in_for_videos(require_study()):
        print(f"The study now works without the videos of {', '.join(absent)}. Next: dvc pull")
    else:
        print("Every dataset has a folder.")


@app.command()
def clean() -> None:
    """Clear what is kept for resuming, and the frozen features. No output is touched."""
    from crossfake.jobs.resume import clear_all

    busy = clear_all(require_study())
    print("Cleared what was kept for resuming" + (f", except for {busy} running stages." if busy else "."))


@app.command()
def upgrade(
    dry_run: Annotated[bool, Option("--dry-run", help="Say what would change and re-run, and change nothing.")] = False,
    yes: Annotated[bool, Option("--yes", "-y", help="Do not ask first. It asks only in a terminal.")] = False,
) -> None:
    """Bring a committed study to the installed release, keeping your params, datasets, files and edits."""
    from crossfake.cli.upgrade import upgrade_study
    from crossfake.study.params import lock_study

    with lock_study(study := require_study()):
        is_ready = upgrade_study(study, dry_run, ask=not yes and sys.stdin.isatty())
    if not is_ready:
        raise typer.Exit(1)
