"""Sparse times dense."""

from recproof.ops._space import Array, Space, operator, space_of
from recproof.ops.csr import Sparse, as_csr, pattern, pick, row_count


def spmm(matrix: Sparse, dense: Array, *, rows: Array | None = None, transpose: bool = False) -> Array:
    """``matrix[rows] @ dense``, or ``matrix[rows].T @ dense`` with `transpose`.

    Differentiable any number of times, in `dense` and in the stored values.
    """
    space = space_of(matrix, dense, rows)
    csr = as_csr(matrix, space)
    rows = pick(space, rows, csr)
    dense = space.floats(dense, "dense", (row_count(csr.offsets, rows) if transpose else csr.shape[1], None))
    values = csr.sorted_values(space, space.dtype_name(dense))
    structure = csr.offsets, csr.sorted_indices, rows, csr.shape[1]
    return space.differentiate(_spmm, (values, dense), *structure, bool(transpose))


@operator(
    "(Tensor values, Tensor dense, Tensor indptr, Tensor indices, Tensor? rows, SymInt cols, bool transpose) -> Tensor"
)
def _spmm(
    space: Space,
    values: Array,
    dense: Array,
    indptr: Array,
    indices: Array,
    rows: Array | None,
    cols: int,
    transpose: bool,
) -> Array:
    dtype, width = space.dtype_name(dense), dense.shape[1]
    out = space.empty((cols if transpose else row_count(indptr, rows), width), dtype)
    if transpose and rows is None and (flipped := space.kept_transpose(indptr, indices, cols)):
        indptr, indices, order = flipped
        values, cols, transpose = values[order], dense.shape[0], False
    kernel = "spmm_transposed" if transpose else "spmm"
    space.launch(f"{kernel}_{dtype}", pattern(indptr, indices, rows, cols), values, dense, width, out)
    return out
