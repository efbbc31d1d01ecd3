"""Open delimited text, Parquet, JSON Lines, a workbook or a DataFrame as a `Table`. Nothing here knows ratings."""

import csv
import glob
import gzip
import io
import re
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Container, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice, zip_longest
from os import PathLike
from pathlib import Path, PurePosixPath
from typing import IO, TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from recproof.data.layout import Layout, find_layout, find_separator, split_rows
from recproof.data.table import Table
from recproof.errors import InputError

if TYPE_CHECKING:
    import pandas as pd
    from duckdb import DuckDBPyConnection, DuckDBPyRelation

SAMPLE_ROWS = 500
NOT_TEXT = "it is not UTF-8 text; save it as UTF-8"
_NUMERIC = re.compile(r"U?(TINY|SMALL|BIG|HUGE)INT|U?INTEGER|FLOAT|DOUBLE|DECIMAL.*|BOOLEAN")


@contextmanager
def open_table(source: "str | PathLike[str] | pd.DataFrame") -> Iterator[Table]:
    """The table in a file or a DataFrame, usable inside the block. Whatever cannot be read raises `InputError`."""
    import duckdb
    import pandas as pd

    if not isinstance(source, str | PathLike | pd.DataFrame):
        raise InputError(f"cannot read a {type(source).__name__}: give a path or a pandas DataFrame")
    name = "DataFrame" if isinstance(source, pd.DataFrame) else str(source)
    offline = {"autoinstall_known_extensions": False, "autoload_known_extensions": False}
    with tempfile.TemporaryDirectory() as scratch, duckdb.connect(config={**offline, "temp_directory": scratch}) as db:
        db.execute("set enable_progress_bar = false")
        try:
            if isinstance(source, pd.DataFrame):
                yield _frame(db, name, source)
            else:
                yield _file(db, name, Path(source).expanduser().absolute(), Path(scratch))
        except UnicodeError as error:
            raise InputError(f"{name}: {NOT_TEXT}") from error
        except duckdb.Error as error:
            raise InputError(name + _explain(str(error))) from error
        except (OSError, EOFError, zlib.error, zipfile.BadZipFile, csv.Error) as error:
            raise InputError(f"{name}: {getattr(error, 'strerror', None) or error}") from error


def read_columns(
    source: "str | PathLike[str] | pd.DataFrame", *roles: str, users: Container[str] = ()
) -> list[NDArray[np.str_]]:
    """The columns with these roles ("user", "item", "group", "label"), as text, from a membership or label file.

    They are found by their names, or else by their order if the table has no other columns. An empty cell raises.
    A first row that looks like a header is data if it has one of the `users` in the place of that column's name.
    """
    with open_table(source) as table:
        found: list[int | None] = []
        for role in roles:
            found.append(table.find(role, found))
        free = [c for c in range(len(table.columns)) if c not in found]
        if None in found and len(free) != found.count(None):
            raise table.error(f"expected the columns {', '.join(roles)}, but found {table.listing()}")
        chosen = [free.pop(0) if column is None else column for column in found]
        ids, _ = table.fetch(chosen)
        names = [table.columns[column] for column in chosen]
        if "label" in roles and re.search("real|genuine|legit|honest|human", name := names[roles.index("label")], re.I):
            raise table.error(f"the column {name} seems to mark real accounts; give a column label with 1 for fake")
        headless = table.named and any(
            role == "user" and column is None and name in users
            for role, column, name in zip(roles, found, names, strict=True)
        )
        filled = np.any([column.codes >= 0 for column in ids], axis=0)
        for role, column in zip(roles, ids, strict=True):
            if (empty := filled & (column.codes < 0)).any():
                raise table.error(f"the {role} is empty", int(empty.argmax()))
        if not (headless or filled.any()):
            raise table.error("it has no rows")
        cells = [column.names[column.codes[filled]] for column in ids]
        return [np.append(name, rest) for name, rest in zip(names, cells, strict=True)] if headless else cells


def _file(db: "DuckDBPyConnection", name: str, path: Path, scratch: Path) -> Table:
    if path.is_dir():
        raise InputError(f"{name}: it is a folder; name the file in it")
    if not path.is_file():  # a pipe can be read only once
        with path.open("rb") as pipe, (path := scratch / "piped").open("wb") as copy:
            shutil.copyfileobj(pipe, copy)
    with path.open("rb") as file:
        magic = file.read(4)
    if magic == b"PK\x03\x04":
        with zipfile.ZipFile(path) as archive:
            if "xl/workbook.xml" in archive.namelist():
                return _workbook(db, name, path)
            return _file(db, name, Path(archive.extract(_member(name, archive), scratch / "zip")), scratch)
    if magic == b"PAR1":
        return _typed(name, db.sql(f"from read_parquet({_literal(path)}, hive_partitioning = false)"))
    zipped = magic[:2] == b"\x1f\x8b"
    with _text(path, zipped) as file:
        lines = list(islice(file, SAMPLE_ROWS))
    first = next((line.strip() for line in lines if line.strip()), "")
    for number, line in enumerate(lines, 1):
        if re.search("[\0\udc80-\udcff]", line):
            raise InputError(f"{name}, row {number}: {NOT_TEXT}")
    if first.startswith("%%MatrixMarket"):  # its line of sizes would pass for a rating
        raise InputError(f"{name}: read a Matrix Market file with scipy.io.mmread, and load the matrix")
    if re.match(r'\{\s*"|\[\s*(\{|$)', first):
        reader = f"from read_json({_literal(path)}, compression = '{'gzip' if zipped else 'uncompressed'}'"
        keys = ", ".join(f"{_quoted(key)}: 'varchar'" for key in db.sql(f"{reader}, maximum_depth = 1)").columns)
        return _typed(name, db.sql(f"{reader}, columns = {{{keys}}})"))
    return _delimited(db, name, path, zipped, lines, scratch)


