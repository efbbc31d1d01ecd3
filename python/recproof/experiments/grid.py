"""The runner behind every experiment: cells that are computed once, kept as they finish, and resumed."""

import dataclasses
import hashlib
import importlib.metadata
import inspect
import json
import numbers
import os
import platform
import sys
import uuid
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import joblib
import pandas as pd

import recproof
from recproof import ops
from recproof.data import Ratings
from recproof.errors import InputError
from recproof.experiments.files import to_json, write_text
from recproof.experiments.resources import thread_budget
from recproof.experiments.results import FORMAT, Result, check_folder, make_folder
from recproof.protocols import Method

T = TypeVar("T")


def digest(value: Any) -> str:
    return hashlib.sha256(to_json(value, sort_keys=True).encode()).hexdigest()


def derive_seed(*key: Any) -> int:
    """A 31-bit seed that depends on these JSON values alone, such as `(seed, "split")`.

    Keep the data's hash and the rest of the grid out of the key, so that neither the test ratings nor another cell can
    change a fit.
    """
    return int(digest(key)[:8], 16) >> 1


def describe(method: Method) -> dict[str, Any]:
    """What identifies an unfitted method in a cell's key and in the manifest.

    A user's own class adds a hash of its state and its source file, so that an edit never meets an old cell.
    """
    inner = getattr(method, "wrapped", method)
    kind = type(inner)
    description: dict[str, Any] = {"class": f"{kind.__module__}.{kind.__qualname__}"}
    if kind.__module__.startswith("recproof."):
        return description | {"settings": json.loads(json.dumps(method.settings(), default=_setting))}
    try:
        fingerprint = joblib.hash([inner, Path(inspect.getfile(kind)).read_bytes()])
    except Exception:  # No source, or no way to read its state: nothing shows that an old cell is the same.
        fingerprint = uuid.uuid4().hex
    return description | {"settings": {k: repr(v) for k, v in method.settings().items()}, "fingerprint": fingerprint}


def _setting(value: Any) -> Any:
    """A setting that JSON cannot hold; it may be a method itself, and the user's own."""
    return describe(value) if isinstance(value, Method) else repr(value)


def seed_range(seed: int, seeds: int) -> range:
    """The seeds of a run's repeats."""
    if not (isinstance(seed, numbers.Integral) and isinstance(seeds, numbers.Integral) and seeds >= 1):
        raise InputError(f"seed must be a whole number and seeds a count of at least 1, not {seed!r} and {seeds!r}")
    return range(seed, seed + seeds)


@dataclasses.dataclass
class RunOptions:
    """How to run, as opposed to what. `progress` is called with a stage's name, its finished cells and its total."""

    out: str | os.PathLike[str] | None = None
    device: str = "auto"
    jobs: int = 1
    force: bool = False
    progress: Callable[[str, int, int], None] | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.jobs, int) or self.jobs < 1:
            raise InputError(f"jobs must be a whole number of at least 1, not {self.jobs!r}")
        self.jobs = min(self.jobs, max(2, joblib.cpu_count()))  # More would only compete for cores and memory.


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


