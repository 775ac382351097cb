"""Scores that were made elsewhere, and the subgroups of a manifest."""

import pandas as pd
import pytest
from media_files import read_dataset, touch

from crossfake.core.errors import UserError
from crossfake.datasets.scores import read_scores

SPLIT = pd.DataFrame(
    {"video": ["real/a.mp4", "=fake/b.mp4", "real/c.mp4"], "frame": 0, "split": ["test", "test", "train"]}
)
VIDEOS = [*SPLIT["video"], "real/faceless.mp4", "other/c.mp4"]
CLEAN = "dataset,video,score\nset,real/a.mp4,0.25\nset,=fake/b.mp4,0.5\n"


@pytest.fixture
def read(tmp_path):
    def run(text, split=SPLIT):
        (tmp_path / "scores.csv").write_text(text, newline="")
        return read_scores(tmp_path / "scores.csv", "set", ["set", "second"], VIDEOS, split)

    return run


@pytest.mark.parametrize(
    "text",
    [
        CLEAN + "set,real/c.mp4,nan\nset,real/faceless.mp4,\nsecond,x.mp4,1\nset,real/a.mp4,0.25\n",
        "\ufeffMy scores\r\n Video ;SCORE;Dataset\r\nREAL\\A.MP4;0,25;Set\r\n\r\n'=fake/b.mp4;50%;set\r\n",
        "dataset\tfile\tscore\tnote\nset\ta\t2.5e-1\nset\t/home/me/=fake/b.mp4\t.5\n",
    ],
)
def test_a_file_as_people_save_it_reads_as_the_clean_one(read, text):
    assert read(text)[["video", "score"]].values.tolist() == [["=fake/b.mp4", 0.5], ["real/a.mp4", 0.25]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN.replace("set,real/a.mp4,0.25\n", ""), "no score for 1 of the 2 test videos of set: real/a.mp4"),
        (CLEAN + "set,real/z.mp4,1\n", "line 4: set has no video 'real/z.mp4'"),
        (CLEAN + "sett,real/a.mp4,1\n", "the dataset 'sett'"),
        (CLEAN + "set,c.mp4,1\n", "could be other/c.mp4 or real/c.mp4"),
        (CLEAN + "set,real/a.mp4,1\n", "another score in an earlier row"),
        (CLEAN.replace("0.25", "NaN"), "the score of real/a.mp4 cannot be 'NaN'"),
        (CLEAN.replace("score", "score,frame").replace("0.25", "0.25,3"), "no frame for =fake/b.mp4"),
    ],
)
def test_what_is_missing_or_in_doubt_is_named(read, text, message):
    with pytest.raises(UserError, match=message):
        read(text)


def test_under_a_split_of_frames_only_test_frames_count(read):
    split = pd.DataFrame({"video": "real/a.mp4", "frame": [0, 1], "split": ["train", "test"]})
    assert read("dataset,video,frame,score\nset,a,0,9\nset,a,1.0,7\n", split)["score"].tolist() == [7]
    with pytest.raises(UserError, match="Add a `frame` column"):
        read(CLEAN, split)


def test_further_columns_of_a_manifest_become_subgroups(tmp_path):
    rows = [
        f"{at}.mp4,{('real', 'fake')[at % 2]},{20 + at},{('Dark', 'light', 'dark ', 'n/a')[at % 4]},note {at}"
        for at in range(24)
    ]
    touch(tmp_path, *(f"{at}.mp4" for at in range(24)))
    (tmp_path / "manifest.csv").write_text("\n".join(["path,label,Age,tone,notes", *rows]))
    found = {
        name: pd.Series(values).value_counts().to_dict() for name, values in read_dataset(tmp_path).subgroups.items()
    }
    assert found == {
        "age": {"20 to 25": 6, "26 to 31": 6, "32 to 37": 6, "38 to 43": 6},
        "notes": {},
        "tone": {"Dark": 12, "light": 6},
    }
