"""The report, in headless Chromium, and the matrix's other forms."""

import csv
import os
import shutil

import pytest
from media_files import touch, write_pairs
from playwright.sync_api import sync_playwright

from crossfake.report.answer import answer

BROWSER = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
FLAGS = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]


@pytest.mark.skipif(not BROWSER and not os.environ.get("CI"), reason="needs Chromium")
def test_the_page_shows_the_results_offline_at_any_width_and_names_stay_text(study, tmp_path):
    root = touch(write_pairs(tmp_path / "set", range(10, 16)), "fake/<b>x</b>.mp4")
    for fake in list(root.glob("fake/*.png")):
        shutil.copy(fake, fake.with_stem(f"{fake.stem}_2"))
    rows = [
        [path.relative_to(root), path.relative_to(root).parts[0], ("=cmd()", "<i>y</i>")[number % 2]]
        for number, path in enumerate(sorted(root.rglob("*.*")))
    ]
    with (root / "manifest.csv").open("w") as file:
        csv.writer(file).writerows([["path", "label", "method"], *rows])
    study.run(f"dvc remote add --local uadfv {root}")
    with study.params() as params:
        params["datasets"]["uadfv"] = {"root": "remote://uadfv", "layout": "manifest", "looks": False}
        params["train_on"] = {"resnet": ["one"], "ganomaly": ["one", "uadfv"], "selfblend": []}
    study.run("dvc repro")
    cell = study.json("metrics/matrix.json")["resnet"]["one"]["two"]
    gap = study.json("metrics/differences.json")["ganomaly"]["resnet"]["unrelated"]["frame_difference"]
    alone = shutil.copy(study.root / "plots/report.html", tmp_path)

    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=BROWSER, args=FLAGS).new_page(offline=True)
        requests = []
        page.on("request", lambda request: requests.append(request.url))
        page.goto(f"file://{alone}")
        page.evaluate("document.querySelectorAll('details').forEach(part => part.open = true)")
        for width in (1366, 360):
            page.set_viewport_size({"width": width, "height": 800})
            assert page.evaluate("document.documentElement.scrollWidth") <= width
        text, widths = page.inner_text("body"), page.evaluate("[...document.images].map(image => image.naturalWidth)")
        assert page.locator("b, i, script").count() == 0
        assert f"{cell['frame_auc']:.3f}" in page.locator(".heat td").nth(1).inner_text()
        assert f"{abs(gap):.3f} ahead" in page.inner_text(".lead")
        counted = page.locator("td.verdicts").all_inner_texts()
    assert counted[0].split("\n") == ["reals: 2 / 0", "fakes: 2 / 0"]  # two videos a class can show nothing
    assert len(counted) == 9
    assert [url for url in requests if not url.startswith("data:")] == [f"file://{alone}"]
    assert len(widths) > 50
    assert min(widths) > 0
    for expected in (
        "fake/<b>x</b>.mp4",
        "<i>y</i>",
        "one training seed",
        "Table 1",
        "0.880",
        "Reconstructions",
        "torch",
        "ganomaly was not trained to convergence on one (too few epochs to tell)",
    ):
        assert expected in text
    assert str(tmp_path) not in text
    assert not [
        name for name, data in study.files("metrics", "plots").items() if name.endswith(".csv") and b"=" in data
    ]


def test_the_exports_hold_the_matrix(finished):
    cell = finished.json("metrics/matrix.json")["ganomaly"]["two"]["one"]
    with (finished.root / "metrics/matrix.csv").open() as file:
        (row,) = (row for row in csv.DictReader(file) if (row["model"], row["test"]) == ("ganomaly", "one"))
    assert (float(row["video_auc"]), int(row["fake_frames"])) == (cell["video_auc"], cell["fake_frames"])
    for suffix, bar in (("md", " | "), ("tex", " & ")):
        line = bar.join(["ganomaly", "two", "one", f"{cell['frame_auc']:.3f}", f"{cell['video_auc']:.3f}"])
        assert line in (finished.root / f"metrics/matrix.{suffix}").read_text()


def test_a_model_that_cannot_be_paired_does_not_keep_the_others_from_being_ranked():
    means, none = {"unrelated_auc": 0.9, "unrelated_video_auc": 0.9}, {"unrelated": {"cells": 0}}
    gap = {"unrelated": {"frame_difference": 0.1, "frame_difference_low": 0.05, "frame_difference_high": 0.2}}
    differences = {"b": {"a": gap}, "c": {"a": none, "b": none}}
    headline, figures, _ = answer(dict.fromkeys("abc", means), differences, {name: name for name in "abc"})
    assert (headline.startswith("b generalises best"), "c is not ranked" in figures) == (True, True)


@pytest.mark.parametrize(
    ("gap", "low", "high", "expected"),
    [
        (0.1, 0.02, 0.2, "Self-blend generalises best, and the interval supports it."),
        (-0.1, -0.2, -0.02, "GANomaly generalises best, and the interval supports it."),
        (0.1, 0.0, 0.2, "Self-blend leads on unseen datasets, but the interval of its lead includes zero."),
        (-0.1, -0.2, 0.02, "GANomaly leads on unseen datasets, but the interval of its lead includes zero."),
        (0.0, -0.1, 0.1, "GANomaly and self-blend are tied on unseen datasets."),
        (0.1, None, None, "Self-blend leads on unseen datasets, but there are too few subjects to tell."),
    ],
)
def test_the_headline_claims_only_what_the_paired_interval_supports(gap, low, high, expected):
    cross = {"cells": 2, "frame_difference": gap, "frame_difference_low": low, "frame_difference_high": high}
    summary = {
        "ganomaly": {"unrelated_auc": 0.9, "unrelated_video_auc": 0.9},
        "selfblend": {"unrelated_auc": 0.6, "unrelated_video_auc": 0.6},
    }  # over other cells, so they do not decide
    assert (
        answer(
            summary,
            {"selfblend": {"ganomaly": {"unrelated": cross}}},
            {"ganomaly": "GANomaly", "selfblend": "self-blend"},
        )[0]
        == expected
    )
