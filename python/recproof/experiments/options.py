"""How to run an experiment, as opposed to what to run."""

import dataclasses
import importlib.util
import os
from collections.abc import Callable
from contextlib import ExitStack, closing
from functools import cached_property
from typing import TYPE_CHECKING, Self

from recproof.errors import InputError
from recproof.experiments.resources import Room
from recproof.experiments.workers import Local

if TYPE_CHECKING:
    from recproof.experiments.cluster import Cluster


@dataclasses.dataclass
class RunOptions:
    """Use it in a `with` block, whose end lets go of the folder and the cluster.

    `progress` is called with a stage's name, its finished cells and its total.
    """

    out: str | os.PathLike[str] | None = None
    device: str = "auto"
    jobs: int = 1
    scheduler: str | None = None
    force: bool = False
    progress: Callable[[str, int, int], None] | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.jobs, int) or self.jobs < 1:
            raise InputError(f"jobs must be a whole number of at least 1, not {self.jobs!r}")
        if self.scheduler is not None and self.jobs > 1:
            raise InputError("give jobs or a scheduler, not both: a cluster runs a cell on each of its workers")
        self.held = ExitStack()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.held.close()

    @cached_property
    def workers(self) -> "Local | Cluster":
        if self.scheduler is None:
            return Local(self.jobs, self.device)
        if importlib.util.find_spec("distributed") is None:
            raise InputError("a scheduler needs Dask; install recproof with its extra `cluster`")
        from recproof.experiments.cluster import Cluster

        return self.held.enter_context(closing(Cluster(self.scheduler, self.device)))

    @property
    def room(self) -> Room:
        return self.workers.room
