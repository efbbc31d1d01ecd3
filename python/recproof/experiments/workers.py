"""Computing cells on this machine: in this process, or in several that divide its cores."""

import os
import signal
import threading
import time
from collections.abc import Iterator
from typing import Any

from recproof import ops
from recproof.data import Ratings
from recproof.errors import InputError
from recproof.experiments.cells import Shared, Task
from recproof.experiments.resources import local_room, thread_budget


class Local:
    def __init__(self, jobs: int, device: str) -> None:
        self.jobs = min(jobs, max(2, len(os.sched_getaffinity(0))))  # More would only compete for cores and memory.
        self.device = ops.resolve_device(device)
        self.room = local_room(self.jobs, self.device)

    def finish(
        self, groups: list[list[Task]], ratings: Ratings, shared: Shared
    ) -> Iterator[tuple[int, dict[str, Any]]]:
        """Compute and keep every task, and yield its place and its record."""
        threads = max(1, thread_budget() // self.jobs)
        if self.jobs == 1:
            yield from (task.keep(task.compute(shared, threads)) for group in groups for task in group)
            return
        import joblib
        from joblib.externals.loky import BrokenProcessPool

        setup = {"inner_max_num_threads": threads, "initializer": _follow, "initargs": (os.getpid(),)}
        try:
            with joblib.parallel_config("loky", **setup):
                parallel = joblib.Parallel(self.jobs, return_as="generator_unordered", batch_size=1)
                for finished in parallel(joblib.delayed(_finish)(group, threads) for group in groups):
                    yield from finished
        except BrokenProcessPool as error:
            cause = "was killed, perhaps for lack of memory" if error.__cause__ is None else "cannot load its methods"
            raise InputError(f"a job {cause}; run the command again with --jobs 1") from error


def _finish(group: list[Task], threads: int) -> list[tuple[int, dict[str, Any]]]:
    shared = Shared()
    return [task.keep(task.compute(shared, threads)) for task in group]


def _follow(parent: int) -> None:
    """Leave Ctrl-C to the parent, which stops its jobs, and end with the parent if it is killed."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()
