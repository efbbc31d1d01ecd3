"""Finds the compiled back ends: a CPU module for this processor, and the CUDA module if it can run."""

import functools
import importlib
import importlib.util
import os
import sys
from types import ModuleType

from recproof.errors import InputError


def load(name: str) -> ModuleType:
    try:
        return importlib.import_module(f"recproof.ops.{name}")
    except ImportError as error:
        if "libgomp" in str(error):
            raise ImportError("recproof needs OpenMP: install libgomp1 (Debian, Ubuntu) or libgomp (Fedora)") from error
        raise


def is_built(name: str) -> bool:
    return importlib.util.find_spec(f"recproof.ops.{name}") is not None


cpu_levels: list[str] = load("_cpu_baseline").runnable_levels()
cpu_level = os.environ.get("RECPROOF_CPU_LEVEL") or cpu_levels[-1]
if cpu_level not in cpu_levels:
    raise InputError(f"RECPROOF_CPU_LEVEL is {cpu_level!r}, but this processor runs only {', '.join(cpu_levels)}")

cpu = load(f"_cpu_{cpu_level}")
# What runs the common kernels on arrays in host memory. The tests put each level and the emulator here in turn.
host = cpu


def _after_fork() -> None:
    """torch shares OpenMP's threads with the kernels, and in a forked child it would wait for them forever."""
    if torch := sys.modules.get("torch"):
        torch.set_num_threads(1)


os.register_at_fork(after_in_child=_after_fork)


def cuda_obstacle() -> str | None:
    """Why the CUDA kernels cannot run here, or None."""
    if not is_built("_cuda"):
        return "this build has no CUDA kernels; reinstall recproof with nvcc on the PATH"
    module = load("_cuda")
    driver, needed = module.driver_version() // 1000, module.runtime_version // 1000
    if driver == 0:
        return "no NVIDIA driver was found"
    if driver < needed:
        return f"the NVIDIA driver supports CUDA {driver}, and this build needs {needed}"
    if module.device_count() == 0:
        return "no GPU is visible"
    import torch

    if not torch.cuda.is_available():
        return f"torch {torch.__version__} cannot use the GPU; install a CUDA build of torch"
    if torch.cuda.get_device_capability() < (8, 0):
        return f"the GPU ({torch.cuda.get_device_name()}) is older than compute capability 8.0"
    return None


@functools.cache
def cuda() -> ModuleType:
    if obstacle := cuda_obstacle():
        raise InputError(f"CUDA is not available: {obstacle}")
    return load("_cuda")


def resolve_device(device: str) -> str:
    """Turn "auto" into "cuda" where that works, else "cpu". Asking for "cuda" without it says what is missing."""
    if device == "auto":
        return "cpu" if cuda_obstacle() else "cuda"
    if device == "cuda":
        cuda()
    elif device != "cpu":
        raise InputError(f"device must be auto, cpu or cuda, not {device!r}")
    return device
