"""One short script per stage of dvc.yaml, run as `python -m stages.NAME`. This file runs before their slow imports."""

import gc
import os

import crossfake.core.code  # noqa: F401  # reads the code as it is now
from crossfake.jobs.watchdog import exit_with_parent

# Importing PyTorch makes a million lasting objects. Searching them for garbage takes a quarter of a stage's start.
gc.set_threshold(200_000)

if "DVC_ROOT" in os.environ:  # DVC leaves its stage running when it is killed
    exit_with_parent()
