"""A cell is the unit of a run: computed once, kept as JSON when it finishes, and read back on resuming."""

import json
import sys
from collections.abc import Callable, Hashable
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from recproof.experiments.files import to_json, write_text

T = TypeVar("T")


class Shared:
    """Work that consecutive cells have in common. Each slot keeps only its latest value, which bounds memory."""

    def __init__(self) -> None:
        self._slots: dict[Hashable, tuple[Any, Any]] = {}

    def get(self, slot: Hashable, key: Any, make: Callable[[], T]) -> T:
        """The value that `make` gave for `key`, which must cover everything that the value depends on."""
        if slot not in self._slots or self._slots[slot][0] != key:
            self._slots.pop(slot, None)
            self._slots[slot] = key, make()
        return self._slots[slot][1]


class Cell(NamedTuple):
    """One unit of work.

    `key` is JSON that covers all that the value depends on, beyond the data and the device. `compute` returns JSON
    (NumPy values and NaN are fine). Cells of one `group` run in order in one process and use one `Shared`.
    """

    key: Any
    compute: Callable[[Shared], Any]
    group: Hashable = None


class Task(NamedTuple):
    """A cell that is still to do, its place in its stage, and the file that will keep it, if any."""

    place: int
    cell: Cell
    path: Path | None

    def compute(self, shared: Shared, threads: int) -> str:
        """The cell's record, as JSON even if it is not kept, so that a resumed run equals a fresh one."""
        value = self.cell.compute(shared)
        threads = sys.modules["torch"].get_num_threads() if "torch" in sys.modules else threads
        return to_json({"key": self.cell.key, "threads": threads, "value": value})

    def keep(self, record: str) -> tuple[int, dict[str, Any]]:
        if self.path is not None:
            write_text(self.path, record)
        return self.place, json.loads(record)


def read_record(path: Path | None) -> dict[str, Any] | None:
    """A kept cell; None if it is missing or damaged, so that it is computed again."""
    try:
        record = json.loads(path.read_bytes()) if path else None
    except (OSError, ValueError):
        return None
    return record if isinstance(record, dict) and {"threads", "value"} <= record.keys() else None
