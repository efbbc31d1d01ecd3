"""`load`: ratings from a file, a DataFrame, a SciPy matrix or a name."""

import re
from collections.abc import Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any, get_args

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from recproof.data.arranging import Duplicates, arrange
from recproof.data.blocks import count_values, gather
from recproof.data.columns import Columns, choose_columns, is_criterion, refuse_counter, refuse_leading, refuse_wide
from recproof.data.downloads import DATASETS, download
from recproof.data.ids import Fail, Ids
from recproof.data.limits import check_matrix
from recproof.data.ratings import Ratings, build_csr, numbered_ids
from recproof.data.readers import open_table
from recproof.data.scale import Scale, find_outlier
from recproof.data.synthetic import demo
from recproof.data.table import Table
from recproof.errors import InputError

_WHOLE_ROW = re.compile(r"([^\s,;|:]+[\s,;|:]+){2}-?[\d.]+($|[\s,;|:])")  # two ids and a number in one cell


def load(
    source: Any,
    *,
    user: str | None = None,
    item: str | None = None,
    rating: str | None = None,
    criteria: Sequence[str] | None = None,
    scale: tuple[float, float] | None = None,
    duplicates: Duplicates = "latest",
) -> Ratings:
    """Read ratings from a path, a DataFrame, a SciPy sparse matrix, or a name: "demo", "ml-100k" or "ml-1m".

    Args:
        user, item, rating: Column names, where they cannot be told; without a header they are "column1", "column2", ...
            `rating="none"` reads implicit feedback.
        criteria: The columns that rate aspects of the item. By default, all that hold numbers on the ratings' scale.
        scale: The lowest and the highest legal rating. By default, those that occur.
        duplicates: Which rating of a repeated (user, item) stays: the "latest" by timestamp, else the last in the
            file; the "last"; or the "first". "error" refuses repeats.

    `describe()` on the result says what was read. Anything doubtful raises `InputError`.
    """
    if duplicates not in get_args(Duplicates):
        raise InputError(f"duplicates must be one of {', '.join(get_args(Duplicates))}, not {duplicates!r}")
    if scale is not None and not (
        np.shape(scale) == (2,) and np.asarray(scale).dtype.kind in "iuf" and scale[0] < scale[1]
    ):
        raise InputError(f"scale must be two numbers (low, high) with low < high, not {scale!r}")
    criteria = [criteria] if isinstance(criteria, str) else criteria
    name = source if isinstance(source, str) else None
    if name == "demo" or isinstance(source, Ratings) or sparse.issparse(source):
        if any(option is not None for option in (user, item, rating, criteria)):
            raise InputError("user, item, rating and criteria name columns, which only files and DataFrames have")
        if sparse.issparse(source):
            return _from_matrix(source, scale, duplicates)
        if scale is not None:
            raise InputError("these ratings already have a scale")
        return demo() if name else source
    known = name if name in DATASETS else None
    with open_table(download(known) if known else source, ("user", "item", "rating")) as table:
        columns = choose_columns(table, user, item, rating, criteria)
        ratings = _from_table(table, columns, user is None, rating is None, criteria is None, scale, duplicates)
    path = Path(table.name).expanduser().resolve() if isinstance(source, str | PathLike) else None
    return replace(ratings, name=known or Path(table.name).name, source=path)


def _from_matrix(matrix: Any, bounds: tuple[float, float] | None, duplicates: Duplicates) -> Ratings:
    if matrix.ndim != 2 or matrix.dtype.kind not in "biuf" or not matrix.nnz:
        raise InputError("matrix: it must be users x items, hold real numbers, and store at least one")
    check_matrix(matrix.shape[0], matrix.shape[1], matrix.nnz)
    if matrix.format == "bsr" and matrix.blocksize != (1, 1) and not matrix.data.all():
        raise InputError(
            "matrix: the zeros that fill its blocks would count as ratings; give a CSR matrix without them"
        )
    try:
        if matrix.format in ("csr", "csc", "bsr"):
            matrix.copy().check_format()
        cells = matrix.tocoo()
    except ValueError as error:
        raise InputError(f"matrix: {error}") from error

    def fail(cause: str, index: int | None) -> InputError:
        return InputError(f"matrix{'' if index is None else f'[{cells.row[index]}, {cells.col[index]}]'}: {cause}")

    with np.errstate(over="ignore"):
        values = cells.data.astype(np.float32)
    if not (finite := np.isfinite(values)).all():
        raise fail(
            f"{values[finite.argmin()]} is no rating; an unrated cell is one that is not stored", int(finite.argmin())
        )
    scale = _scale(values, bounds, fail)
    users, items = Ids(numbered_ids(cells.shape[0]), cells.row), Ids(numbered_ids(cells.shape[1]), cells.col)
    origin, indices, indptr = arrange(users, items, None, duplicates, fail)
    notes = (f"repeats merged: {len(values) - len(origin):,}",) * (len(values) > len(origin))
    arranged = build_csr(gather(values, origin), indices, indptr, len(items.names))
    return Ratings(arranged, users.names, items.names, scale, name="matrix", notes=notes)


