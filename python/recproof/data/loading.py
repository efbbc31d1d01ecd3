"""`load`: ratings from a file, a DataFrame, a SciPy matrix or a name."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any, Literal, get_args

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from recproof.data.columns import Columns, choose_columns, is_criterion, refuse_counter, refuse_wide
from recproof.data.downloads import DATASETS, download
from recproof.data.ratings import Ratings, build_csr, numbered_ids
from recproof.data.readers import open_table
from recproof.data.scale import Scale, find_outlier
from recproof.data.synthetic import demo
from recproof.data.table import Ids, Table
from recproof.errors import InputError

Duplicates = Literal["latest", "last", "first", "error"]
Fail = Callable[[str, int | None], InputError]  # from a cause and the index of its row, if it has one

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
    with open_table(download(known) if known else source) as table:
        columns = choose_columns(table, user, item, rating, criteria)
        ratings = _from_table(table, columns, rating is None, criteria is None, scale, duplicates)
    path = Path(table.name).expanduser().resolve() if isinstance(source, str | PathLike) else None
    return replace(ratings, name=known or Path(table.name).name, source=path)


def _from_matrix(matrix: Any, bounds: tuple[float, float] | None, duplicates: Duplicates) -> Ratings:
    if matrix.ndim != 2 or matrix.dtype.kind not in "biuf" or not matrix.nnz:
        raise InputError("matrix: it must be users x items, hold real numbers, and store at least one")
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
    kept, indptr = _arrange(users, items, None, duplicates, fail)
    notes = _counted("repeats merged", len(values) - len(kept))
    arranged = build_csr(values[kept], items.codes[kept], indptr, len(items.names))
    return Ratings(arranged, users.names, items.names, scale, name="matrix", notes=tuple(notes))


def _from_table(
    table: Table,
    columns: Columns,
    guess_rating: bool,
    guess_criteria: bool,
    bounds: tuple[float, float] | None,
    duplicates: Duplicates,
) -> Ratings:
    rating, time = [[] if column is None else [column] for column in (columns.rating, columns.time)]
    (users, items), arrays = table.fetch([columns.user, columns.item], rating + columns.criteria, time)
    numbers = dict(zip(rating + columns.criteria + time, arrays, strict=True))
    filled = (users.codes >= 0) | (items.codes >= 0)
    values = numbers[rating[0]] if rating else np.where(filled, np.float32(1), np.float32("nan"))
    rated = ~np.isnan(values)
    positional = guess_rating and bool(rating) and not table.named
    if positional:
        refuse_wide(table, columns, users, items)
    if not rating and bounds is not None:
        raise table.error("it has no rating column for the scale to apply to")
    for row in np.flatnonzero(filled & ~rated & ((users.codes < 0) | (items.codes < 0)))[:1000]:
        lone = users.names[users.codes[row]] if users.codes[row] >= 0 else items.names[items.codes[row]]
        if _WHOLE_ROW.match(lone):
            raise table.error(f"{str(lone)[:60]!r} has another separator than the other rows", row)
    for role, ids in (("user", users), ("item", items)):
        if (nameless := rated & (ids.codes < 0)).any():
            raise table.error(f"the {role} is empty", int(nameless.argmax()))
    for column in rating + ([] if guess_criteria else columns.criteria):
        if (unread := np.isinf(numbers[column])).any():
            cell = table.cell(column, int(unread.argmax()))
            raise table.error(f"{table.columns[column]!r} holds {cell!r}, not a finite number", int(unread.argmax()))
    if not rated.any():
        raise table.error("it holds no ratings")
    scale = _scale(values, bounds, table.error)
    if guess_rating and rating and bounds is None:
        refuse_counter(table, rating[0], values, scale)
    chosen = columns.criteria
    if guess_criteria:  # Beside another column that was named as the rating, "rating" is no criterion.
        chosen = [c for c in chosen if table.columns[c] != "rating" and is_criterion(numbers[c], scale)]
    for column in chosen:
        _scale(numbers[column], bounds, table.error, table.columns[column])
    if chosen:
        scale = Scale.infer(np.concatenate([np.unique(numbers[c]) for c in rating + chosen]), bounds)
    if len({table.columns[c] for c in chosen} - {"user", "item", "rating"}) < len(chosen):
        raise table.error("criteria need distinct names other than user, item and rating; rename them or set criteria=")

    rows = None if rated.all() else np.flatnonzero(rated)
    if rows is not None:
        users, items = _among(users, rows), _among(items, rows)

    def fail(cause: str, index: int | None) -> InputError:
        return table.error(cause, index if rows is None or index is None else rows[index])

    times = None if not time else numbers[time[0]] if rows is None else numbers[time[0]][rows]
    kept, indptr = _arrange(users, items, times, duplicates, fail)
    origin = kept if rows is None else rows[kept]
    if times is not None and (np.isinf(times).any() or not np.fmin.reduce(times) < np.fmax.reduce(times)):
        times, time = None, []  # unreadable, or all the same

    used = [columns.user, columns.item, *rating, *time]
    unused = [name for c, name in enumerate(table.columns) if c not in used + chosen and name]
    roles = ["user", "item", *["rating"] * len(rating), "time"]
    notes = [
        ", ".join(f"{role}={table.columns[c]}" for role, c in zip(roles, used, strict=False)),
        *[f"not used: {', '.join(unused)}"] * bool(unused),
        *table.notes,
        *_counted("rows without a rating skipped", int((filled & ~rated).sum())),
        *_counted("repeats merged", len(users.codes) - len(kept)),
    ]
    return Ratings(
        build_csr(values[origin], items.codes[kept], indptr, len(items.names)),
        users.names,
        items.names,
        scale,
        criteria={table.columns[c]: numbers[c][origin] for c in chosen},
        timestamps=None if times is None else times[kept],
        notes=tuple(notes),
    )


def _scale(values: NDArray[np.float32], bounds: tuple[float, float] | None, fail: Fail, what: str = "rating") -> Scale:
    """The scale of `values`, none of which may lie outside `bounds` or, without those, far from the rest."""
    levels, counts = np.unique(values, return_counts=True)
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


def _among(ids: Ids, rows: NDArray[np.int64]) -> Ids:
    """The ids of these rows, without those that only other rows have."""
    codes = ids.codes[rows]
    used = np.bincount(codes, minlength=len(ids.names)) > 0
    return Ids(ids.names[used], (np.cumsum(used, dtype=np.int32) - 1)[codes])


def _arrange(
    users: Ids, items: Ids, times: NDArray[np.float64] | None, duplicates: Duplicates, fail: Fail
) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """The row that each rated cell takes its rating from, in CSR order, and the offsets of the users."""
    count, width = len(users.codes), len(items.names)
    cells = users.codes.astype(np.int64)
    cells *= width
    cells += items.codes
    shift = count.bit_length()
    if len(users.names) * width << shift < 2**63:  # a plain sort of (cell, row) is several times faster than argsort
        cells <<= shift
        cells |= np.arange(count)
        cells.sort()
        order = cells & ((1 << shift) - 1)
        cells >>= shift
    else:
        order = np.argsort(cells, kind="stable")
        cells = cells[order]
    repeat = cells[1:] == cells[:-1]
    if repeat.any():
        if duplicates == "error":
            row = order[1:][repeat].min()
            pair = f"user {str(users.names[users.codes[row]])!r} rates item {str(items.names[items.codes[row]])!r}"
            raise fail(f"{pair} again; {repeat.sum()} such repeats in all", row)
        if duplicates == "latest" and times is not None:
            involved = np.flatnonzero(np.append(repeat, False) | np.append(False, repeat))
            when = times[order[involved]]
            if np.isinf(when).any():
                cause = (
                    "cannot read this time, which decides between repeats; write dates as 2024-01-31 or set duplicates="
                )
                raise fail(cause + "'last'", order[involved][np.isinf(when)].min())
            order[involved] = order[involved][np.lexsort((np.nan_to_num(when, nan=-np.inf), cells[involved]))]
        stays = np.append(True, ~repeat) if duplicates == "first" else np.append(~repeat, True)
        order, cells = order[stays], cells[stays]
    return order, np.searchsorted(cells, np.arange(len(users.names) + 1) * width)


def _counted(what: str, count: int) -> list[str]:
    return [f"{what}: {count:,}"] * bool(count)
