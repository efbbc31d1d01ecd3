"""What computed a result: the versions, and digests of recproof's own code, which may change within a version."""

import functools
import hashlib
import importlib.metadata
import platform
from pathlib import Path

import recproof


def versions() -> dict[str, str]:
    found = {"recproof": recproof.__version__, "python": platform.python_version()}
    for name in ("numpy", "scipy", "pandas", "torch"):
        for distribution in importlib.metadata.distributions(name=name):
            found.setdefault(name, distribution.version)
    return found


@functools.cache
def source_digest() -> str:
    """Of the Python source, which is the same on every machine that has this code."""
    digest = hashlib.sha256()
    for path in sorted(Path(recproof.__file__).parent.rglob("*.py")):
        digest.update(path.read_bytes())
    return digest.hexdigest()[:16]
