"""Choose the faces that the report shows. Each comes as a picture inside the page, with a caption."""

from base64 import b64encode
from collections.abc import Iterator
from itertools import permutations
from typing import Any, NamedTuple

import cv2
import numpy as np
import pandas as pd

from crossfake.datasets.clips import CLASSES
from crossfake.evaluation.matrix import is_matched
from crossfake.faces.crops import resize
from crossfake.report.results import Dataset, Results
from crossfake.training.model_file import load_model

SHOWN, DOUBTFUL, IDENTITIES = 6, 12, 20
SIDE = 160


class Shown(NamedTuple):
    picture: str
    caption: str


def picture(pixels: np.ndarray) -> str:
    shrink = SIDE / max(pixels.shape[:2])
    pixels = resize(pixels, max(1, round(pixels.shape[1] * shrink)), max(1, round(pixels.shape[0] * shrink)))
    data = cv2.imencode(".jpg", cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR), [cv2.IMWRITE_JPEG_QUALITY, 92])[1]
    return "data:image/jpeg;base64," + b64encode(data.tobytes()).decode()


def middle_faces(dataset: Dataset) -> pd.DataFrame:
    """The clips that have a face, by `video`, each with the row of its middle one as `face`."""
    clips = dataset.store.clips_with_faces()
    return clips.assign(face=clips["first_face"] + clips["main_faces"] // 2).set_index("video")


def spread(rows: pd.DataFrame, count: int) -> pd.DataFrame:
    return rows.iloc[np.linspace(0, len(rows) - 1, min(count, len(rows))).round().astype(int)]


def examples(dataset: Dataset) -> dict[str, list[Shown]]:
    """Evenly spaced fakes under their originals, or under other reals if too few are known."""
    clips = middle_faces(dataset)
    reals, fakes = (clips[clips["label"] == label] for label in (0, 1))
    traced = fakes[fakes["source"].isin(reals["source"])]
    if len(traced) >= min(SHOWN, max(1, len(fakes))):
        fakes = spread(traced, SHOWN)
        reals = (
            reals.reset_index().drop_duplicates("source").set_index("source").loc[fakes["source"]].set_index("video")
        )
    return {
        name: [_show(dataset, face, str(video)) for video, face in spread(rows, SHOWN)["face"].items()]
        for name, rows in (("Real", reals), ("Fake", fakes))
    }


def linked_by_look(dataset: Dataset) -> dict[str, list[Shown]]:
    """A contact sheet of the largest identities that the split found by look."""
    faces, linked = middle_faces(dataset)["face"], dataset.record["linked_by_look"] or {"largest": []}
    return {
        f"Identity {number}": [_show(dataset, faces[video], video) for video in videos[: 2 * SHOWN]]
        for number, videos in enumerate(linked["largest"][:IDENTITIES], start=1)
    }


def least_confident(dataset: Dataset) -> list[Shown]:
    faces = dataset.store.columns("video", "confidence").sort_values("confidence", kind="stable")
    worst = faces.drop_duplicates("video").head(DOUBTFUL)
    return [_show(dataset, face, f"{confidence:.2f} {video}") for face, video, confidence in worst.itertuples()]


def disagreements(results: Results, matched: bool, shown_pairs: set[frozenset[str]]) -> Iterator[dict[str, Any]]:
    """For two models in either order, the fake videos that the first one calls fake and the second one does not."""
    judged: dict[str, list[pd.DataFrame]] = {}
    for (model, train, test), videos in results.verdicts.items():
        if is_matched(train, test, results.matrix[model][train][test]) == matched and len(videos):
            judged.setdefault(model, []).append(
                videos.assign(train=train, test=test, flagged=videos["verdict"] == "fake")
            )
    middles = {name: middle_faces(dataset)["face"] for name, dataset in results.datasets.items()}
    for model, other in permutations(judged, 2):
        if frozenset((model, other)) not in shown_pairs:
            continue
        both = pd.concat(judged[model]).merge(pd.concat(judged[other]), on=["train", "test", "video", "label"])
        reals, fakes = (both[both["label"] == label] for label in (0, 1))
        caught = fakes[fakes["flagged_x"] & ~fakes["flagged_y"]]
        if len(reals) and len(fakes):
            shown = [
                _show(
                    results.datasets[row.test], middles[row.test][row.video], f"{row.train} → {row.test}: {row.video}"
                )
                for row in spread(caught.drop_duplicates(["test", "video"]), SHOWN).itertuples()
            ]
            alarms = (reals["flagged_x"].mean(), reals["flagged_y"].mean())
            yield {
                "model": model,
                "other": other,
                "count": len(caught),
                "fakes": len(fakes),
                "alarms": alarms,
                "faces": shown,
            }


def illustrations(results: Results, model: str, train: str) -> dict[str, list[Shown]]:
    """Test faces and what a detector makes of them, if it has anything to show."""
    if not results.models[model, train].about.get("illustrates") or not (found := _inputs(results, model, train)):
        return {}
    import torch  # a study without such a model need not wait for it

    detector, images, faces = found
    with torch.no_grad():
        made = detector.illustrate(torch.from_numpy(images))
    return faces | {heading: [Shown(picture(pixels), "") for pixels in row] for heading, row in made.items()}


def heat_maps(results: Results, model: str) -> dict[str, list[Shown]]:
    """Test faces and where a classifier looks in them. One training set's model serves, since each takes seconds."""
    train = next(iter(results.matrix[model]))
    if "backbone" not in results.models[model, train].about["settings"] or not (
        found := _inputs(results, model, train)
    ):
        return {}
    from crossfake.detectors.heat import heat_map, overlay

    detector, images, faces = found
    maps = ((image, heat_map(detector, image)) for image in images)
    return faces | {
        f"Heat maps, trained on {train}": [
            Shown(picture(overlay(image, heat)), "") for image, heat in maps if heat is not None
        ]
    }


def _inputs(results: Results, model: str, train: str) -> tuple[Any, np.ndarray, dict[str, list[Shown]]] | None:
    """A detector, a few test faces as it gets them, and their row of pictures; from its own test set if it has one."""
    tests = [test for test in results.matrix[model][train] if len(results.scores[model, train, test])]
    if not tests or not (path := results.models[model, train].path):
        return None
    test, detector = train if train in tests else tests[0], load_model(path)
    clips = middle_faces(results.datasets[test]).loc[results.scores[model, train, test]["video"].unique()]
    chosen = pd.concat(spread(clips[clips["label"] == label], SHOWN // 2) for label in CLASSES)
    crops, rng = results.datasets[test].store.crops, np.random.default_rng(0)
    images = np.stack([detector.examples(crops[face], detector.settings, rng, "score")[0] for face in chosen["face"]])
    captions = [f"{CLASSES[label]}: {video}" for video, label in chosen["label"].items()]
    return detector, images, {f"Test faces of {test}": list(map(Shown, map(picture, images), captions, strict=True))}


def _show(dataset: Dataset, face: int, caption: str) -> Shown:
    return Shown(picture(dataset.store.read(face)[0]), caption)
