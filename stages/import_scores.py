"""Take one dataset's test scores from a CSV file that was made elsewhere."""

from itertools import chain

import pandas as pd

from crossfake.core.files import read_json
from crossfake.core.tables import read_table
from crossfake.datasets.scores import WHOLE, read_scores
from crossfake.study import paths
from crossfake.study.models import ScoresSettings
from crossfake.video.reader import IGNORED, INDEX
from stages.cells import Cell
from stages.runner import read_params, read_value, run, watch_inputs


def main(model: str, train: str, test: str) -> None:
    settings, cell = read_params(f"models.{model}", ScoresSettings), Cell(model, train, test, trained_here=False)
    (file,) = watch_inputs(model)
    clips = cell.rows.drop_duplicates("video")[["video", "label", "subject", "method"]]
    if test in settings.skip:
        scores = cell.rows[["video", "frame", "track"]].assign(score=0.0).head(0)
        cell.record["caveats"].append("it has no scores for this dataset.")
    else:
        unused = chain.from_iterable(read_json(paths.frames(test) / IGNORED).values())
        videos = [*read_table(paths.frames(test) / INDEX, ["video"])["video"], *unused]
        split = pd.concat([cell.rows, cell.split[cell.split["split"] != "test"]])
        scores = read_scores(file, test, list(read_value("datasets")), videos, split)
        ours, theirs = ({*zip(rows["video"], rows["frame"], strict=True)} for rows in (cell.rows, scores))
        cell.record["has_frames"] = not (scores["frame"] == WHOLE).any()
        if cell.record["has_frames"] and ours != theirs:
            shared, others = len(ours & theirs), len(theirs - ours)
            cell.record["caveats"].append(f"it scores {shared} of the {len(ours)} test frames, and {others} others.")
    columns = ["video", "frame", "track", "label", "subject", "method", "score"]
    about = {"settings": settings.model_dump(exclude={"scores"})}
    cell.write(scores.merge(clips, on="video")[columns], about, machines=[])


if __name__ == "__main__":
    run(main)
