"""The result of an experiment, and the folder that holds it."""

import hashlib
import json
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from recproof.errors import InputError
from recproof.experiments.files import claim, read_csv, to_csv, to_json, write_texts
from recproof.metrics.intervals import mean_interval

FORMAT = 1
MANIFEST, TABLE, REPORT = "manifest.json", "results.csv", "report.html"


def summarize(
    table: pd.DataFrame,
    by: Sequence[str],
    measures: Sequence[str],
    bounds: Mapping[str, Sequence[float]] | None = None,
    repeat: Sequence[str] = ("seed",),
) -> pd.DataFrame:
    """A row per combination of `by`, with each measure's mean, and its 95% interval as `_low` and `_high`.

    Rows that share the `repeat` columns are not independent, so they are averaged first. `bounds` cuts the intervals.
    """
    by, measures = list(by), list(measures)
    repeats = table.groupby([*dict.fromkeys([*by, *repeat])], sort=False, dropna=False)[measures].mean().reset_index()
    rows = []
    for key, group in repeats.groupby(by, sort=False, dropna=False) if by else [((), repeats)]:
        row = dict(zip(by, key, strict=True))
        for name, values in zip(measures, group[measures].to_numpy(float).T, strict=True):
            low, high = (bounds or {}).get(name, (-np.inf, np.inf))
            row |= zip((name, f"{name}_low", f"{name}_high"), mean_interval(values, (low, high)), strict=True)
        rows.append(row)
    return pd.DataFrame(rows)


@dataclass(frozen=True, eq=False)
class Result:
    """What an experiment measured. `table` has a row per cell and seed; `tables` holds any further ones by name."""

    table: pd.DataFrame
    manifest: dict[str, Any]
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    render: Callable[["Result"], str] | None = None  # Makes the report; `recproof.api` supplies it.
    source: Path | None = None  # The file that the ratings came from.

    @property
    def settings(self) -> dict[str, Any]:
        return self.manifest["settings"]

    def summary(
        self, by: str | Sequence[str] | None = None, measures: str | Sequence[str] | None = None
    ) -> pd.DataFrame:
        """Means with 95% intervals over the repeats, in columns `name`, `name_low` and `name_high`.

        By default there is a row for each cell of the grid; a shorter `by` averages over the rest.
        """
        layout = self.manifest["summary"]
        by = layout["by"] if by is None else self._columns(by)
        if measures is None:
            keys = {*by, *layout["by"], *layout["repeat"]}
            measures = [str(name) for name in self.table.select_dtypes("number") if name not in keys]
        return summarize(self.table, by, self._columns(measures), layout["bounds"], layout["repeat"])

    def _columns(self, names: str | Sequence[str]) -> list[str]:
        listed = [names] if isinstance(names, str) else list(names)
        if unknown := [name for name in listed if name not in self.table]:
            raise InputError(f"the table has no column {unknown[0]!r}; it has {', '.join(self.table.columns)}")
        return listed

    def save(self, folder: str | os.PathLike[str], *, force: bool = False) -> None:
        """Write results.csv, manifest.json and report.html. Results of other settings or data need `force`."""
        folder = Path(folder)
        tables = {TABLE: self.table} | {f"{name}.csv": table for name, table in self.tables.items()}
        texts = {name: to_csv(table) for name, table in tables.items()}
        files = {
            name: {"sha256": _sha256(texts[name].encode()), "columns": dict(table.dtypes.astype(str))}
            for name, table in tables.items()
        }
        # The manifest goes first: it claims the folder for these settings, and its digests expose a cut-off save.
        texts = {MANIFEST: to_json(self.manifest | {"files": files}, indent=2) + "\n"} | texts
        with claim(folder):
            check_folder(folder, self.manifest, self.source, force, list(tables))
            texts |= {REPORT: self.render(self)} if self.render else {}
            stale = [
                path for path in _saved_tables(folder) if path.name not in tables and path.resolve() != self.source
            ]
            write_texts({folder / name: text for name, text in texts.items()}, remove=[folder / REPORT, *stale])

    def __repr__(self) -> str:
        return f"<Result of {self.manifest['experiment']} on {self.manifest['data']['name']}: {len(self.table)} rows>"


def check_folder(
    folder: Path, manifest: dict[str, Any], source: Path | None, force: bool, tables: Sequence[str] = (TABLE,)
) -> None:
    """Refuse a folder where saving would replace the input or, without `force`, anything but this same run."""
    present = [path for name in (MANIFEST, *tables, REPORT) if (path := folder / name).exists()]
    if source is not None and source.exists() and any(map(source.samefile, present)):
        raise InputError(f"{source} is the input, and saving to {folder} would replace it; choose another folder")
    if force or not present:
        return
    try:
        old = _read_manifest(folder)
    except InputError:
        raise InputError(f"{present[0]} is in the way; choose another folder, or replace it with --force") from None
    was, now = _identity(old), _identity(manifest)
    if changed := [name for name in was | now if was.get(name) != now.get(name)]:
        raise InputError(
            f"{folder} holds results that differ in {', '.join(changed)};"
            " choose another folder, or replace them with --force"
        )


def read_result(folder: str | os.PathLike[str]) -> Result:
    folder = Path(folder)
    manifest, tables = _read_manifest(folder), {}
    for name, file in manifest.pop("files").items():
        path = folder / Path(name).name
        if not path.is_file() or _sha256(path.read_bytes()) != file["sha256"]:
            raise InputError(f"{path} is missing, edited or from an interrupted save; run the same command again")
        tables[path.stem] = read_csv(path, file["columns"])
    return Result(tables.pop(Path(TABLE).stem), manifest, tables)


def _saved_tables(folder: Path) -> list[Path]:
    """The tables that an earlier save left in the folder, and that nobody has edited since."""
    try:
        files = _read_manifest(folder).get("files", {})
    except InputError:
        return []
    digests = {folder / Path(name).name: file["sha256"] for name, file in files.items()}
    return [path for path, saved in digests.items() if path.is_file() and _sha256(path.read_bytes()) == saved]


def _identity(manifest: dict[str, Any]) -> dict[str, Any]:
    run = {"experiment": manifest["experiment"], "data": manifest["data"]["sha256"], "device": manifest["device"]}
    versions = manifest["versions"]
    return run | {"the build of recproof": versions.get("build", versions["recproof"])} | manifest["settings"]


def _read_manifest(folder: Path) -> dict[str, Any]:
    path = folder / MANIFEST
    try:
        manifest = json.loads(path.read_bytes())
        if manifest["format"] == FORMAT:
            _identity(manifest)
            return manifest
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"{path} is not the manifest of a recproof result") from error
    raise InputError(f"{path} has format {manifest['format']}, and this version of recproof reads format {FORMAT}")


def _sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
