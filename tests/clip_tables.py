"""Tables of clips that no video stands behind, and their splits."""

import pandas as pd

from crossfake.splits.assign import SplitSettings, assign_splits
from crossfake.splits.likeness import link_by_look
from crossfake.splits.record import caveats, describe_split


def clip_table(rows, frames=1):
    blank = dict.fromkeys(["target", "donor", "official", "public_source", "method", "problem"])
    clips = pd.DataFrame([blank | {"content": row["video"], "faces": frames, "traced": True} | row for row in rows])
    clips.attrs["listed_test_clips"] = 518
    return clips


def split(rows, frames=1, test_only=False, looks=None, **settings):
    clips = clip_table(rows, frames)
    faces = [(clip.video, face % frames, face // frames) for clip in clips.itertuples() for face in range(clip.faces)]
    faces, settings = pd.DataFrame(faces, columns=["video", "frame", "track"]), SplitSettings(**settings)
    linked = link_by_look(clips.query("faces > 0"), looks)
    result, used = assign_splits(linked, faces, sorted(set(clips["label"])), settings, test_only)
    assert faces.loc[result["face"]].values.tolist() == result[["video", "frame", "track"]].values.tolist()
    record = describe_split(result, used, has_looks=bool(looks))
    return result, record | {"notes": caveats(record, used, clips, settings)}
