"""What goes into a paper."""

import shutil
import subprocess
from types import SimpleNamespace

import pandas as pd
import pytest

from crossfake.report.formats import Bold, write_csv, write_latex, write_markdown
from crossfake.report.paper import write_paper_tables
from crossfake.report.published import is_celebdf_v2, standard_protocols


def write_tables(matrix, directory):
    write_paper_tables(matrix, lambda groups, level: {}, directory)


def row(*aucs, fakes=10, **more):
    cell = {"real_videos": 10, "fake_videos": fakes, "frame_auc": None, **more}
    return {test: cell | {"video_auc": auc} for test, auc in zip(("ff", "x", "y"), aucs, strict=True)}


MATRIX = {
    "my_net": {"ff": row(0.99, 0.6, 0.7, fakes=8), "x": row(0.5, 1, 0.5)},
    "theirs": {"unknown-data": row(0.9, 0.8, 0.7002, training="unknown")},
}


def test_the_table_has_a_row_for_each_model_and_the_best_in_bold(tmp_path):
    write_tables(MATRIX, tmp_path)
    assert (tmp_path / "ff-video.md").read_text().splitlines()[:5] == [
        "| Model | Trained on | ff | x | y | Cross mean |",
        "| --- | --- | --- | --- | --- | --- |",
        r"| my\_net | ff | **0.990†** | 0.600† | **0.700†** | 0.650 |",
        "| theirs | unknown-data | 0.900? | **0.800?** | **0.700?** | **0.750** |",
        "| Videos | real + fake | 10 + 10 | 10 + 10 | 10 + 10 |  |",
    ]
    assert "my_net,ff,0.99,0.6,0.7,0.65,,ff; y\n" in (tmp_path / "ff-video.csv").read_text()
    assert r"my\_net & x & 0.500 & \textbf{1.000}" in (tmp_path / "x-video.tex").read_text()


def test_an_overlapping_cell_is_marked_and_is_never_the_best(tmp_path):
    leaky = row(0.99, 0.6, 0.7)
    leaky["ff"]["overlapping"] = True
    write_tables({"leaky": {"ff": leaky}, "clean": {"ff": row(0.8, 0.5, 0.5)}}, tmp_path)
    assert (tmp_path / "ff-video.md").read_text().splitlines()[2:4] == [
        "| leaky | ff | 0.990§ | **0.600** | **0.700** | **0.650** |",
        "| clean | ff | **0.800** | 0.500 | 0.500 | 0.500 |",
    ]
    assert "leaky,ff,0.99,0.6,0.7,0.65,ff,x; y; Cross mean\n" in (tmp_path / "ff-video.csv").read_text()


@pytest.mark.parametrize(
    ("listed_count", "target", "method", "expected"),
    [
        (518, "id0", None, True),
        (0, "id40", None, True),
        (100, "id0", None, False),
        (0, "id17", None, False),
        (518, "id40", "SimSwap", False),
    ],
)
def test_only_celeb_df_v2_gets_its_published_figures(listed_count, target, method, expected):
    clips = pd.DataFrame({"target": [target], "method": [method]})
    clips.attrs["listed_test_clips"] = listed_count
    assert is_celebdf_v2(SimpleNamespace(store=SimpleNamespace(clips=clips))) == expected


def test_a_shortcut_is_marked_in_the_table(tmp_path):
    write_tables({"net": {"ff": row(1, 0.6, 0.7, shortcut="shortcut: codec")}}, tmp_path)
    text = (tmp_path / "ff-video.tex").read_text()
    assert r"1.000\ddag{}" in text
    assert "can be told apart without the face" in text


def test_any_text_stays_text(tmp_path):
    rows = [["=1+1", Bold(r"<b>|a_b & 5% \x")]]
    write_csv(tmp_path / "t", rows), write_markdown(tmp_path / "t", rows), write_latex(tmp_path / "t", rows, "ll")
    assert (tmp_path / "t.csv").read_text().startswith("'=1+1,")
    assert r"**\<b\>\|a\_b \& 5% \\x**" in (tmp_path / "t.md").read_text()
    assert (
        r"\textbf{\textless{}b\textgreater{}\textbar{}a\_b \& 5\% \textbackslash{}x}"
        in (tmp_path / "t.tex").read_text()
    )


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_the_latex_compiles_with_no_package(tmp_path):
    write_tables(MATRIX, tmp_path)
    (tmp_path / "paper.tex").write_text(r"\documentclass{article}\begin{document}\input{ff-video}\end{document}")
    subprocess.run(["pdflatex", "-halt-on-error", "paper"], cwd=tmp_path, check=True, stdin=subprocess.DEVNULL)
    assert (tmp_path / "paper.pdf").stat().st_size > 1000


def test_every_figure_is_a_pdf_too_and_the_methods_give_the_counts(finished):
    pdfs = {name: data for name, data in finished.files("plots").items() if name.endswith(".pdf")}
    assert {
        "plots/matrix.pdf",
        "plots/roc.pdf",
        "plots/losses.pdf",
        "plots/figures/scores-resnet-one.pdf",
    } < pdfs.keys()
    assert all(data.startswith(b"%PDF") and b"/Type3" not in data for data in pdfs.values())
    inline = (finished.root / "plots/report.html").read_text().count("data:image/png")
    assert inline == sum("figures" in name for name in pdfs)
    text = finished.run("crossfake methods")
    assert "into 2 + 2 training, 2 + 2 validation and 2 + 2 test videos" in text
    assert all(words in text for words in ("crossfake 0.", "lr 0.001", "on real faces alone", "torch 2."))


@pytest.mark.parametrize(
    ("change", "listed", "follows"),
    [({}, 518, True), ({}, 0, False), ({"compression": "c40"}, 518, False), ({"split": {}}, 518, False)],
)
def test_published_figures_are_quoted_only_for_the_standard_protocol(change, listed, follows):
    def dataset(**settings):
        clips = pd.DataFrame({"method": ["Deepfakes" if "compression" in settings else None]})
        clips.attrs["listed_test_clips"] = listed
        sides = dict.fromkeys(("train", "test"), {"real_videos": 720, "fake_videos": 0})  # noqa: RUF024
        return SimpleNamespace(settings=settings, store=SimpleNamespace(clips=clips), record={"sides": sides})

    ff = dataset(**{"layout": "faceforensics", "compression": "c23", "split": {"by": "official"}} | change)
    found = list(standard_protocols({"ff": ff, "cdf": dataset(layout="celebdf", test_only=True)}, {"by": "person"}))
    assert len(found) == follows
    for protocol in found:
        assert ("Effort", "video", [0.956]) in protocol.quoted
        assert [text.rpartition(", but ")[2] for text in protocol.departures] == [
            "ff has Deepfakes.",
            "cdf tests on 720 of the 518 videos in its list.",
        ]
