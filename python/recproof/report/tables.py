"""Tables as text, for the page and the terminal alike."""

import numbers
from collections.abc import Mapping
from typing import Any, NamedTuple

import pandas as pd

MISSING = "\N{EN DASH}"


class Column(NamedTuple):
    """A column's heading and format. With `interval`, its `_low` and `_high` columns follow each value."""

    title: str
    format: str = ""
    interval: bool = False


class Layout(NamedTuple):
    titles: list[str]
    numeric: list[bool]
    rows: list[list[tuple[str, str]]]  # Each value, and its interval or "".


def layout(frame: pd.DataFrame, columns: Mapping[str, Column] | None = None) -> Layout:
    """The named columns, or all of them, as text. A named column that is absent or wholly empty is left out."""
    if columns is None:
        ends = {f"{name}_{end}" for name in frame for end in ("low", "high")}
        columns = {str(name): Column(str(name), "", f"{name}_low" in frame) for name in frame if name not in ends}
    shown = {name: column for name, column in columns.items() if name in frame and frame[name].notna().any()}
    rows = [[_cell(row, name, column) for name, column in shown.items()] for row in frame.to_dict("records")]
    numeric = [pd.api.types.is_numeric_dtype(frame[name]) for name in shown]
    return Layout([column.title for column in shown.values()], numeric, rows)


def _cell(row: Mapping[Any, Any], name: str, column: Column) -> tuple[str, str]:
    if not column.interval or pd.isna(row[f"{name}_low"]):
        return _text(row[name], column.format), ""
    low, high = (_text(row[f"{name}_{end}"], column.format) for end in ("low", "high"))
    return _text(row[name], column.format), f"[{low}, {high}]"


def _text(value: Any, spec: str) -> str:
    if pd.isna(value):
        return MISSING
    fraction = isinstance(value, numbers.Real) and not isinstance(value, numbers.Integral)
    return format(value, spec or (".3f" if fraction else ""))
