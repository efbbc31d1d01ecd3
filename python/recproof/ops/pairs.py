"""Products over a list of cells in any order, repeats allowed. Each is the other's gradient."""

import math
from typing import Any

from recproof.ops._space import Array, Space, operator, space_of, whole_number


def pair_dots(left: Array, right: Array, rows: Array, cols: Array) -> Array:
    """``(left[rows] * right[cols]).sum(-1)`` without gathering the rows; `rows` and `cols` have one shape.

    Differentiable any number of times.
    """
    space = space_of(left, right, rows, cols)
    left, right = space.convert(left), space.convert(right)
    dtype = space.float_name(left, right)
    left = space.floats(left, "left", (None, None), dtype)
    right = space.floats(right, "right", (None, left.shape[1]), dtype)
    arguments = left, right, *_checked_pairs(space, rows, cols)
    if not space.tensors:
        return _pair_dots(space, *arguments)

    from recproof.ops import _gradients

    return _gradients.pair_dots(*arguments)


def pair_spmm(values: Array, dense: Array, rows: Array, cols: Array, count: int) -> Array:
    """`count` rows of zeros, with ``values[e] * dense[cols[e]]`` added to row ``rows[e]`` for each pair e.

    Unlike ``index_add``, it gives the same bits in every run, on a GPU too. There the sums are kept in fixed point, so
    NaN or infinity anywhere in `values` or `dense` makes all of them NaN. Differentiable any number of times.
    """
    space = space_of(values, dense, rows, cols)
    dense = space.floats(dense, "dense", (None, None))
    rows, cols = _checked_pairs(space, rows, cols)
    values = space.floats(values, "values", tuple(rows.shape), space.dtype_name(dense))
    arguments = values, dense, rows, cols, whole_number("count", count)
    if not space.tensors:
        return _pair_spmm(space, *arguments)

    from recproof.ops import _gradients

    return _gradients.pair_spmm(*arguments)


def _checked_pairs(space: Space, rows: Any, cols: Any) -> tuple[Array, Array]:
    """Both as int32 of one shape. The kernels check their range, and clipping keeps a number that is outside it so."""
    rows, cols = space.convert(rows), space.convert(cols)
    shape = tuple(rows.shape)

    def checked(index: Array, name: str) -> Array:
        if space.dtype_name(index) == "int32" and tuple(index.shape) == shape:
            return index
        return space.convert(space.integers(index, name, shape).clip(-1, 2**31 - 1), "int32")

    return checked(rows, "rows"), checked(cols, "cols")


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