def _from_table(
    table: Table,
    columns: Columns,
    guess_user: bool,
    guess_rating: bool,
    guess_criteria: bool,
    bounds: tuple[float, float] | None,
    duplicates: Duplicates,
) -> Ratings:
    rating = [] if columns.rating is None else [columns.rating]
    if not rating and bounds is not None:
        raise table.error("it has no rating column for the scale to apply to")
    (users, items), arrays, times = table.fetch([columns.user, columns.item], rating + columns.criteria, columns.time)
    values = arrays.pop(0) if rating else np.where((users.codes < 0) & (items.codes < 0), np.float32("nan"), 1)
    criteria = dict(zip(columns.criteria, arrays, strict=True))
    if guess_rating and rating and not table.named:
        refuse_wide(table, columns, users, items)
    if guess_user and not table.named:
        refuse_leading(table, columns, users)
    rows = _rated_rows(table, users, items, values)
    for column in rating:
        _refuse_text(table, column, values)
    scale = _scale(values, bounds, table.error)
    if guess_rating and rating and bounds is None:
        refuse_counter(table, rating[0], values, scale)
    if guess_criteria:  # Beside another column that was named as the rating, "rating" is no criterion.
        criteria = {c: v for c, v in criteria.items() if table.columns[c] != "rating" and is_criterion(v, scale)}
    if criteria:
        _check_criteria(table, criteria, bounds)
        scale = Scale.infer(np.concatenate([np.unique(v) for v in (values, *criteria.values())]), bounds)
    if rows is not None:
        users, items, times = users.among(rows), items.among(rows), None if times is None else times[rows]

    def fail(cause: str, index: int | None) -> InputError:
        return table.error(cause, index if rows is None or index is None else rows[index])

    kept, indices, indptr = arrange(users, items, times, duplicates, fail)
    table.count("repeats merged", len(users.codes) - len(kept))
    origin = kept if rows is None else gather(rows, kept)
    if times is not None and (np.isinf(times).any() or not np.fmin.reduce(times) < np.fmax.reduce(times)):
        times = None  # unreadable, or all the same
    roles = {"user": columns.user, "item": columns.item, "rating": columns.rating}
    return Ratings(
        build_csr(gather(values, origin), indices, indptr, len(items.names)),
        users.names,
        items.names,
        scale,
        criteria={table.columns[c]: gather(v, origin) for c, v in criteria.items()},
        timestamps=None if times is None else gather(times, kept),
        notes=tuple(table.describe(roles | {"time": None if times is None else columns.time}, list(criteria))),
    )


def _rated_rows(table: Table, users: Ids, items: Ids, values: NDArray[np.float32]) -> NDArray[np.intp] | None:
    """The rows that hold a rating, which must have both ids; None if all do."""
    if len(values) and min(users.codes.min(), items.codes.min()) >= 0 and not np.isnan(values.min()):
        return None
    rated, has_user, has_item = ~np.isnan(values), users.codes >= 0, items.codes >= 0
    for row in np.flatnonzero((has_user != has_item) & ~rated)[:1000]:
        lone = users.names[users.codes[row]] if has_user[row] else items.names[items.codes[row]]
        if _WHOLE_ROW.match(lone):
            raise table.error(f"{str(lone)[:60]!r} has another separator than the other rows", row)
    for role, has_id in (("user", has_user), ("item", has_item)):
        if (nameless := rated & ~has_id).any():
            raise table.error(f"the {role} is empty", int(nameless.argmax()))
    if not rated.any():
        raise table.error("it holds no ratings")
    table.count("rows without a rating skipped", int(((has_user | has_item) & ~rated).sum()))
    return np.flatnonzero(rated)


def _refuse_text(table: Table, column: int, values: NDArray[np.float32], remedy: str = "") -> None:
    if (unread := np.isinf(values)).any():
        row = int(unread.argmax())
        cause = f"{table.columns[column]!r} holds {table.cell(column, row)!r}, not a finite number"
        raise table.error(cause + remedy, row)


def _check_criteria(table: Table, criteria: dict[int, NDArray[np.float32]], bounds: tuple[float, float] | None) -> None:
    remedy = "; if it is no criterion, name those that are with criteria= (--criteria)"
    for column, values in criteria.items():
        _refuse_text(table, column, values, remedy)
        _scale(values, bounds, lambda cause, row: table.error(cause + remedy, row), table.columns[column])
    if len({table.columns[c] for c in criteria} - {"user", "item", "rating"}) < len(criteria):
        raise table.error("criteria need distinct names other than user, item and rating; rename them or set criteria=")


def _scale(values: NDArray[np.float32], bounds: tuple[float, float] | None, fail: Fail, what: str = "rating") -> Scale:
    """The scale of `values`, none of which may lie outside `bounds` or, without those, far from the rest."""
    levels, counts = count_values(values)
    levels, counts = levels[~np.isnan(levels)], counts[~np.isnan(levels)]
    if bounds is None:
        stray, cause = (
            find_outlier(levels, counts),
            "far from the others; correct it, or accept it with scale= (--scale)",
        )
    else:
        outside = levels[(levels < np.float32(bounds[0])) | (levels > np.float32(bounds[1]))]
        stray, cause = next(iter(outside), None), f"outside the scale {bounds[0]:g} to {bounds[1]:g}"
    if stray is not None:
        raise fail(f"the {what} {stray:g} is {cause}", int(np.argmax(values == stray)))
    if bounds is None and not levels.size:
        raise fail(f"every {what} is empty", None)
    return Scale.infer(levels, bounds)
