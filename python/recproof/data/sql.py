"""A DuckDB that stays offline and quiet, and text in the forms that it takes."""

import glob
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from recproof.memory import free_memory

if TYPE_CHECKING:
    import pandas as pd
    from duckdb import DuckDBPyConnection

_LEAST_MEMORY = 1 << 28


def connect(scratch: str) -> "DuckDBPyConnection":
    """It takes at most half the free memory, and keeps the rest of its work in the folder `scratch`."""
    import duckdb

    offline = {"autoinstall_known_extensions": False, "autoload_known_extensions": False}
    room = {"temp_directory": scratch, "memory_limit": f"{max(free_memory() // 2, _LEAST_MEMORY)}B"}
    db = duckdb.connect(config={**offline, **room})
    db.execute("set enable_progress_bar = false")
    return db


def as_objects(column: "pd.Series[Any]") -> "pd.Series[Any]":
    """Text as Python strings, which every DuckDB reads. Where Arrow holds it, equal rows come to share one string."""
    import pandas as pd

    if isinstance(column.array, pd.arrays.ArrowExtensionArray):
        codes, texts = column.factorize()
        return pd.Series(np.array([*texts.tolist(), None], object)[codes], column.index, object, copy=False)
    return column.astype(object)


def quoted(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def literal(path: Path) -> str:
    """A path that DuckDB does not expand as a pattern."""
    return quoted(glob.escape(str(path)))
