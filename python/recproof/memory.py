"""How much memory is left."""

import os
import resource
from pathlib import Path

_CGROUP_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def free_memory(jobs: int = 1) -> int:
    """The bytes left for each of `jobs` processes under the limits of the machine, a container and `ulimit -v`."""
    page = os.sysconf("SC_PAGE_SIZE")
    mapped, resident = (int(pages) * page for pages in Path("/proc/self/statm").read_text().split()[:2])
    texts = [path.read_text().strip() for path in map(Path, _CGROUP_LIMITS) if path.exists()]
    physical = min([os.sysconf("SC_PHYS_PAGES") * page, *(int(text) for text in texts if text.isdigit())])
    share, addresses = (physical - resident) // jobs, resource.getrlimit(resource.RLIMIT_AS)[0]
    return min(share, addresses - mapped) if addresses > 0 else share
