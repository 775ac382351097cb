"""Make a study with its own copy of the code, so that installing another release cannot change its results."""

import shutil
import subprocess
from pathlib import Path

from crossfake.core.code import FOLDERS, ROOT
from crossfake.core.errors import UserError
from crossfake.core.files import read_json, write_json, write_whole
from crossfake.study import paths
from crossfake.study.params import first_params
from crossfake.study.release import RECORD, describe_release, release_files

README = """# A crossfake study

This study runs its own copy of the code, in `crossfake/` and `stages/`. `crossfake --version` names its release, and
`crossfake upgrade` [brings it to a newer one](docs/upgrading.md).

```sh
dvc repro    # with the Python that crossfake is installed in
make repro   # or in a .venv of its own, with the versions pinned in requirements.txt
```

Then open `plots/report.html`. The demo runs until you [add a dataset](docs/datasets.md). `params.yaml` holds the
[settings](docs/parameters.md), and [Sharing](docs/sharing.md) shows how a colleague gets the results.
"""


def init_study(folder: Path) -> None:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise UserError(f"{folder} is not an empty folder. Name a new one.")
    if not shutil.which("git"):
        raise UserError("A study needs git, which is not installed.")
    if any(folder.resolve().is_relative_to(ROOT / name) for name in FOLDERS):
        raise UserError(f"{folder} is inside crossfake's own code. Name a folder elsewhere.")
    files = release_files()
    for name, content in files.items():
        write_whole(folder / name, content)
    # If this code is itself a study's, its record tells which of the files are the user's or were edited.
    write_json(read_json(ROOT / RECORD) if (ROOT / RECORD).is_file() else describe_release(files), folder / RECORD)
    write_whole(folder / paths.PARAMS, first_params(folder / "presets"))
    write_whole(folder / "README.md", README)
    for command in (["init", "--quiet"], ["add", "--all"]):
        subprocess.run(["git", *command], cwd=folder, check=True)
    if subprocess.run(["git", "commit", "--message", "Start a study"], cwd=folder, capture_output=True).returncode:
        print("Git made no first commit; it may not know your name yet. Commit before you run experiments.")
    print(f"Made a study in {folder}. Go there and run: dvc repro")
