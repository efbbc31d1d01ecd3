"""The runner behind every experiment: cells that are computed once, kept as they finish, and resumed."""

import hashlib
import inspect
import json
import numbers
import uuid
from collections.abc import Hashable, Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from recproof.data import Ratings
from recproof.errors import InputError
from recproof.experiments.cells import Cell, Shared, Task, read_record
from recproof.experiments.files import claim, to_json
from recproof.experiments.options import RunOptions
from recproof.experiments.provenance import versions
from recproof.experiments.results import FORMAT, Result, check_folder
from recproof.foreign import Foreign
from recproof.protocols import Method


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
    inner = method.wrapped if isinstance(method, Foreign) else method
    kind = type(inner)
    description: dict[str, Any] = {"class": f"{kind.__module__}.{kind.__qualname__}"}
    if kind.__module__.startswith("recproof."):
        return description | {"settings": json.loads(json.dumps(method.settings(), default=_setting))}
    import joblib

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


class Grid:
    """One run of an experiment. It refuses, before any work, a device that is missing or a folder that is taken."""

    def __init__(self, experiment: str, ratings: Ratings, settings: Mapping[str, Any], options: RunOptions) -> None:
        self.ratings, self.options = ratings, options
        self.device = options.workers.device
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
            "versions": versions(),
        }
        if options.out is not None:
            options.held.enter_context(claim(Path(options.out)))
            check_folder(Path(options.out), self.manifest, ratings.source, options.force)

    def run(self, cells: Sequence[Cell], stage: str = "cells") -> list[Any]:
        """Each cell's value, read from the output folder or else computed. Call it once for each stage."""
        names, out = [self._name(cell) for cell in cells], self.options.out
        paths = [None if out is None else Path(out) / "cells" / f"{name}.json" for name in names]
        known = (self._finished.get(name) or read_record(path) for name, path in zip(names, paths, strict=True))
        records = {index: record for index, record in enumerate(known) if record is not None}
        groups: dict[Hashable, list[Task]] = {}
        for index, cell in enumerate(cells):
            if index not in records:
                group = object() if cell.group is None else cell.group
                groups.setdefault(group, []).append(Task(index, cell, paths[index]))
        report = self.options.progress or (lambda *_: None)
        report(stage, len(records), len(cells))
        if groups:
            for index, record in self.options.workers.finish(list(groups.values()), self.ratings, self.shared):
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
        key = [
            self.manifest["versions"]["build"],
            self.manifest["experiment"],
            self.ratings.digest,
            self.device,
            cell.key,
        ]
        return digest(key)[:32]
