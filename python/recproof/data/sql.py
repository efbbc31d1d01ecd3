"""A DuckDB that stays offline and quiet, and text that is safe in its SQL."""

import glob
from pathlib import Path
from typing import TYPE_CHECKING

from recproof.memory import free_memory

if TYPE_CHECKING:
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


def quoted(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def literal(path: Path) -> str:
    """A path that DuckDB does not expand as a pattern."""
    return quoted(glob.escape(str(path)))
