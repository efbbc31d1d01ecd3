"""A DuckDB that stays offline and quiet, text in the forms that it takes, and its results as arrays."""

import glob
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from recproof.memory import free_memory
from recproof.ops import _native

if TYPE_CHECKING:
    import pandas as pd
    from duckdb import DuckDBPyConnection, DuckDBPyRelation

_LEAST_MEMORY = 1 << 28


def connect(scratch: str) -> "DuckDBPyConnection":
    """It takes at most half the free memory, and keeps the rest of its work in the folder `scratch`."""
    import duckdb

    offline = {"autoinstall_known_extensions": False, "autoload_known_extensions": False}
    room = {"temp_directory": scratch, "memory_limit": f"{max(free_memory() // 2, _LEAST_MEMORY)}B"}
    db = duckdb.connect(config={**offline, **room})
    db.execute("set enable_progress_bar = false")
    db.execute("set streaming_buffer_size = '48MB'")  # Its threads then go on while a batch is copied.
    return db


def stream(rows: "DuckDBPyRelation") -> list[Any]:
    """Each column as an array, or one of text as its distinct texts and each row's position among them.

    Text is numbered a batch at a time, since a Python string per row would cost more than parsing it.
    """
    import duckdb

    reader = _native.load("_reader")
    try:
        return list(reader.read_columns(rows.__arrow_c_stream__()))
    except reader.StreamError as error:
        raise duckdb.Error(str(error)) from error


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