def _text(path: Path, zipped: bool) -> IO[str]:
    """The file as text, in which bytes that are not UTF-8 show as lone surrogates."""
    return io.TextIOWrapper(gzip.open(path) if zipped else path.open("rb"), "utf-8-sig", "surrogateescape")


def _member(name: str, archive: zipfile.ZipFile) -> str:
    """The only file in an archive, or the one that holds the ratings of a MovieLens download."""
    files = [item.filename for item in archive.infolist() if not item.is_dir()]
    files = [file for file in files if not re.search(r"(^|/)(__MACOSX/|\.|readme)", file, re.IGNORECASE)]
    ratings = [file for file in files if re.fullmatch(r"u\.data|ratings\.\w+", PurePosixPath(file).name)]
    if len(ratings or files) != 1:
        raise InputError(f"{name}: the archive holds {len(files)} files; unpack it and name the one to read")
    return (ratings or files)[0]


def _delimited(db: "DuckDBPyConnection", name: str, path: Path, zipped: bool, lines: list[str], scratch: Path) -> Table:
    import duckdb

    blocks = bool(lines and re.fullmatch(r"\d+:\s*", lines[0]))  # Netflix: "movie:", then a line per rating of it
    separator = "," if blocks else find_separator(lines)
    rows = list(split_rows(lines, separator))
    layout = _layout(name, rows)
    if blocks:
        width = max(map(len, rows))
        layout = Layout(["user", "rating", "date"][:width] + [""] * (width - 3), 0, 0, width)
    # Aligned columns are cut from whole lines, which is slower than a plain separator.
    aligned = separator == " " and any(re.search(r"^ |  |\t", line) for line in lines[layout.start :])
    width = layout.width + 1  # a spare column takes a trailing separator and exposes a row that is too long
    cells = [f"c{c}" for c in range(width)]
    if aligned:
        cells = [f"regexp_split_to_array(trim(c0), '\\s+')[{c + 1}] as c{c}" for c in range(width)]
    elif blocks:
        movie = "last_value(if(c0 like '%:', rtrim(c0, ':'), null) ignore nulls) over (rows unbounded preceding)"
        cells[0] = "if(c0 like '%:', null, c0) as c0"
        cells[-1:] = [f"if(c0 like '%:', null, {movie}) as c{width - 1}", f"c{width - 1} as c{width}"]
    types = ", ".join(f"'c{c}': 'varchar'" for c in range(1 if aligned else width))
    dialect = (
        f"auto_detect = false, header = false, skip = {layout.start}, columns = {{{types}}}, null_padding = true, "
        f"delim = '{chr(31) if aligned else separator}', quote = '\"', escape = '\"', hive_partitioning = false"
    )

    def run(select: list[str], file: Path, options: str) -> list[NDArray[Any]]:
        rows = db.sql(f"select {', '.join(cells)} from read_csv({_literal(file)}, {dialect}, {options})")
        *arrays, spilled = _arrays(rows, [*select, f"coalesce(trim(c{len(cells) - 1}) != '', false)"])
        if spilled.any():
            raise table.error(f"it has more cells than the table's {layout.width} columns", int(spilled.argmax()))
        return arrays

    def query(select: list[str]) -> list[NDArray[Any]]:
        try:
            return run(select, path, f"compression = '{'gzip' if zipped else 'none'}'")
        except duckdb.Error as error:
            if not re.search("quoted new lines|invalid state", str(error)):
                raise
        # DuckDB's fast reader takes neither mixed line endings nor line breaks inside cells.
        with _text(path, zipped) as file, (scratch / "lines").open("w", encoding="utf-8") as copy:
            shutil.copyfileobj(file, copy)
        return run(select, scratch / "lines", "parallel = false")

    def row_number(index: int) -> int:
        with _text(path, zipped) as file:  # DuckDB passes over empty lines, and people count them
            marked = ("-" if line.isspace() and line != "\n" else line for line in file)
            numbers = (n for n, row in enumerate(split_rows(marked, separator), 1) if row and n > layout.start)
            return next(islice(numbers, index, None), index + layout.start + 1)

    table = Table(name, *_columns(layout, [row for row in rows if not blocks or len(row) > 1]), query, row_number)
    if blocks:
        table.columns.append("movie")
        table.sample.append([rows[0][0][:-1]])
    table.notes += _titles(layout)
    table.delimited = True
    return table


