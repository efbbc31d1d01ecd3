"""What computed a result: the versions, and digests of recproof's own code, which may change within a version."""

import functools
import hashlib
import importlib.metadata
import platform
from collections.abc import Iterable
from pathlib import Path

import recproof
from recproof.ops import _native


def versions() -> dict[str, str]:
    found = {"recproof": recproof.__version__, "build": _build_digest(), "python": platform.python_version()}
    for name in ("numpy", "scipy", "pandas", "torch"):
        for distribution in importlib.metadata.distributions(name=name):
            found.setdefault(name, distribution.version)
    return found


@functools.cache
def source_digest() -> str:
    """Of the Python source, which is the same on every machine that has this code."""
    return _digest(Path(recproof.__file__).parent.rglob("*.py"))


@functools.cache
def _build_digest() -> str:
    """Of the source and the compiled kernels."""
    return source_digest() + _digest(Path(str(_native.cpu.__file__)).parent.glob("_c*.so"))


def _digest(paths: Iterable[Path]) -> str:
    digest = hashlib.sha256()
    for path in sorted(paths):
        digest.update(path.read_bytes())
    return digest.hexdigest()[:12]
