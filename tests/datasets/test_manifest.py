import csv
import unicodedata
from contextlib import suppress
from io import StringIO
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from media_files import read_dataset, touch

from crossfake.core.errors import UserError
from crossfake.datasets.names import link_sources

ROWS = [
    ["path", "label", "person", "method", "split"],
    ["Zoë/1.mp4", "real", "zoë", "", "train"],
    ["Zoë/1_a, b; c.mp4", "fake", "zoë", "Swap", "train"],
    ["bob/1.mp4", "real", "bob", "", "test"],
]
EXPECTED = {
    "Zoë/1.mp4": (0, "zoë/1", "zoë", None, "train"),
    "Zoë/1_a, b; c.mp4": (1, "zoë/1", "zoë", "swap", "train"),
    "bob/1.mp4": (0, "bob/1", "bob", None, "test"),
}


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    return touch(tmp_path_factory.mktemp("set"), *EXPECTED)


def read(root, text, **options):
    (root / "Manifest.CSV").write_bytes(text if isinstance(text, bytes) else text.encode())
    listing = read_dataset(root, **options)
    return {
        clip.video: (
            clip.label,
            clip.source,
            clip.target,
            clip.method and clip.method.lower(),
            listing.sides.get(clip.video),
        )
        for clip in listing.clips
    }


@given(
    delimiter=st.sampled_from(",;\t"),
    ending=st.sampled_from(["\n", "\r\n", "\r"]),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    start=st.sampled_from(["", "\ufeff", "sep=;\n", '\ufeffMy "labels", path; v2\n\n']),
    columns=st.permutations(range(5)),
    random=st.randoms(use_true_random=False),
)
def test_a_manifest_reads_the_same_however_it_was_saved(root, delimiter, ending, quoting, start, columns, random):
    spoil = [
        str.upper,
        str.title,
        " {} ".format,
        lambda cell: cell.replace("/", "\\"),
        lambda cell: unicodedata.normalize("NFD", cell),
    ]
    writer = csv.writer(text := StringIO(), delimiter=delimiter, lineterminator=ending, quoting=quoting)
    for row in [ROWS[0], *random.sample(ROWS[1:], 3), random.choice(ROWS)]:
        writer.writerow([random.choice(spoil)(row[column]) for column in columns] + [""])
        writer.writerow([""] * random.randrange(7))
    assert list(read(root, start + text.getvalue()).items()) == list(EXPECTED.items())


@given(st.text(st.sampled_from([*'ab01/\\.,;" \n\r\0é', "\t"])), st.binary(max_size=8))
def test_any_text_gives_clips_inside_the_dataset_or_a_message(root, text, junk):
    with suppress(UserError):
        clips = read(root, f"path,label\nbob/1.mp4,real\n{text},fake\n".encode() + junk)
        assert all(Path(root, video).resolve().is_relative_to(root) for video in clips)


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("bob/1.mp4,1", "line 2: the label is 1, and datasets disagree"),
        ("bob/1.mp4,true", "Write real or fake"),
        ("bob/1.mp4,", "the label cannot be ''"),
        (",real", "has no path"),
        ("../x.mp4,real", "outside what DVC can see"),
        ("/elsewhere/x.mp4,real", "outside what DVC can see"),
        ("C:\\x.mp4,real", "outside what DVC can see"),
        ("bob/1.mp4,real\n./BOB/1.mp4,fake", "line 3: bob/1.mp4 is listed earlier"),
        ("a,b.mp4,real,train", "more cells than the header"),
        ('"a.mp4,real\nb.mp4,fake\nc.mp4",real', "Close its quotes"),
        ("a.mp4,real,holdout", "Write train, val or test"),
        ("a.mp4,real,train\nb.mp4,fake", "gives b.mp4 no split"),
    ],
)
def test_a_wrong_row_is_named(root, rows, message):
    with pytest.raises(UserError, match=message):
        read(root, f"path,label,split\n{rows}")


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_is_refused_not_guessed(root, encoding):
    with pytest.raises(UserError, match="CSV UTF-8"):
        read(root, "path,label\nZoë/1.mp4,real\n".encode(encoding))


@pytest.mark.parametrize("fake_label", [0, 1])
def test_numbers_mean_what_the_user_says(root, fake_label):
    clips = read(root, f"path;label\n{root}/bob/1.mp4;0\nZoë/1.mp4;1,0\n", fake_label=fake_label)
    assert [clips[video][0] for video in ("bob/1.mp4", "Zoë/1.mp4")] == [1 - fake_label, fake_label]


@given(st.sets(st.text("abÉ0_- .", min_size=1, max_size=6), min_size=1, max_size=6), st.text("xy1_", max_size=4))
def test_a_fake_named_after_a_real_video_is_linked_to_it(stems, more):
    reals = [Path(f"real/v{stem}.mp4") for stem in stems]
    fakes = [Path(unicodedata.normalize("NFD", f"fake/V{stem.upper()}_x{more}.MP4")) for stem in stems]
    sources = link_sources(reals, fakes)
    assert [sources[path].source for path in fakes] == [sources[path].source for path in reals]


def test_frames_listed_one_by_one_go_with_their_folder(root):
    rows = [
        f"{label}/vid{video}/frames/{frame}.png,{label}"
        for label in ("real", "fake")
        for video in range(3)
        for frame in range(4)
    ]
    clips = read(root, "\n".join(["path,label", *rows]))
    assert all(clip[1] == video.split("/")[1] for video, clip in clips.items())


def test_a_fake_keeps_its_original_whoever_it_is_said_to_show(root):
    clips = read(root, "path,label,person\n000.mp4,real,a\n001.mp4,real,b\n000_001.mp4,fake,b")
    assert clips["000_001.mp4"][1] == clips["000.mp4"][1] != clips["001.mp4"][1]


def test_an_open_quote_in_another_column_does_not_swallow_rows(root):
    with pytest.raises(UserError, match="Close its quotes"):
        read(root, 'path,label,notes\na.mp4,real,"blurry\nb.mp4,fake,\n')


def test_a_manifest_can_name_a_fakes_original_and_donor(tmp_path):
    rows = [
        "a.mp4,real,Ann,,",
        "b.mp4,real,unknown,,",
        "x.mp4,fake,,Bob,A.mp4",
        "a_y.mp4,fake,,n/a,b",
        "z.mp4,fake,,,gone.mp4",
    ]
    touch(tmp_path, *(row.split(",")[0] for row in rows))
    (tmp_path / "manifest.csv").write_text("\n".join(["path,label,person,donor,original", *rows]))
    assert {clip.video: (clip.source, clip.target, clip.donor) for clip in read_dataset(tmp_path).clips} == {
        "a.mp4": ("a", "ann", None),
        "b.mp4": ("b", None, None),
        "x.mp4": ("a", "ann", "bob"),
        "a_y.mp4": ("b", None, None),
        "z.mp4": ("gone.mp4", None, None),
    }
