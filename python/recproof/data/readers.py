"""Open a file, told by its content, or a DataFrame as a `Table`. Nothing here knows ratings."""

import csv
import errno
import gzip
import re
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from os import PathLike
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING, Any

from recproof.data.delimited import TOO_MANY_CELLS, TextTable, open_text
from recproof.data.frames import FrameTable, workbook_table
from recproof.data.layout import SAMPLE_ROWS
from recproof.data.names import matches
from recproof.data.sql import connect, literal, quoted
from recproof.data.table import Table, typed_table
from recproof.errors import InputError

if TYPE_CHECKING:
    import pandas as pd
    from duckdb import DuckDBPyConnection

NOT_TEXT = "it is not UTF-8 text; save it as UTF-8"
NO_MEMORY = "it does not fit in memory; use a part of it"


@contextmanager
def open_table(source: "str | PathLike[str] | pd.DataFrame", roles: Sequence[str]) -> Iterator[Table]:
    """The table in a file or a DataFrame, usable inside the block. Whatever cannot be read raises `InputError`.

    Where a file holds several tables, it is the one with columns of these roles.
    """
    import duckdb
    import pandas as pd

    if not isinstance(source, str | PathLike | pd.DataFrame):
        kind = f"{type(source).__module__.partition('.')[0]}.{type(source).__name__}".removeprefix("builtins.")
        raise InputError(f"cannot read a {kind}: give a path or a pandas DataFrame")
    name = "DataFrame" if isinstance(source, pd.DataFrame) else "/dev/stdin" if str(source) == "-" else str(source)
    try:
        with tempfile.TemporaryDirectory() as scratch, connect(scratch) as db:
            if isinstance(source, pd.DataFrame):
                yield FrameTable(name, db, source)
            else:
                path = Path(source if name != "/dev/stdin" else name).expanduser().absolute()
                yield _file(name, db, path, roles, Path(scratch))
    except UnicodeError as error:
        raise InputError(f"{name}: {NOT_TEXT}") from error
    except MemoryError as error:
        raise InputError(f"{name}: {NO_MEMORY}") from error
    except duckdb.Error as error:
        raise InputError(name + _explain(str(error))) from error
    except (OSError, EOFError, zlib.error, zipfile.BadZipFile, csv.Error) as error:
        full = "; it is unpacked in the folder that TMPDIR names" * (getattr(error, "errno", 0) == errno.ENOSPC)
        raise InputError(f"{name}: {getattr(error, 'strerror', None) or error}{full}") from error


def _file(name: str, db: "DuckDBPyConnection", path: Path, roles: Sequence[str], scratch: Path) -> Table:
    if path.is_dir():
        raise InputError(f"{name}: it is a folder; name the file in it")
    if not path.is_file():  # a pipe can be read only once
        path = _copy(open, path, scratch / "piped")
    if _peek(path, 0, 2) == b"\x1f\x8b":  # DuckDB would read it on one thread, and without its checksum
        path = _copy(gzip.open, path, scratch / "unzipped")
    magic = _peek(path, 0, 4)
    if magic == b"PK\x03\x04":
        return _archive(name, db, path, roles, scratch)
    if magic == b"PAR1":
        rows = db.sql(f"from read_parquet({literal(path)}, hive_partitioning = false)")
        return typed_table(name, db, rows, len(rows))
    with open_text(path) as file:
        lines = list(islice(file, SAMPLE_ROWS))
    text = "".join(lines)
    if stray := re.search("[\0\udc80-\udcff]", text):
        row = text.count("\n", 0, stray.start()) + 1
        raise InputError(f"{name}, row {row}: {NOT_TEXT}" + " text, Parquet or xlsx" * (row == 1))
    if not re.search(r'[^\s,;|:"]', text):
        raise InputError(f"{name}: it is empty")
    if text.startswith("%%MatrixMarket"):  # its line of sizes would pass for a rating
        raise InputError(f"{name}: read a Matrix Market file with scipy.io.mmread, and load the matrix")
    # The first lines may be the shortest, as the lowest ids are.
    middle = _peek(path, path.stat().st_size // 2, 1 << 16)
    size = path.stat().st_size * (middle.count(b"\n") or middle.count(b"\r")) // len(middle)
    if re.match(r'\s*(\{\s*"|\[\s*\{)', text):
        return _json(name, db, path, roles, size)
    return TextTable(name, db, path, lines, size, scratch)


def _peek(path: Path, start: int, count: int) -> bytes:
    with path.open("rb") as file:
        file.seek(start)
        return file.read(count)


def _copy(opener: Callable[[Path, str], Any], path: Path, target: Path) -> Path:
    with opener(path, "rb") as source, target.open("wb") as copy:
        shutil.copyfileobj(source, copy)
    return target


def _json(name: str, db: "DuckDBPyConnection", path: Path, roles: Sequence[str], size: int) -> Table:
    reader = f"from read_json({literal(path)}, compression = 'uncompressed'"
    keys = db.sql(f"{reader}, maximum_depth = 1)").columns
    if not all(matches(role, keys) for role in roles):  # The first records may lack a key.
        keys = db.sql(f"{reader}, maximum_depth = 1, sample_size = -1)").columns
    types = ", ".join(f"{quoted(key)}: 'varchar'" for key in keys)
    table = typed_table(name, db, db.sql(f"{reader}, columns = {{{types}}})"), size)
    if all(cells and cells[0].startswith(("[", "{")) for cells in table.sample):
        raise table.error("its values are lists or objects; write an object for each row (orient='records' in pandas)")
    return table


def _archive(name: str, db: "DuckDBPyConnection", path: Path, roles: Sequence[str], scratch: Path) -> Table:
    """A workbook, the only file in a zip, or the one that holds the ratings of a download such as MovieLens."""
    with zipfile.ZipFile(path) as archive:
        if "xl/workbook.xml" in archive.namelist():
            return workbook_table(name, db, path, roles)
        files = [item.filename for item in archive.infolist() if not item.is_dir()]
        files = [file for file in files if not re.search(r"(^|/)(__MACOSX/|\.|readme)", file, re.IGNORECASE)]
        ratings = [f for f in files if "rating" in roles and re.fullmatch(r"u\.data|rating.*", PurePosixPath(f).name)]
        if len(ratings or files) != 1 or path.is_relative_to(scratch / "zip"):
            listed = ", ".join(files[:4]) + ", ..." * (len(files) > 4)
            raise InputError(f"{name}: the archive holds {listed or 'nothing'}; unpack it and name the file to read")
        try:
            member = Path(archive.extract((ratings or files)[0], scratch / "zip"))
        except RuntimeError as error:
            raise InputError(f"{name}: the archive has a password or an unusual compression; unpack it") from error
    table = _file(name, db, member, roles, scratch)
    table.notes += [f"member {ratings[0]} of {len(files)}"] if len(files) > 1 else []
    return table


def _explain(message: str) -> str:
    """DuckDB's page of advice as the rest of one line."""
    line = re.search(r"Error on Line: (\d+)", message)
    causes = {
        "Invalid unicode": NOT_TEXT,
        "unterminated quote": "a quote is left open, or text follows a closing one",
        "Expected Number of Columns": TOO_MANY_CELLS,
        "Maximum line size": "it is longer than 2 MB (is a quote left open?)",
        "bad_alloc": NO_MEMORY,
        "Out of Memory": NO_MEMORY,
    }
    cause = next((cause for sign, cause in causes.items() if sign in message), message.splitlines()[0])
    return f"{f', row {line[1]}' if line else ''}: {cause}"