def _workbook(db: "DuckDBPyConnection", name: str, path: Path) -> Table:
    import openpyxl
    import pandas as pd

    with path.open("rb") as file:
        try:
            sheets = openpyxl.load_workbook(file, read_only=True, data_only=True).worksheets
            for sheet in sheets:
                sheet.reset_dimensions()  # some programs record a range smaller than the data
            grids = {sheet.title: [list(map(_cell_text, row)) for row in sheet.values] for sheet in sheets}
        except (KeyError, ValueError, SyntaxError) as error:
            raise InputError(f"{name}: the workbook is damaged ({error})") from error
    grids = {title: rows for title, rows in grids.items() if any(map(any, rows))}
    title = max(grids, key=lambda title: len(grids[title]), default="")
    rows = [list(row) for row in zip(*zip_longest(*grids.get(title, []), fillvalue=""), strict=True)]
    layout = _layout(name, rows)
    table = _frame(db, name, pd.DataFrame(rows[layout.start :], columns=range(layout.width), dtype=object))
    table.columns, table.named, table.sample = _columns(layout, rows[:SAMPLE_ROWS])
    table.row_number = lambda index: index + layout.start + 1
    table.notes += [f"sheet {title!r}, the longest of {len(grids)}"] * (len(grids) > 1) + _titles(layout)
    return table


def _cell_text(value: object) -> str:
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return "" if value is None else str(value).strip()


def _frame(db: "DuckDBPyConnection", name: str, frame: "pd.DataFrame") -> Table:
    import pandas as pd

    if any(level is not None and level not in frame.columns for level in frame.index.names):
        frame = frame.reset_index(allow_duplicates=True)
    if not len(frame.columns):
        raise InputError(f"{name}: it is empty")
    columns = {}
    for position, (_, column) in enumerate(frame.items()):
        if isinstance(column.dtype, pd.CategoricalDtype):
            column = column.astype(object)
        if column.dtype.kind in "iufb":
            column = column.astype(np.float32) if column.dtype == np.float16 else column
        elif pd.api.types.infer_dtype(column) == "string":
            column = column.astype(object)
        else:
            column = column.map(_cell_text, na_action="ignore").astype(object).where(column.notna(), None)
        columns[f"c{position}"] = column.reset_index(drop=True)
    table = _typed(name, db.from_df(pd.DataFrame(columns, copy=False)))
    table.columns = [str(column) for column in frame.columns]
    table.named = list(frame.columns) != list(range(len(frame.columns)))
    return table


def _typed(name: str, source: "DuckDBPyRelation") -> Table:
    """A source whose columns have names and types."""
    numeric = {c: str(kind) for c, kind in enumerate(source.types) if _NUMERIC.fullmatch(str(kind))}
    cells = [f"#{c + 1}{'' if c in numeric else '::varchar'} as c{c}" for c in range(len(source.columns))]
    rows = source.project(", ".join(cells))
    head = [list(map(_cell_text, row)) for row in rows.limit(SAMPLE_ROWS).fetchall()]
    sample = [[row[c] for row in head] for c in range(len(cells))]
    return Table(name, source.columns, True, sample, lambda select: _arrays(rows, select), numeric=numeric)


def _layout(name: str, rows: Sequence[list[str]]) -> Layout:
    if not any(map(any, rows)):
        raise InputError(f"{name}: it is empty")
    return find_layout(rows)


def _columns(layout: Layout, rows: Sequence[list[str]]) -> tuple[list[str], bool, list[list[str]]]:
    """The names of the columns, whether the source gave them, and the sample of each."""
    body = [row for row in rows[layout.start :] if any(row)]
    sample = [[row[c] if c < len(row) else "" for row in body] for c in range(layout.width)]
    return layout.header or [f"column{c + 1}" for c in range(layout.width)], bool(layout.header), sample


def _titles(layout: Layout) -> list[str]:
    return [f"title rows skipped: {layout.titles}"] * bool(layout.titles)


def _arrays(rows: "DuckDBPyRelation", select: list[str]) -> list[NDArray[Any]]:
    return list(rows.project(", ".join(f"{sql} as v{n}" for n, sql in enumerate(select))).fetchnumpy().values())


def _quoted(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def _literal(path: Path) -> str:
    """A path in SQL that DuckDB does not expand as a pattern."""
    return _quoted(glob.escape(str(path)))


def _explain(message: str) -> str:
    """DuckDB's page of advice as the rest of one line."""
    line = re.search(r"Error on Line: (\d+)", message)
    causes = {
        "Invalid unicode": NOT_TEXT,
        "unterminated quote": "a quote is left open",
        "Expected Number of Columns": "it has more cells than the table has columns",
    }
    cause = next((cause for sign, cause in causes.items() if sign in message), message.splitlines()[0])
    return f"{f', row {line[1]}' if line else ''}: {cause}"
