"""Where the stages keep their outputs. dvc.yaml names the same places."""

from pathlib import Path

PARAMS = Path("params.yaml")
ROC = Path("plots/roc.csv")
TABLES, METHODS, FIGURES = Path("metrics/tables"), Path("metrics/methods.txt"), Path("plots/figures")
LISTS = Path("lists")  # copies of official lists and of training clip lists, each named by its hash
OWN = Path("own")  # holds a generated pipeline for each of the user's models and pools


def fingerprint(stage: str) -> Path:
    return Path("data/code", stage)


def inputs(name: str, part: str) -> Path:
    """The hash of a user model's `code` or `data`."""
    return Path("data/inputs", name, part)


def demo(dataset: str) -> Path:
    return Path("data/demo", dataset)


def mirror(dataset: str) -> Path:
    return Path("data/mirror", dataset)


def frames(dataset: str) -> Path:
    return Path("data/frames", dataset)


def faces(dataset: str) -> Path:
    return Path("data/faces", dataset)


def looks(dataset: str) -> Path:
    return Path(f"data/looks/{dataset}.parquet")


def splits(dataset: str) -> Path:
    return Path(f"data/splits/{dataset}.parquet")


def degraded(condition: str, dataset: str = "") -> Path:
    return Path("data/degraded", condition, dataset)


def model(name: str, dataset: str) -> Path:
    return Path(f"models/{name}/{dataset}.safetensors")


def baseline(name: str) -> Path:
    return Path(f"crossfake/{name}/model.safetensors")


def scores(name: str, train: str, test: str) -> Path:
    return Path(f"data/scores/{name}/{train}/{test}.parquet")


def sweep(name: str, train: str, condition: str) -> Path:
    return Path(f"data/scores/{name}/{train}/{condition}")


def audit(dataset: str) -> Path:
    return Path(f"metrics/audit/{dataset}.json")


def metrics(name: str) -> Path:
    return Path(f"metrics/{name}.json")


def face_counts(dataset: str) -> Path:
    return Path(f"metrics/faces/{dataset}.json")


def split_counts(dataset: str) -> Path:
    return Path(f"metrics/splits/{dataset}.json")


def training_counts(name: str, dataset: str) -> Path:
    return Path(f"metrics/train/{name}/{dataset}.json")


def curves(name: str, dataset: str) -> Path:
    return Path(f"plots/train/{name}/{dataset}.csv")
