"""Files that appear whole or not at all, and tables that a spreadsheet opens safely."""

import json
import os
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from recproof.data import Ratings
from recproof.data.spreadsheet import escape
from recproof.errors import InputError


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A file to write, which then replaces `path` in one step. It creates the folder."""
    partial = path.with_name(f".{path.name}.{uuid.uuid4().hex}.partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield partial
            with partial.open("rb") as file:
                os.fsync(file.fileno())
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror or error}") from error


def write_text(path: Path, text: str) -> None:
    with replacing(path) as partial:
        partial.write_bytes(text.encode())


def check_output(path: Path, ratings: Ratings | None, force: bool, also_read: Any = None) -> None:
    """Refuse to write over the file that `ratings` came from, or `also_read`, or over any other without `force`."""
    if path.is_dir():
        raise InputError(f"{path} is a folder; name a file to write")
    if path.exists():
        for source in (None if ratings is None else ratings.source, also_read):
            read = Path(source).expanduser() if isinstance(source, str | os.PathLike) else None
            if read and read.exists() and path.samefile(read):
                raise InputError(f"{path} is the input; choose another output")
        if not force:
            raise InputError(f"{path} exists; choose another output, or replace it with --force")


def to_json(value: Any, **options: Any) -> str:
    """JSON that takes NumPy values too."""
    return json.dumps(value, default=_plain, **options)


def _plain(value: Any) -> Any:
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    raise TypeError(f"{type(value).__name__} is not a JSON value")


def spreadsheet_safe(table: pd.DataFrame) -> pd.DataFrame:
    """The table with an apostrophe before any text that a spreadsheet would run as a formula."""
    safe = table.copy(deep=False)
    for name in table.select_dtypes(exclude=["number", "bool"]):
        codes, values = pd.factorize(table[name])
        escaped = [escape(value) if isinstance(value, str) else value for value in values]
        safe[name] = np.array([*escaped, None], object)[codes]
    return safe.rename(columns=lambda name: escape(str(name)))


def to_csv(table: pd.DataFrame) -> str:
    return spreadsheet_safe(table).to_csv(index=False, lineterminator="\n")


def read_csv(path: Path, dtypes: Mapping[str, str]) -> pd.DataFrame:
    """The inverse of `to_csv`, given each column's type."""
    # Python's own parser reads floats back to the bit, which pandas' does not in every version.
    floats = {name: dtype for name, dtype in dtypes.items() if dtype.startswith("float")}
    types = dict(dtypes) | dict.fromkeys(floats, "object")
    table = pd.read_csv(path, header=0, names=list(dtypes), dtype=types, keep_default_na=False, na_values=[""])
    table = table.astype(floats)
    for name in table.select_dtypes(exclude=["number", "bool"]):
        if table[name].notna().any():
            table[name] = table[name].str.removeprefix("'")
    return table
