"""Run a user's own Python: load their function, check what it gives, and report its faults as theirs.

Only a study's params can lead here. A model file never does.
"""

import inspect
import linecache
import sys
import sysconfig
import traceback
from collections.abc import Iterator
from contextlib import chdir, contextmanager
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from typing import Any

import numpy as np

from crossfake.core.code import FOLDERS, ROOT
from crossfake.core.errors import UserError, is_out_of_memory

INSTALLED = {"site-packages", "dist-packages", ".cache"}  # the last holds the code that model hubs download


class TheirCode:
    def __init__(self, file: Path, function: str, weights: Path | None) -> None:
        self.file, self.function, self.weights = file.absolute(), function, weights and weights.absolute()
        self.working_directory, self.argv = Path.cwd(), [str(self.file)]
        self.modules_before = set(sys.modules)
        with self.blamed(), self._isolate():
            self.loader = getattr(self._import(), function, None)
            if not callable(self.loader):
                raise UserError(f"{file.name} has no function named {function}.")
            self.made: Any = self.loader(str(self.weights)) if weights else self.loader()
        from crossfake.detectors.base import Detector

        self.is_detector = isinstance(self.made, type) and issubclass(self.made, Detector)
        if not self.is_detector and (isinstance(self.made, type) or not callable(self.made)):
            raise self._fault(
                self.loader,
                f"{function} returned {self.made!r:.60}. Return a callable that scores, or a Detector class.",
            )

    def detector_class(self, name: str) -> Any:
        """Under a name that no detector of ours has, so that its model file is never taken for one of those."""
        members = {"name": f"{name} ({self.file.name})", "__init__": self._isolate()(self.made.__init__)}
        return type(self.made.__name__, (self.made,), members)

    def score(self, images: np.ndarray) -> np.ndarray:
        import torch

        if isinstance(self.made, torch.nn.Module):
            self.made.eval()
        with self.blamed(), self._isolate(), torch.no_grad():
            given = self.made(torch.from_numpy(images))
        try:
            scores = np.array(given.double().cpu().tolist() if isinstance(given, torch.Tensor) else given, float)
        except TypeError, ValueError, RuntimeError:
            raise self._fault(self.made, f"it returned a {type(given).__name__}, and not numbers.") from None
        if scores.shape not in ((len(images),), (len(images), 1)):
            raise self._fault(
                self.made, f"for {len(images)} faces it returned the shape {scores.shape}. Return one score for each."
            )
        if not np.isfinite(scores).all():
            raise self._fault(self.made, "it returned a score that is NaN or infinite.")
        return scores.ravel()

    def imports(self) -> list[Path]:
        """The other files of theirs that have been imported so far."""
        modules = (module for name, module in list(sys.modules.items()) if name not in self.modules_before)
        names = {getattr(module, "__dict__", {}).get("__file__") for module in modules}
        files = {Path(name).resolve() for name in names if isinstance(name, str) and _is_theirs(name)}
        return sorted(files - {self.file.resolve()})

    @contextmanager
    def blamed(self) -> Iterator[None]:
        """An exception that came through their code names the last of their lines that it passed."""
        try:
            yield
        except (Exception, SystemExit) as error:
            if isinstance(error, UserError) or is_out_of_memory(error):
                raise
            places = [(frame.filename, frame.lineno or 1) for frame in traceback.extract_tb(error.__traceback__)]
            if isinstance(error, SyntaxError):
                places.append((error.filename or "", error.lineno or 1))
            problem = f"{type(error).__name__}: {error}"
            if theirs := [place for place in places if _is_theirs(place[0])]:
                raise _at(*theirs[-1], problem) from None
            if isinstance(error, OSError):
                raise
            raise self._fault(getattr(self, "made", None), problem) from None

    @contextmanager
    def _isolate(self) -> Iterator[None]:
        """Give the user's code its own working directory and `sys.argv`, which research code often changes."""
        host_argv, sys.argv = sys.argv, self.argv
        with chdir(self.working_directory):
            try:
                yield
            finally:
                self.working_directory, self.argv, sys.argv = Path.cwd(), sys.argv, host_argv

    def _import(self) -> Any:
        sys.path.insert(0, str(self.file.parent))  # as when Python runs the file
        sys.dont_write_bytecode = True  # which would miss an edit within the same second
        name = self.file.stem if self.file.stem not in sys.modules else f"their_{self.file.stem}"
        if not (spec := spec_from_file_location(name, self.file)) or not spec.loader:
            raise UserError(f"{self.file.name} is not a Python file. Give one whose name ends in .py.")
        sys.modules[name] = module = module_from_spec(spec)
        spec.loader.exec_module(module)
        return module

    def _fault(self, culprit: object, problem: str) -> UserError:
        """At the line that defines `culprit`, or else their function, or else at the top of their file."""
        parts = (getattr(culprit, "forward", None), culprit, type(culprit).__call__, getattr(self, "loader", None))
        codes = (inspect.unwrap(part).__code__ for part in parts if callable(part) and hasattr(part, "__code__"))
        code = next((code for code in codes if _is_theirs(code.co_filename)), None)
        return _at(code.co_filename, code.co_firstlineno, problem) if code else _at(str(self.file), 1, problem)


def _at(file: str, line: int, problem: str) -> UserError:
    source = linecache.getline(file, line).strip()
    return UserError(f"Your model failed in {file}, line {line}: {problem}\n    {source}")


def _is_theirs(file: str) -> bool:
    path = Path(file).resolve()
    ours = (Path(sysconfig.get_path("stdlib")), Path(sys.prefix, "bin"), *(ROOT / name for name in FOLDERS))
    return (
        path.is_file() and not INSTALLED & {*path.parts} and not any(path.is_relative_to(at.resolve()) for at in ours)
    )
