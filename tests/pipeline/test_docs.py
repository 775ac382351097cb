"""The commands of the README and the tutorial, run as they are written on generated clips."""

import os
import re
import shlex
import shutil
from pathlib import Path

import cv2
import pytest
import timm
import torch
from media_files import write_video
from ruamel.yaml import YAML
from studies import IDENTITY, ROOT, Study

from crossfake import starter
from crossfake.datasets.demo import load_portrait
from crossfake.faces.looks import MODEL
from crossfake.training.model_file import read_about

# `.ci/run` runs the make targets, and test_init.py installs the package.
RUN_ELSEWHERE = ("make repro", "make test", "python3.14 -m venv env", "pip install ./crossfake")
BLOCKS = {
    f"{page}-{index}": block
    for page in ("README.md", "docs/tutorial.md")
    for index, block in enumerate(re.findall(r"(?s)```sh\n(.*?)```", (ROOT / page).read_text()))
}


def write_pair(real_path, fake_path, person):
    pixels = load_portrait(person)[0]
    write_video(real_path, [pixels])
    write_video(fake_path, [cv2.blur(pixels, (3, 3))])


@pytest.fixture
def home(tmp_path, clip_weights):
    """A home directory with the datasets, the clip and the model that the pages name."""
    clip_weights(MODEL)
    clip_weights(read_about(starter.FILE)["settings"]["backbone"])
    forensics, celebdf, uadfv = (tmp_path / "data" / name for name in ("FaceForensics", "Celeb-DF-v2", "UADFV"))
    for person in range(8):
        real = forensics / f"original_sequences/youtube/c23/videos/{person:03}.mp4"
        fake = forensics / f"manipulated_sequences/FaceShifter/c23/videos/{person:03}_{person ^ 1:03}.mp4"
        write_pair(real, fake, person)
    for person in range(8, 13):
        write_pair(uadfv / f"real/{person:04}.mp4", uadfv / f"fake/{person:04}_fake.mp4", person)
    listed = []
    for person in (20, 21):
        real, fake = f"Celeb-real/id{person}_0000.mp4", f"Celeb-synthesis/id{person}_id{person ^ 1}_0000.mp4"
        write_pair(celebdf / real, celebdf / fake, person)
        listed += [f"1 {real}", f"0 {fake}"]
    (celebdf / "List_of_testing_videos.txt").write_text("\n".join(listed))
    write_video(tmp_path / "clip.mp4", [load_portrait(25)[0]])
    (code,) = re.findall(r"(?s)```python\n(.*?)```", (ROOT / "docs/tutorial.md").read_text())
    (tmp_path / "my_model.py").write_text(code)
    torch.save(timm.create_model("efficientnet_b0", num_classes=1).state_dict(), tmp_path / "weights.pt")
    return tmp_path


def shrink_standard_preset(study):
    """The commands stay as they are, but the networks that they train are tiny."""
    preset = YAML().load(study / "presets/standard.yaml")
    preset["train"].update(backbone="test_resnet", pretrained=False, image_size=32, epochs=1)
    preset["selfblend"].update(backbone="test_vit", pretrained=False, image_size=32, epoch_faces=8, painted_faces=0)
    preset["ganomaly"].update(width=4, image_size=16, epochs=1)
    YAML().dump(preset, study / "presets/standard.yaml")


def run_block(block, home):
    """Run each line in a shell whose `~` is `home`. Returns the last working directory."""
    caches = {"XDG_CACHE_HOME": os.environ.get("XDG_CACHE_HOME", str(Path.home() / ".cache"))}
    directory = home
    for line in block.splitlines():
        if line and not line.startswith(RUN_ELSEWHERE):
            script = shlex.quote(f"set -eo pipefail\n{line}\n[ $? = 0 ]\npwd")
            output = Study(directory).run(f"bash -c {script}", HOME=str(home), **caches, **IDENTITY)
            directory = Path(output.splitlines()[-1])
        if line.startswith("crossfake init"):
            shrink_standard_preset(directory)
            shutil.copy(home / "clip.mp4", directory)
    return directory


@pytest.mark.parametrize("name", [name for name in BLOCKS if "crossfake " in BLOCKS[name]])
def test_a_block_of_commands_runs(home, name):
    directory = run_block(BLOCKS[name], home)
    if "dvc repro" in BLOCKS[name]:
        assert "<h1>" in (directory / "plots/report.html").read_text()
    if "add-model mine" in BLOCKS[name]:
        table = "all-models" if "add-model starter" in BLOCKS[name] else "uadfv"
        assert f"metrics/tables/{table}-video.md" in (ROOT / "docs/tutorial.md").read_text()
        assert "| mine | unknown-data |" in (directory / f"metrics/tables/{table}-video.md").read_text()


def test_the_pages_have_three_studies():
    assert sum(block.startswith("crossfake init") for block in BLOCKS.values()) == 3
