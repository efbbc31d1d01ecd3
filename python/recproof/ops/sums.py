"""Sums over the stored entries of each row or column, in float64, on the CPU. The stored values play no part."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from recproof.ops._graph import on_host
from recproof.ops._space import NUMPY, launch_on_cpu
from recproof.ops.csr import Sparse, pattern


def row_sums(matrix: Sparse, by_column: Any = None, by_entry: Any = None) -> NDArray[np.float64]:
    """For each row, the sum over its entries of a number for the entry's column times one for the entry. None is 1."""
    return _sums("row_sums", 0, matrix, by_column, by_entry)


def column_sums(matrix: Sparse, by_row: Any = None, by_entry: Any = None) -> NDArray[np.float64]:
    """`row_sums` of the transpose."""
    return _sums("column_sums", 1, matrix, by_row, by_entry)


def _sums(kernel: str, axis: int, matrix: Sparse, across: Any, by_entry: Any) -> NDArray[np.float64]:
    csr = on_host(kernel, matrix, across, by_entry)
    if across is not None:
        across = NUMPY.floats(across, "by_row" if axis else "by_column", (csr.shape[1 - axis],), "float64")
    if by_entry is not None:
        by_entry = csr.per_entry(NUMPY, by_entry, "by_entry")
    out, dtype = (
        NUMPY.empty((csr.shape[axis],), "float64"),
        "float32" if by_entry is None else NUMPY.dtype_name(by_entry),
    )
    cells = pattern(csr.offsets, csr.sorted_indices, None, csr.shape[1])
    launch_on_cpu(f"{kernel}_{dtype}", cells, by_entry, across, out)
    return out
