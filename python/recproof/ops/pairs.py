"""Products over a list of cells in any order, repeats allowed. Each is the other's gradient."""

import math
from typing import Any

from recproof.ops._space import Array, Space, operator, space_of, whole_number
from recproof.ops.csr import numbers_below


def pair_dots(left: Array, right: Array, rows: Array, cols: Array) -> Array:
    """``(left[rows] * right[cols]).sum(-1)`` without gathering the rows; `rows` and `cols` have one shape.

    Differentiable any number of times.
    """
    space = space_of(left, right, rows, cols)
    left, right = space.factors(left, right, ("left", "right"))
    pairs = _checked_pairs(space, rows, cols, left.shape[0], right.shape[0])
    return space.differentiate(_pair_dots, (left, right), *pairs)


def pair_spmm(values: Array, dense: Array, rows: Array, cols: Array, count: int) -> Array:
    """`count` rows of zeros, with ``values[e] * dense[cols[e]]`` added to row ``rows[e]`` for each pair e.

    Unlike ``index_add``, it gives the same bits in every run, on a GPU too. Differentiable any number of times.
    """
    space = space_of(values, dense, rows, cols)
    dense, count = space.floats(dense, "dense", (None, None)), whole_number("count", count)
    rows, cols = _checked_pairs(space, rows, cols, count, dense.shape[0])
    values = space.floats(values, "values", rows.shape, space.dtype_name(dense))
    return space.differentiate(_pair_spmm, (values, dense), rows, cols, count)


def _checked_pairs(space: Space, rows: Any, cols: Any, row_limit: int, col_limit: int) -> tuple[Array, Array]:
    """Both as int32 of one shape."""
    rows = numbers_below(space, rows, "rows", row_limit, None, "int32")
    return rows, numbers_below(space, cols, "cols", col_limit, rows.shape, "int32")


@operator("(Tensor left, Tensor right, Tensor rows, Tensor cols) -> Tensor")
def _pair_dots(space: Space, left: Array, right: Array, rows: Array, cols: Array) -> Array:
    dtype = space.dtype_name(left)
    out = space.empty(rows.shape, dtype)
    pairs = rows, cols, math.prod(rows.shape), left.shape[0], right.shape[0]
    space.launch(f"pair_dots_{dtype}", pairs, left, right, left.shape[1], out)
    return out


@operator("(Tensor values, Tensor dense, Tensor rows, Tensor cols, SymInt count) -> Tensor")
def _pair_spmm(space: Space, values: Array, dense: Array, rows: Array, cols: Array, count: int) -> Array:
    dtype = space.dtype_name(dense)
    out = space.empty((count, dense.shape[1]), dtype)
    pairs = rows, cols, math.prod(rows.shape), count, dense.shape[0]
    space.launch(f"pair_spmm_{dtype}", pairs, values, dense, dense.shape[1], out)
    return out
