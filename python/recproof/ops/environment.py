"""What was built, and what is in use."""

import platform
from importlib import metadata

from recproof.ops import _native

_LEVELS = {"baseline": "baseline", "v3": "v3 (AVX2)", "v4": "v4 (AVX-512)"}
_PACKAGES = ("recproof", "numpy", "scipy", "torch", "pandas", "duckdb", "scikit-learn")


def environment() -> dict[str, str]:
    facts = {
        "Python": f"{platform.python_version()} on {platform.system()} {platform.machine()}",
        "Packages": ", ".join(f"{name} {_version(name)}" for name in _PACKAGES),
        "CPU kernels built": ", ".join(text for level, text in _LEVELS.items() if _native.is_built(f"_cpu_{level}")),
        "CPU kernels in use": f"{_LEVELS[_native.cpu_level]}, compiled by {_native.cpu.compiler}",
        "Threads": str(_native.cpu.thread_count()),
        "CUDA kernels built": "none",
    }
    if _native.is_built("_cuda"):
        module = _native.load("_cuda")
        major, minor = divmod(module.runtime_version // 10, 100)
        facts["CUDA kernels built"] = f"CUDA {major}.{minor}, architectures {module.architectures}"
    if obstacle := _native.cuda_obstacle():
        return facts | {"GPU": f"not in use: {obstacle}", "--device auto": "cpu"}
    import torch

    card = torch.cuda.get_device_properties()
    gpu = f"{card.name}, compute capability {card.major}.{card.minor}, {card.total_memory / 2**30:.0f} GiB"
    return facts | {"GPU": gpu, "--device auto": "cuda"}


def _version(package: str) -> str:
    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:
        return "(not installed)"
