"""Measure how far fake accounts and noisy ratings can move a recommender, offline."""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

# Each public name and the module that has it, imported on first use: `import recproof` loads no library.
_EXPORTS = {
    "InputError": "errors",
    "Ratings": "data",
    "Scale": "data",
    "load": "data",
    "Attack": "protocols",
    "Defense": "protocols",
    "Detector": "protocols",
    "Model": "protocols",
    "Result": "experiments.results",
    "audit": "api.audit",
    "answers": "api.audit",
    "scan": "api.accounts",
    "denoise": "api.accounts",
    "noise_study": "api.papers",
    "reproduce_dst_gan": "api.papers",
    "reproduce_mdm_gansa": "api.papers",
    "save_attack": "api.saved",
    "load_attack": "api.saved",
    "save_fakes": "api.saved",
    "load_result": "api.saved",
    "recommend_groups": "api.groups",
    "reproduce_mc_gsa": "api.papers",
}
_PACKAGES = ("attacks", "data", "defenses", "detectors", "metrics", "models", "ops")

__all__ = list(_EXPORTS)


def __getattr__(name: str) -> Any:
    if name in _EXPORTS:
        return getattr(import_module(f"{__name__}.{_EXPORTS[name]}"), name)
    if name in _PACKAGES:
        return import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*_EXPORTS, *_PACKAGES, "__version__"]
