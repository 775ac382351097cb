"""A paragraph for a paper that says how the study's figures were made, from what its outputs record."""

from collections.abc import Iterator
from typing import Any

from crossfake.evaluation.matrix import cells, is_overlapping, training_of
from crossfake.evaluation.resampling import RESAMPLES
from crossfake.report.notes import listed
from crossfake.report.results import Dataset, Results

SIDES = {"train": "training", "val": "validation", "test": "test"}
RULES = {
    "person": "by identity",
    "official_test": "around its own test set, whose identities were left out of training",
    "official": "by its official lists",
    "frame": "by frames at random",
}
OF_GRADIENTS = ("optimizer", "lr", "weight_decay", "schedule", "batch_size", "epochs", "epoch_faces", "tune", "seed")
OF_HEADS = ("epoch_faces", "painted_faces", "seed")


def methods_paragraph(results: Results) -> str:
    made = next(iter(results.datasets.values())).store.clips.attrs
    count = made["frames"]["per_video"]
    versions = [f"{name} {listed(list(found))}" for name, found in results.versions.items()]
    sentences = [
        "We evaluated the detectors with crossfake.",
        f"From each video we took {'every frame' if count == 'all' else f'up to {count} evenly spaced frames'}, found "
        f"faces of at least {made['faces']['min_size']} pixels with MTCNN, and linked them into tracks.",
        *(_dataset(name, dataset, results.split) for name, dataset in results.datasets.items()),
        *(_pool(name, record) for name, record in results.pools.items()),
        *(sentence for model in results.matrix for sentence in _model(results, model)),
        *_left_out(results),
        *_checks(results),
        "A video's score is the mean over the faces of its highest-scoring track.",
        f"We report AUC over frames and over videos, with 95% intervals from {RESAMPLES:,} bootstrap resamples of the "
        "test subjects, widened to Wilson's interval, for one training seed and one split. "
        "Differences between models are paired.",
        f"The libraries were {listed(versions)}.",
    ]
    return " ".join(sentences) + "\n"


def _dataset(name: str, dataset: Dataset, shared: dict[str, Any]) -> str:
    settings, record = dataset.settings, dataset.record
    facts = [*settings.get("methods", []), *filter(None, [settings.get("compression")])]
    facts += [f"re-encoded as H.264 at CRF {settings['reencode']}"] if settings.get("reencode") else []
    title = f"The dataset {name}" + (f" ({', '.join(facts)})" if facts else "")
    lost = sum(count["clips_unreadable"] + count["clips_without_face"] for count in dataset.losses.values())
    after = f", after {lost} without a face or unreadable were left out" * bool(lost)
    if record["kind"] == "test-only":
        return f"{title} was used only for testing, with {_sides(record)} videos (real + fake){after}."
    split = shared | settings.get("split", {})
    is_unnamed = split["by"] == "person" and record["kind"] != "person-disjoint"
    how = (
        f"{'by groups of related clips' if is_unnamed else RULES[split['by']]} ({record['kind']}, seed {split['seed']})"
    )
    return f"{title} was split {how} into {_sides(record)} videos (real + fake){after}."


def _pool(name: str, record: dict[str, Any]) -> str:
    sides = {"sides": {side: count for side, count in record["sides"].items() if side != "test"}}
    return (
        f"The pool {name} joins {listed(list(record['left_out_videos']))} into {_sides(sides)} videos, without "
        f"{sum(record['left_out_videos'].values())} that share a person or footage with another member's held-out sets."
    )


def _sides(record: dict[str, Any]) -> str:
    return listed(
        [f"{count['real_videos']} + {count['fake_videos']} {SIDES[side]}" for side, count in record["sides"].items()]
    )


def _model(results: Results, model: str) -> Iterator[str]:
    trains, training = list(results.matrix[model]), training_of(results.matrix[model])
    about = results.models[model, trains[0]].about
    settings = about["settings"]
    if training == "here":
        is_head = settings.get("tune") == "none"
        keys = [key for key in (OF_HEADS if is_head else OF_GRADIENTS) if key in settings]
        start = {True: "pretrained ", False: "randomly initialised "}.get(settings.get("pretrained"), "")
        network = f"{'a linear head on frozen ' * is_head}{start}{settings.get('backbone', '')}".strip()
        kind = ", ".join(filter(None, [about["model"] if about["model"] != model else None, network]))
        data = "each of " * (len(trains) > 1) + listed(trains) + ", on real faces alone" * about.get("one_class", 0)
        values = ", ".join(f"{key} {settings[key]}" for key in keys)
        ending = "." if is_head else ", and we kept the epoch with the lowest validation loss."
        yield f"The model {model}{f' ({kind})' * bool(kind)} was trained on {data} ({values}){ending}"
    else:
        origin = {
            "public": "was fitted to public-domain paintings",
            "unknown": "was trained on data that is unknown to us",
        }
        yield f"The model {model} {origin.get(training, f'was trained elsewhere on {trains[0]}')}."
    for _, test, cell in cells(results.matrix[model]):
        yield from (f"On {test}, {caveat}" for caveat in cell["caveats"])
    if "image_size" in settings:
        faces = "every face" if settings["track_faces"] == "all" else f"up to {settings['track_faces']} faces"
        crop = f"{settings['image_size']} pixels and {settings['margin']} times the face's size"
        yield f"It scored {faces} of a track, at {crop}."
    else:
        yield "Its scores were imported."


def _checks(results: Results) -> Iterator[str]:
    for name, found in ((name, dataset.audit) for name, dataset in results.datasets.items()):
        if found["shortcut"]:
            yield (
                f"The classes of {name} differ in {listed(found['properties'])}, "
                f"and can be told apart without the face with an AUC of {found['auc']:.2f}."
            )
    swept = (conditions for by_train in results.robustness.values() for *_, conditions in cells(by_train))
    if conditions := list(next(swept, {})):
        yield f"We also degraded the whole frames of the test clips ({listed(conditions)}), and found the faces again."


def _left_out(results: Results) -> Iterator[str]:
    entries = [entry for by_train in results.matrix.values() for entry in cells(by_train)]
    for key, what in (("dropped_videos", "footage was"), ("seen_identity_videos", "identities were")):
        counts = (
            f"{cell[key]} from {test} after training on {train}" for train, test, cell in entries if cell.get(key)
        )
        if distinct := list(dict.fromkeys(counts)):
            yield f"Test videos whose {what} used in training were left out: {listed(distinct)}."
    if overlapping := list(dict.fromkeys(entry[1] for entry in entries if is_overlapping(*entry))):
        yield f"The in-domain results on {listed(overlapping)} include identities or videos that were used in training."
