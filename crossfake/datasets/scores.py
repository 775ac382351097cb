"""Read scores that were made elsewhere, and match them to a dataset's videos. A test video never goes missing."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import cache
from math import isfinite
from pathlib import Path, PurePosixPath

import pandas as pd

from crossfake.core.errors import UserError
from crossfake.datasets.sheet import FILE_WORDS, Sheet
from crossfake.datasets.words import plain
from crossfake.video.media import is_picture, is_video

SHEET = Sheet(("dataset", "video", "score"), ("frame", "track"), {"video": ("videoname", *FILE_WORDS, "path")})
WHOLE = -1  # the frame of a score that is for a whole video


def read_scores(
    path: Path, dataset: str, datasets: list[str], videos: Iterable[str], split: pd.DataFrame
) -> pd.DataFrame:
    """`video`, `frame`, `track` and `score` for the test set of `split`. `videos` are all that the dataset holds."""
    tested = split[split["split"] == "test"]
    wanted, locate = set(tested["video"]), _locator(list(videos), dataset)
    # Under a split of frames, a video's other frames are outside the test set.
    divided = wanted & set(split.loc[split["split"] != "test", "video"])
    frames = set(tested.loc[tested["video"].isin(divided), ["video", "frame"]].itertuples(index=False, name=None))
    found: dict[tuple[str, int, int], float] = {}
    for where, cells in SHEET.read_rows(path):
        if (named := plain(cells["dataset"])) not in datasets:
            raise UserError(
                f"{where}: {cells['video']} is of the dataset {cells['dataset']!r}, which the study does not have. "
                f"Remove those rows, or write one of: {', '.join(datasets)}."
            )
        if named != dataset or (video := locate(cells["video"], where)) not in wanted:
            continue
        frame, track = _whole_number(cells, "frame", WHOLE, where), _whole_number(cells, "track", 0, where)
        if video in divided and frame == WHOLE:
            raise UserError(f"{where}: only some frames of {video} are in the test set. Add a `frame` column.")
        if video in divided and (video, frame) not in frames:
            continue
        if found.setdefault((video, frame, track), score := _score(cells["score"], video, where)) != score:
            column = "frame" if frame == WHOLE else "track"
            raise UserError(
                f"{where}: {video} has another score in an earlier row. Remove one, or tell them apart by `{column}`."
            )
    if missing := sorted(wanted - {video for video, *_ in found}):
        raise UserError(
            f"{path} has no score for {len(missing)} of the {len(wanted)} test videos of {dataset}: "
            f"{', '.join(missing[:10])}{' and more' * (len(missing) > 10)}. Add them."
            + " To leave this dataset out, list it under the model's `skip` in params.yaml."
            * (not found)
        )
    rows = pd.DataFrame([(*key, found[key]) for key in sorted(found)], columns=["video", "frame", "track", "score"])
    if (whole := rows["frame"] == WHOLE).any() and not whole.all():
        raise UserError(
            f"{path} gives no frame for {rows.loc[whole, 'video'].iloc[0]}. Give one in every row, or none."
        )
    return rows.astype({"video": split["video"].dtype, "frame": int, "track": int, "score": float})


def _whole_number(cells: dict[str, str], column: str, blank: int, where: str) -> int:
    if not cells[column]:
        return blank
    if not (found := re.fullmatch(r"(\d{1,9})([.,]0{0,2})?", cells[column])):
        raise UserError(f"{where}: the {column} cannot be {cells[column]!r}. Write a whole number.")
    return int(found[1])


def _score(text: str, video: str, where: str) -> float:
    """A comma is a decimal point, since no score runs into thousands with a separator."""
    plainly = text.removeprefix("'").replace("\N{MINUS SIGN}", "-").replace(",", ".")
    try:
        if isfinite(score := float(plainly.removesuffix("%"))):
            return score / 100 if plainly.endswith("%") else score
    except ValueError:
        pass
    raise UserError(f"{where}: the score of {video} cannot be {text!r}. Write a number, such as 0.93.")


def build_matcher(videos: Iterable[str]) -> Callable[[str], list[str]]:
    """Find videos by their path, by a longer path that ends in it, or by the end of it, with or without the suffix."""
    exact, whole, ends = set(videos), defaultdict(list), defaultdict(list)
    for video in sorted(exact):
        path = PurePosixPath(plain(video))
        has_suffix = is_video(Path(video)) or is_picture(Path(video))
        for parts in [path.parts, *([path.with_suffix("").parts] * has_suffix)]:
            whole[parts].append(video)
            for start in range(len(parts)):
                ends[parts[start:]].append(video)

    @cache
    def matches(text: str) -> list[str]:
        if text in exact:
            return [text]
        parts = PurePosixPath(plain(text.replace("\\", "/"))).parts
        longer = (whole.get(parts[start:]) for start in range(len(parts)))
        found = whole.get(parts) or ends.get(parts) or next(filter(None, longer), [])
        return found or (matches(text[1:]) if text.startswith("'") else [])  # as `export` guards a name

    return matches


def _locator(videos: list[str], dataset: str) -> Callable[[str, str], str]:
    matches = build_matcher(videos)

    def locate(text: str, where: str) -> str:
        if len(found := matches(text)) > 1:
            raise UserError(f"{where}: {text} could be {found[0]} or {found[1]}. Write its whole path.")
        if not found:
            raise UserError(
                f"{where}: {dataset} has no video {text!r}. Write its path in the dataset, as in {min(videos)}."
            )
        return found[0]

    return locate
