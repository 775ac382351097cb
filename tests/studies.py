"""A copy of the project that tests drive through the real `dvc` and `crossfake` commands."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

from ruamel.yaml import YAML

ROOT = Path(__file__).parents[1]
IDENTITY = {f"GIT_{role}_{key}": "test" for role in ("AUTHOR", "COMMITTER") for key in ("NAME", "EMAIL")}
FOLDERS = ("crossfake", "stages", "presets", ".dvc/plots")
FILES = ("dvc.yaml", "params.yaml", ".dvc/config", ".dvc/.gitignore", ".dvcignore", ".gitignore")


class Study:
    warm = None  # the folder of the `python` that starts stages quickly

    def __init__(self, root):
        self.root = root

    @classmethod
    def create(cls, root, tiny):
        for name in FOLDERS:
            shutil.copytree(ROOT / name, root / name)
        for name in FILES:
            shutil.copy(ROOT / name, root / name)
        study = cls(root)
        if tiny:
            study.shrink()
        for command in ("init", "config user.name test", "config user.email test@example.org"):
            study.run(f"git {command}")
        study.commit()
        return study

    def shrink(self):
        with self.params() as params:
            size = {"people": 6, "clips": 1}
            params["demo"] = {"one": {"swap": "paste", **size}, "two": {"swap": "blend", "seed": 1, **size}}
            params["datasets"] = {
                name: {"root": f"data/demo/{name}", "layout": "celebdf", "looks": False} for name in params["demo"]
            }
            params["train_on"] = {"resnet": ["one"], "ganomaly": ["two"], "selfblend": []}
            for section in ("train", "selfblend"):
                params[section].update(
                    backbone="test_resnet", pretrained=False, freeze_stats=False, image_size=32, batch_size=8, lr=0.001
                )
            params["ganomaly"].update(width=4, image_size=16, batch_size=4, epochs=2)

    def stop_training(self):
        with self.params() as params:
            params["train_on"] = {model: [] for model in params["train_on"]}

    def copy(self, root):
        shutil.copytree(self.root, root, symlinks=True)
        return Study(root)

    def commit(self):
        self.run("git add --all")
        self.run("git commit --message test", **IDENTITY)

    def use_real_python(self):
        self.warm = Path(sys.executable).parent

    def edit(self, name, old, new):
        text = (self.root / name).read_text()
        assert old in text
        (self.root / name).write_text(text.replace(old, new))

    @contextmanager
    def params(self):
        params = self.yaml("params.yaml")
        yield params
        YAML().dump(params, self.root / "params.yaml")

    def yaml(self, name):
        return YAML().load(self.root / name)

    def json(self, name):
        return json.loads((self.root / name).read_text())

    def files(self, *folders):
        paths = (path for folder in folders for path in (self.root / folder).rglob("*") if path.is_file())
        return {path.relative_to(self.root).as_posix(): path.read_bytes() for path in paths}

    def start(self, command, **env):
        # Not the one in the environment, which hides whether __pycache__ invalidates stages.
        env = {key: value for key, value in os.environ.items() if key != "PYTHONDONTWRITEBYTECODE"} | env
        env["PATH"] = os.pathsep.join([str(self.warm), str(Path(sys.executable).parent), env["PATH"]])
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        return subprocess.Popen(shlex.split(command), cwd=self.root, env=env, text=True, **pipes)

    def run(self, command, **env):
        process = self.start(command, **env)
        output = process.communicate()[0]
        assert process.returncode == 0, output
        return output

    def fails(self, command, **env):
        process = self.start(command, **env)
        output = process.communicate()[0]
        assert process.returncode != 0, output
        assert "Traceback" not in output, output
        return output

    def stages_run(self, command):
        """The stages whose command really ran. DVC also says "Running" of some that it then finds cached."""
        return set(re.findall(r"Running stage '(?:\S+:)?(\S+)':\n> ", self.run(command)))
