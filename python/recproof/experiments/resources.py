"""What this machine offers a run."""

import os
import resource
from collections.abc import Mapping
from pathlib import Path

from recproof.data import Ratings
from recproof.errors import InputError
from recproof.protocols import Method

_BYTES_PER_RATING = 80  # The data, its split, a poisoned copy and the ranker's index, with their temporaries.
_CGROUP_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def thread_budget() -> int:
    """The threads that all jobs share: OMP_NUM_THREADS if it is set, else the cores that this process may use."""
    import joblib

    wanted = os.environ.get("OMP_NUM_THREADS", "")
    return int(wanted) if wanted.isdigit() and int(wanted) else joblib.cpu_count()


def memory_limit() -> int:
    """The least of the machine's memory, its container's limit and this process's address-space limit, in bytes."""
    limits = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"), resource.getrlimit(resource.RLIMIT_AS)[0]]
    texts = [path.read_text().strip() for path in map(Path, _CGROUP_LIMITS) if path.exists()]
    return min(limit for limit in limits + [int(text) for text in texts if text.isdigit()] if limit > 0)


def check_memory(what: str, needed: int, jobs: int = 1) -> None:
    """Refuse `jobs` copies at once of work that peaks at `needed` bytes, if they cannot fit."""
    if needed * jobs > (limit := memory_limit()):
        where, remedy = (f" in each of {jobs} jobs", "fewer jobs") if jobs > 1 else ("", "another method")
        raise InputError(
            f"{what} needs about {needed / 1e9:,.1f} GB{where}, and the limit here is {limit / 1e9:,.1f} GB;"
            f" use {remedy} or a subset of the data"
        )


def admit(ratings: Ratings, methods: Mapping[str, Method], jobs: int = 1) -> None:
    """Refuse methods, by label, that cannot work on the data or cannot fit in memory together."""
    for method in methods.values():
        method.check(ratings)
    needed = sum(method.memory(*ratings.shape, ratings.nnz) for method in methods.values())
    check_memory(" with ".join(methods), needed + _BYTES_PER_RATING * ratings.nnz, jobs)
