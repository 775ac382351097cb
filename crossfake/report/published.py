"""Figures that others published, and whether a study's datasets are the ones that they were measured on."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from crossfake.report.results import Dataset

# Table 1 of the study (Ivanovska and Štruc, ERK 2021).
NAMES = ("UADFV", "FF-FS", "Celeb-DF")
TABLE = {  # a row per training dataset, and a column per test dataset
    "resnet": ((0.947, 0.622, 0.531), (0.763, 0.966, 0.561), (0.574, 0.527, 0.938)),
    "ganomaly": ((0.880, 0.768, 0.704), (0.794, 0.868, 0.608), (0.772, 0.680, 0.746)),
}


# Trained on FaceForensics++ c23: the model, the level, and the AUC on Celeb-DF v2 and on DFDC.
QUOTED = (
    ("Xception (DeepfakeBench)", "frame", 0.737, 0.708),
    ("ForensicsAdapter", "frame", 0.900, 0.843),
    ("Self-blended images (Shiohara and Yamasaki, CVPR 2022)", "video", 0.929, 0.720),
    ("Effort", "video", 0.956, 0.843),
    ("ForensicsAdapter", "video", 0.957, 0.872),
)
QUOTED_ON = ("celebdf", "dfdc")  # layouts
METHODS = ("Deepfakes", "Face2Face", "FaceSwap", "NeuralTextures")
TRAINING_REALS = 720
CELEBDF_V2_TEST_CLIPS = 518
CELEBDF_V1_LAST_ID = 17


class Protocol(NamedTuple):
    """The part of a study that follows the field's standard protocol."""

    train: str
    tests: list[str]
    quoted: list[tuple[str, str, list[float]]]  # the model, the level, and an AUC for each of `tests`
    departures: list[str]


def standard_protocols(datasets: dict[str, Dataset], split: dict[str, Any]) -> Iterator[Protocol]:
    def is_official(dataset: Dataset) -> bool:
        return bool((split | dataset.settings.get("split", {}))["by"] == "official")

    def has_listed_test(dataset: Dataset) -> bool:
        layout, test_only = dataset.settings["layout"], dataset.settings.get("test_only")
        on_list = dataset.store.clips.attrs["listed_test_clips"] and (test_only or is_official(dataset))
        return bool(on_list and is_celebdf_v2(dataset) if layout == "celebdf" else layout == "dfdc" and test_only)

    tests = {name: dataset for name, dataset in datasets.items() if has_listed_test(dataset)}
    columns = [QUOTED_ON.index(dataset.settings["layout"]) for dataset in tests.values()]
    quoted = [(model, level, [aucs[at] for at in columns]) for model, level, *aucs in QUOTED]
    for name, dataset in datasets.items():
        is_c23 = (dataset.settings["layout"], dataset.settings.get("compression")) == ("faceforensics", "c23")
        if tests and is_c23 and is_official(dataset) and not dataset.settings.get("test_only"):
            yield Protocol(name, list(tests), quoted, list(_departures(name, dataset, tests)))


def _departures(train: str, dataset: Dataset, tests: dict[str, Dataset]) -> Iterator[str]:
    methods = sorted(set(dataset.store.clips["method"].dropna()))
    if {method.lower() for method in methods} != {method.lower() for method in METHODS}:
        yield f"The protocol trains on {', '.join(METHODS)}, but {train} has {', '.join(methods) or 'other fakes'}."
    if (reals := dataset.record["sides"]["train"]["real_videos"]) != TRAINING_REALS:
        yield f"{train} trains on {reals} of the official {TRAINING_REALS} real videos."
    for name, test in tests.items():
        side, listed = test.record["sides"]["test"], test.store.clips.attrs["listed_test_clips"]
        count = side["real_videos"] + side["fake_videos"]
        if test.settings["layout"] == "dfdc":
            yield f"{name} has {count} videos. The quoted figures are for DFDC's own test set, which this may not be."
        elif count != listed:
            yield f"{name} tests on {count} of the {listed} videos in its list."


def table_one(model: str, datasets: dict[str, Dataset]) -> dict[tuple[str, str], float]:
    """The cells of the study's Table 1, by the names that its datasets have here."""
    if model not in TABLE:
        return {}
    places = {name: NAMES.index(known) for name, dataset in datasets.items() if (known := _known_as(name, dataset))}
    return {
        (train, test): TABLE[model][row][column] for train, row in places.items() for test, column in places.items()
    }


def _known_as(name: str, dataset: Dataset) -> str | None:
    layout = dataset.settings["layout"]
    if layout == "uadfv" or name.startswith("uadfv"):  # it often comes as folders of frames
        return "UADFV"
    if layout == "faceforensics" and set(dataset.store.clips["method"].dropna()) == {"FaceShifter"}:
        return "FF-FS"
    return "Celeb-DF" if layout == "celebdf" and not dataset.is_demo and is_celebdf_v2(dataset) else None


def is_celebdf_v2(dataset: Dataset) -> bool:
    """Celeb-DF v1 and Celeb-DF++ have the same layout. The first has fewer identities, and the second has methods."""
    clips = dataset.store.clips
    if clips["method"].notna().any():
        return False
    if clips.attrs["listed_test_clips"]:
        return bool(clips.attrs["listed_test_clips"] == CELEBDF_V2_TEST_CLIPS)
    return any(
        int(target.removeprefix("id")) > CELEBDF_V1_LAST_ID
        for target in clips["target"].dropna()
        if target.startswith("id")
    )
