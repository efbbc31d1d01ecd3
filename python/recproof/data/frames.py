"""A pandas DataFrame, or the sheet of a workbook, as a `Table`."""

from collections.abc import Sequence
from itertools import zip_longest
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from recproof.data.layout import SAMPLE_ROWS, Layout, cell_text, find_layout
from recproof.data.names import matches
from recproof.data.sql import as_objects
from recproof.data.table import Table, typed_table
from recproof.errors import InputError

if TYPE_CHECKING:
    import pandas as pd
    from duckdb import DuckDBPyConnection


class FrameTable(Table):
    def __init__(self, name: str, db: "DuckDBPyConnection", frame: "pd.DataFrame") -> None:
        import pandas as pd

        if any(level is not None and level not in frame.columns for level in frame.index.names):
            frame = frame.reset_index(allow_duplicates=True)
        if not len(frame.columns):
            raise InputError(f"{name}: it is empty")
        columns = {f"c{c}": _for_duckdb(column).reset_index(drop=True) for c, (_, column) in enumerate(frame.items())}
        self.frame = pd.DataFrame(columns, copy=False)
        typed = typed_table(name, db, db.from_df(self.frame), len(frame))
        named = list(frame.columns) != list(range(len(frame.columns)))
        super().__init__(name, db, typed.rows, list(map(str, frame.columns)), named, typed.sample, len(frame))

    def _read(self, ids: Sequence[int], values: list[str]) -> Any:
        """The ids are in Python already, so only the distinct ones need to become text."""
        coded = []
        for column in ids:
            codes, distinct = self.frame.iloc[:, column].factorize()
            codes = np.add(codes, 1, dtype=np.int32)  # A missing cell has -1.
            coded.append((np.array(["", *map(_id_text, distinct.tolist())], object), codes))
        names = ", ".join(f"{sql} as v{n}" for n, sql in enumerate(values))
        return coded, list(self.rows.project(names).fetchnumpy().values()) if values else []


def workbook_table(name: str, db: "DuckDBPyConnection", path: Path, roles: Sequence[str]) -> Table:
    """The sheet whose header names the most of `roles`, or else the only one that holds a table."""
    import openpyxl
    import pandas as pd

    with path.open("rb") as file:
        try:
            sheets = openpyxl.load_workbook(file, read_only=True, data_only=True).worksheets
            for sheet in sheets:
                sheet.reset_dimensions()  # some programs record a range smaller than the data
            grids = {sheet.title: [list(map(_sheet_text, row)) for row in sheet.values] for sheet in sheets}
        except (KeyError, ValueError, SyntaxError) as error:
            raise InputError(f"{name}: the workbook is damaged ({error})") from error
    grids = {title: _rectangular(rows) for title, rows in grids.items() if any(map(any, rows))}
    if not grids:
        raise InputError(f"{name}: it is empty")
    layouts = {title: find_layout(rows) for title, rows in grids.items()}
    fits = {title: _fit(layout, grids[title], roles) for title, layout in layouts.items()}
    title, *rivals = [title for title in fits if fits[title] == max(fits.values())]
    if rivals:
        raise InputError(
            f"{name}: the sheets {', '.join(map(repr, [title, *rivals]))} could each be the one to read; "
            "save that one, or all their rows, as a file of its own"
        )
    rows, layout = grids[title], layouts[title]
    body = [row[: layout.width] for row in rows[layout.start :]]
    table = FrameTable(name, db, pd.DataFrame(body, columns=range(layout.width), dtype=object))
    table.columns, table.named, table.sample = layout.columns, bool(layout.header), layout.sample(rows)
    table.first_row = layout.start + 1
    table.notes += [f"sheet {title!r} of {len(grids)}"] * (len(grids) > 1) + layout.notes
    return table


def _fit(layout: Layout, rows: list[list[str]], roles: Sequence[str]) -> tuple[bool, int]:
    """Whether a sheet holds a table, and how many of the roles its header names, if that is more than one."""
    filled = sum(sum(map(bool, row)) > 1 for row in rows[layout.start : SAMPLE_ROWS])
    named = sum(bool(matches(role, layout.header or [])) for role in roles)
    return filled > 0, named * (named > 1)


def _rectangular(rows: list[list[str]]) -> list[list[str]]:
    return [list(row) for row in zip(*zip_longest(*rows, fillvalue=""), strict=True)]


def _for_duckdb(column: "pd.Series[Any]") -> "pd.Series[Any]":
    """The column as numbers, times or Python strings."""
    import pandas as pd

    if isinstance(column.dtype, pd.SparseDtype | pd.CategoricalDtype):
        column = pd.Series(np.asarray(column))
    if column.dtype.kind == "M" and isinstance(column.dtype, np.dtype | pd.DatetimeTZDtype):
        return column.dt.tz_convert(None) if column.dt.tz else column
    if column.dtype.kind in "iufb":
        if isinstance(column.dtype, np.dtype) and not (column.dtype.isnative and column.dtype.char not in "eg"):
            return column.astype(np.float32 if column.dtype.char == "e" else np.float64)
        return column
    if pd.api.types.infer_dtype(column) != "string":
        column = column.map(_id_text, na_action="ignore").astype(object).where(column.notna(), None)
    return as_objects(column)


def _id_text(value: object) -> str:
    """A float that is too long to be exact keeps its exponent, by which `ids.merged` knows it."""
    return repr(float(value)) if isinstance(value, float) and abs(value) >= 2**53 else cell_text(value)


def _sheet_text(value: object) -> str:
    """A spreadsheet keeps 15 digits of a number."""
    if isinstance(value, int | float) and abs(value) >= 1e15:
        return np.format_float_scientific(value, trim="-")
    return cell_text(value)
