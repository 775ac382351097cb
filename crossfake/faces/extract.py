"""Turn a frame index into a face store that holds each clip's lasting tracks, doing only what is not yet done.

What is lost on the way is counted per class, since losing more of one class than of the other biases the AUC.
"""

import hashlib
from collections.abc import Callable, Collection, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from crossfake.core.errors import UserError
from crossfake.core.machine import describe_machine, library_versions
from crossfake.core.tables import read_table
from crossfake.datasets.clips import CLASSES
from crossfake.faces.clip import ClipJob, pack_lasting_tracks
from crossfake.faces.crops import ROW
from crossfake.faces.finder import FaceSettings
from crossfake.faces.packs import Entry, Packed, Twin, merge_into_shards, publish, read_packs
from crossfake.faces.store import shard_path, write_tables
from crossfake.jobs.pool import Failed, map_clips, refuse_passing
from crossfake.video.conditions import Condition
from crossfake.video.reader import INDEX, PICTURES


def extract_faces(
    root: Path,
    frames: Path,
    settings: FaceSettings,
    store: Path,
    side: Path,
    twin: Twin = lambda md5: None,
    degraded: tuple[Condition, Collection[str]] | None = None,
) -> pd.DataFrame:
    """Write the store, and return its table of clips. `side` keeps finished work for a run with the same settings.

    With `degraded`, the store holds only those videos, under that condition.
    """
    index = read_table(frames / INDEX)
    conditions = [Condition("h264", crf)] if (crf := index.attrs["reencode"]) else []
    if degraded:
        index, conditions = index[index["video"].isin(degraded[1])].reset_index(drop=True), [*conditions, degraded[0]]
    stored = index.attrs["frames"]["store"] == "png" and not conditions
    keys, jobs = [], {}
    for video, content, chosen, rate in index[["video", "content", "frames", "frame_rate"]].itertuples(index=False):
        keys.append(key := hashlib.sha256(f"{content} {list(map(int, chosen))} {conditions}".encode()).hexdigest()[:32])
        if len(chosen) and key not in jobs:  # a copy of a clip shares its faces
            pictures = frames / PICTURES / video if stored else None
            jobs[key] = ClipJob(key, root / video, content, chosen.tolist(), pictures, rate)

    failures: dict[str, Failed] = {}
    earlier, work = list(read_packs(side)), partial(pack_lasting_tracks, settings, conditions, side)
    shards = list(merge_into_shards(_find(jobs, earlier, work, failures), earlier, side))
    refuse_passing({str(jobs[key].path.relative_to(root)): failed for key, failed in failures.items()})
    for unused in set(side.iterdir()) - {shard[0].pack for shard in shards}:
        unused.unlink(missing_ok=True)
    placed = {clip.entry.key: (number, clip) for number, shard in enumerate(shards) for clip in shard}

    entries = [placed[key][1].entry if key in placed else Entry(key, 0, 0, 0, 0, "", None) for key in keys]
    clips = _clip_table(index, entries, {key: failed.problem for key, failed in failures.items()})
    check_losses(clips, settings.max_unreadable)
    rows, start = np.empty(clips["faces"].sum(), ROW), 0
    for number, clip in (placed[key] for key in keys if key in placed):
        part, start = rows[start : start + clip.entry.faces], start + clip.entry.faces
        part[:] = clip.rows()
        part["shard"] = number
    for number, shard in enumerate(shards):
        publish(shard[0].pack, shard_path(store, number), twin)
    # Not how the frames were stored, nor the limit on losses: they change no face, so they should re-run no training.
    made_with = {"frames": {"per_video": index.attrs["frames"]["per_video"]}, "faces": settings.of_finding()}
    listed = {name: index.attrs[name] for name in ("listed_test_clips", "absent_clips")}
    decoders = {name: index.attrs["versions"][name] for name in ("av", "pillow") if stored}  # as they were then
    environment = {"versions": library_versions() | decoders, "machine": describe_machine(uses_gpu=False)}
    write_tables(store, clips, rows, **made_with, **listed, **environment)
    return clips


def _find(
    jobs: dict[str, ClipJob],
    earlier: list[list[Packed]],
    work: Callable[[ClipJob], Packed],
    failures: dict[str, Failed],
) -> Iterator[Packed]:
    """The faces of each job, in order. Why a job failed goes into `failures`. A damaged clip is tried on each run."""
    done = {clip.entry.key: clip for pack in earlier for clip in pack if not clip.note}
    todo = [job for key, job in jobs.items() if key not in done]
    print(f"Finding faces in {len(todo)} clips; {len(jobs) - len(todo)} were done before.", flush=True)
    results = map_clips(work, todo, "Finding faces")
    for key in jobs:
        if isinstance(result := done.get(key) or next(results), Failed):
            failures[key] = result
        else:
            yield result
    next(results, None)  # lets the workers go


def _clip_table(index: pd.DataFrame, entries: list[Entry], problems: dict[str, str]) -> pd.DataFrame:
    found = pd.DataFrame(entries).astype({"note": "string"})
    backdrops = pd.DataFrame([entry.backdrop for entry in entries], dtype=float)
    container = index["container"].where(index["container"] == "pictures", "none")
    encoding = {"container": container, "codec": "h264"} if index.attrs["reencode"] else {}
    as_stored = 8 * index["size"] / index["length"] / (backdrops["width"] * backdrops["height"])
    return index.assign(
        **backdrops.fillna({"bits_per_pixel": as_stored}),
        **encoding,
        frames=found["frames"],
        faces=found["faces"],
        main_faces=found["main_faces"],
        # The same pictures in another container, or with other metadata, are the same content.
        content=found["seen"].where(found["faces"] > 0, index["content"]),
        note=index["note"].astype("string").fillna(found["note"]),
        problem=index["problem"].astype("string").fillna(found["key"].map(problems).astype("string")),
    )


def count_losses(clips: pd.DataFrame) -> dict[str, dict[str, int]]:
    counts = {}
    for label, name in CLASSES.items():
        of_class = clips[clips["label"] == label]
        read = of_class[of_class["problem"].isna()]
        counts[name] = {
            "clips": len(of_class),
            "clips_unreadable": len(of_class) - len(read),
            "clips_damaged": int(read["note"].notna().sum()),
            "clips_without_face": int((read["faces"] == 0).sum()),
            "clips_with_several_faces": int((read["faces"] > read["main_faces"]).sum()),
            "frames": int(read["frames"].sum()),
            "frames_without_face": int((read["frames"] - read["main_faces"]).sum()),
        }
    return counts


def check_losses(clips: pd.DataFrame, most: float) -> None:
    """Name each clip that has something wrong with it, and fail if too much of a class is unreadable."""
    for clip in clips[clips["problem"].notna() | clips["note"].notna()].itertuples():
        print(
            f"Skipped {clip.video}: {clip.problem}" if pd.notna(clip.problem) else f"Note on {clip.video}: {clip.note}"
        )
    for name, count in count_losses(clips).items():
        if count["clips_unreadable"] > most * count["clips"]:
            raise UserError(
                f"{count['clips_unreadable']} of {count['clips']} {name} clips are unreadable, which biases the AUC. "
                f"Replace the clips named above, or accept the loss by raising faces.max_unreadable from {most}."
            )