class Grid:
    """One run of an experiment. It refuses, before any work, a device that is missing or a folder that is taken."""

    def __init__(self, experiment: str, ratings: Ratings, settings: Mapping[str, Any], options: RunOptions) -> None:
        self.ratings, self.options = ratings, options
        self.device = ops.resolve_device(options.device)
        self.threads: set[int] = set()
        self.shared = Shared()
        self._finished: dict[str, dict[str, Any]] = {}  # By name, for a later stage that has the same cell.
        users, items = ratings.shape
        self.manifest = {
            "format": FORMAT,
            "experiment": experiment,
            "settings": json.loads(to_json(settings)),
            "data": {
                "name": ratings.name,
                "sha256": ratings.digest,
                "users": users,
                "items": items,
                "ratings": ratings.nnz,
                "synthetic": ratings.synthetic,
                "description": ratings.describe(),
            },
            "device": self.device,
            "versions": _versions(),
        }
        if options.out is not None:
            check_folder(Path(options.out), self.manifest, ratings.source, options.force)

    def run(self, cells: Sequence[Cell], stage: str = "cells") -> list[Any]:
        """Each cell's value, read from the output folder or else computed. Call it once for each stage."""
        names, out = [self._name(cell) for cell in cells], self.options.out
        paths = [None if out is None else Path(out) / "cells" / f"{name}.json" for name in names]
        known = (self._finished.get(name) or _read(path) for name, path in zip(names, paths, strict=True))
        records = {index: record for index, record in enumerate(known) if record is not None}
        groups: dict[Hashable, list[tuple[int, Cell, Path | None]]] = {}
        for index, cell in enumerate(cells):
            if index not in records:
                groups.setdefault(object() if cell.group is None else cell.group, []).append(
                    (index, cell, paths[index])
                )
        if groups and self.options.out is not None:
            make_folder(Path(self.options.out) / "cells")
        report = self.options.progress or (lambda *_: None)
        report(stage, len(records), len(cells))
        for index, record in self._compute(list(groups.values())):
            records[index] = record
            report(stage, len(records), len(cells))
        self._finished |= {names[index]: record for index, record in records.items()}
        self.threads |= {record["threads"] for record in records.values()}
        return [records[index]["value"] for index in range(len(cells))]

    def result(
        self,
        rows: Sequence[Mapping[str, Any]] | pd.DataFrame,
        by: Sequence[str],
        *,
        repeat: Sequence[str] = ("seed",),
        bounds: Mapping[str, tuple[float, float]] | None = None,
        tables: Mapping[str, pd.DataFrame] | None = None,
    ) -> Result:
        """The result, unsaved. Its summary has a row per `by` and intervals over `repeat`, cut to `bounds`."""
        summary = {"by": list(by), "repeat": list(repeat), "bounds": {k: list(v) for k, v in (bounds or {}).items()}}
        manifest = self.manifest | {"threads_per_cell": sorted(self.threads), "summary": summary}
        return Result(pd.DataFrame(rows), manifest, dict(tables or {}), source=self.ratings.source)

    def _name(self, cell: Cell) -> str:
        key = [FORMAT, recproof.__version__, self.manifest["experiment"], self.ratings.digest, self.device, cell.key]
        return digest(key)[:32]

    def _compute(self, groups: list[list[tuple[int, Cell, Path | None]]]) -> Iterator[tuple[int, dict[str, Any]]]:
        budget = thread_budget()
        if self.options.jobs == 1:
            for group in groups:
                for index, cell, path in group:
                    yield index, _finish(cell, path, self.shared, budget)
        elif groups:
            threads = max(1, budget // self.options.jobs)
            with joblib.parallel_config("loky", inner_max_num_threads=threads):
                parallel = joblib.Parallel(self.options.jobs, return_as="generator_unordered", batch_size=1)
                for finished in parallel(joblib.delayed(_finish_group)(group, threads) for group in groups):
                    yield from finished


def _finish_group(group: list[tuple[int, Cell, Path | None]], threads: int) -> list[tuple[int, dict[str, Any]]]:
    shared = Shared()
    return [(index, _finish(cell, path, shared, threads)) for index, cell, path in group]


def _finish(cell: Cell, path: Path | None, shared: Shared, threads: int) -> dict[str, Any]:
    """Compute and keep a cell. The value passes through JSON either way, so a resumed run equals a fresh one."""
    value = cell.compute(shared)
    threads = sys.modules["torch"].get_num_threads() if "torch" in sys.modules else threads
    text = to_json({"key": cell.key, "threads": threads, "value": value})
    if path is not None:
        write_text(path, text)
    return json.loads(text)


def _read(path: Path | None) -> dict[str, Any] | None:
    """A kept cell; None if it is missing or damaged, so that it is computed again."""
    try:
        record = json.loads(path.read_bytes()) if path else None
    except (OSError, ValueError):
        return None
    return record if isinstance(record, dict) and {"threads", "value"} <= record.keys() else None


def _versions() -> dict[str, str]:
    versions = {"recproof": recproof.__version__, "python": platform.python_version()}
    for name in ("numpy", "scipy", "pandas", "torch"):
        for distribution in importlib.metadata.distributions(name=name):
            versions.setdefault(name, distribution.version)
    return versions
