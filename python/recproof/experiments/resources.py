"""What a machine offers a run, and whether a piece of work fits in it."""

import logging
import os
from collections.abc import Mapping
from dataclasses import dataclass, field

from recproof.data import Ratings
from recproof.errors import InputError
from recproof.memory import free_memory
from recproof.protocols import Method

_BYTES_PER_RATING = 80  # The data, its split, a poisoned copy and the ranker's index, with their temporaries.
_WORTH_SAYING = 10**9

log = logging.getLogger(__name__)


def thread_budget() -> int:
    """The threads that all jobs share: OMP_NUM_THREADS if it is set, else the cores that this process may use."""
    import joblib

    wanted = os.environ.get("OMP_NUM_THREADS", "")
    return int(wanted) if wanted.isdigit() and int(wanted) else joblib.cpu_count()


@dataclass
class Room:
    """The bytes that each of `jobs` processes may take: on the host, and on the GPU if the run uses one."""

    host: int
    card: int | None = None
    jobs: int = 1
    announced: set[str] = field(default_factory=set)


def local_room(jobs: int = 1, device: str = "cpu") -> Room:
    """What this process has left under the machine's memory, its container's limit and its address-space limit."""
    host, card = free_memory(jobs), None
    if device == "cuda":
        import torch

        card = torch.cuda.get_device_properties().total_memory // jobs
    return Room(max(host, 0), card, jobs)


def check_memory(what: str, needed: int, room: Room | None = None, on_card: int = 0) -> None:
    """Refuse work that peaks at `needed` bytes, `on_card` of which go to the GPU if there is one, if it cannot fit."""
    room = room or local_room()
    for place, wanted, free in (("", needed, room.host), (" on the GPU", on_card, room.card)):
        if free is not None and wanted > free:
            where, remedy = (
                (f" for each of {room.jobs} jobs", "fewer jobs") if room.jobs > 1 else ("", "another method")
            )
            raise InputError(
                f"{what} needs about {wanted / 1e9:,.1f} GB{place}, and there is room for {free / 1e9:,.1f} GB{where};"
                f" use {remedy} or a subset of the data"
            )


def admit(ratings: Ratings, methods: Mapping[str, Method], room: Room | None = None) -> None:
    """Refuse methods, by label, that cannot work on the data or cannot fit in memory together. Log the large ones."""
    room = room or local_room()
    for method in methods.values():
        method.check(ratings)
    needs = {label: method.memory(*ratings.shape, ratings.nnz) for label, method in methods.items()}
    on_card = sum(needs[label] for label, method in methods.items() if method.uses_gpu)
    check_memory(" with ".join(methods), sum(needs.values()) + _BYTES_PER_RATING * ratings.nnz, room, on_card)
    for label, needed in needs.items():
        if needed >= _WORTH_SAYING and label not in room.announced:
            room.announced.add(label)
            log.info("%s will take up to %.1f GB", label, needed / 1e9)
