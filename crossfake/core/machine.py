"""What belongs to the machine and not to the study: its settings, and the versions of its libraries.

The settings come from the environment, so they never invalidate a stage. Outputs record the library versions. Our own
version is not among them, or a release would change every output.
"""

import ctypes
import gc
import hashlib
import os
import platform
import re
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib.metadata import distributions
from pathlib import Path

from crossfake.core.errors import UserError

LIBRARIES = (
    "av",
    "mtcnn",
    "numpy",
    "opencv-python-headless",
    "openvino",
    "pandas",
    "pillow",
    "pyarrow",
    "scikit-learn",
    "timm",
    "torch",
)

CPU_FIELDS = r"(?m)^(?:model|model name|cpu family|cache size|flags|Features|CPU implementer|CPU part)\s*:.*"
INSTRUCTION_SET_VARIABLES = (
    "ATEN_CPU_CAPABILITY",
    "MKL_ENABLE_INSTRUCTIONS",
    "NPY_DISABLE_CPU_FEATURES",
    "ONEDNN_MAX_CPU_ISA",
    "OPENBLAS_CORETYPE",
    "OPENCV_CPU_DISABLE",
)

NONDETERMINISTIC = "nondeterministic kernels"

job_cores = 1  # in a worker, those that its job may use. It is more only where there are fewer jobs than cores


def whole_number(variable: str) -> int | None:
    value = os.environ.get(variable)
    if value and not (value.isdecimal() and int(value) >= 1):
        raise UserError(f"{variable} is {value!r}. Set it to 1 or more, or unset it.")
    return int(value) if value else None


@cache
def cores() -> int:
    """Those that this process may run on, or fewer if its container has a CPU quota."""
    from joblib import cpu_count

    return int(cpu_count())


def workers() -> int:
    return whole_number("CROSSFAKE_WORKERS") or cores()


def prepare_process() -> None:
    """For a process that works on many pictures, beside PyTorch's threads or beside a process per core."""
    import cv2  # several stages never need it

    cv2.setNumThreads(1)
    if (
        (torch := sys.modules.get("torch"))
        and "OMP_NUM_THREADS" not in os.environ
        and torch.get_num_threads() > cores()
    ):
        torch.set_num_threads(cores())  # it counts the machine's cores, whatever the quota
    # glibc returns each large array to the kernel, which zeroes it again for the next: up to 40% of our time.
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_max = -1, -4
        ctypes.CDLL(None).mallopt(trim_threshold, 2**31 - 1)
        ctypes.CDLL(None).mallopt(mmap_max, 0)


def hasten_exit() -> None:
    """Nothing needs collecting on the way out, except that Triton would then print a page about its leaks."""
    if "triton" not in sys.modules:
        gc.freeze()


@contextmanager
def one_thread_each() -> Iterator[None]:
    """Threads that start meanwhile each run PyTorch on one core, so that no result depends on how many there are."""
    import torch

    before = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(before)


def device(prefer_gpu: bool = True) -> str:
    if not (value := os.environ.get("CROSSFAKE_DEVICE")):
        return _select_device() if prefer_gpu and has_gpu_driver() else "cpu"
    if not (match := re.fullmatch(r"cpu|cuda(?::(\d+))?", value)):
        raise UserError(f"CROSSFAKE_DEVICE is {value!r}. Set it to cpu, cuda or cuda:N, or unset it.")
    if value == "cpu":
        return value
    index = int(match[1] or 0)
    if index >= _gpus():
        raise UserError(f"CROSSFAKE_DEVICE is {value}, but PyTorch sees no such GPU. Set it to cpu, or unset it.")
    if problem := _find_incompatibility(index):
        raise UserError(f"CROSSFAKE_DEVICE is {value}, but {problem}. Set it to cpu, or install a build that can.")
    return value


@cache
def _select_device() -> str:
    """Return the first GPU that this build of PyTorch has kernels for, or else the CPU."""
    for index in range(_gpus()):
        if not (problem := _find_incompatibility(index)):
            return f"cuda:{index}" if index else "cuda"
        print(f"Not using cuda:{index}, because {problem}.", file=sys.stderr)
    return "cpu"


def _find_incompatibility(index: int) -> str | None:
    """A binary (sm_) runs on later GPUs of its major version, and PTX (compute_) on every later GPU."""
    import torch

    major, minor = torch.cuda.get_device_capability(index)
    targets = re.findall(r"(sm|compute)_(\d+)(\d)", " ".join(torch.cuda.get_arch_list()))
    for kind, target_major, target_minor in targets:
        is_later = (major, minor) >= (int(target_major), int(target_minor))
        if is_later and (kind == "compute" or major == int(target_major)):
            return None
    if not targets:  # a build for AMD's GPUs
        return None
    name = torch.cuda.get_device_name(index)
    return f"this build of PyTorch cannot run on {name}, whose compute capability is sm_{major}{minor}"


def has_gpu_driver() -> bool:
    """NVIDIA's, that of Windows' Linux, or AMD's."""
    return any(Path("/dev", name).exists() for name in ("nvidiactl", "dxg", "kfd"))


def _gpus() -> int:
    import torch  # takes seconds, and most stages do without it on a CPU

    return torch.cuda.device_count() if torch.cuda.is_available() else 0


@cache
def library_versions() -> dict[str, str]:
    return {name: next((package.version for package in distributions(name=name)), "absent") for name in LIBRARIES}


def describe_machine(uses_gpu: bool = True) -> str:
    """Name what decides floating-point rounding besides the libraries: the CPU, the thread count and the GPU."""
    cpu_info = Path("/proc/cpuinfo")
    if cpu_info.is_file():
        cpu = sorted(set(re.findall(CPU_FIELDS, cpu_info.read_text())))
    else:
        cpu = [subprocess.run(["sysctl", "-n", "machdep.cpu.brand_string"], capture_output=True, text=True).stdout]
    overrides = [os.environ.get(variable) for variable in INSTRUCTION_SET_VARIABLES]
    digest = hashlib.sha256(repr([cpu, overrides, platform.libc_ver()]).encode()).hexdigest()[:12]
    parts = [f"{platform.machine()} CPU {digest}", f"threads {os.environ.get('OMP_NUM_THREADS') or cores()}"]
    if (selected := device(uses_gpu)) != "cpu":
        import torch

        parts.append(torch.cuda.get_device_name(selected))
        if torch.is_deterministic_algorithms_warn_only_enabled():
            parts.append(NONDETERMINISTIC)
    return ", ".join(parts)
