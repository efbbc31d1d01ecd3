"""What the CPU kernels that walk a matrix's pattern both ways share."""

from typing import Any

import numpy as np

from recproof.errors import InputError
from recproof.ops._space import NUMPY, space_of
from recproof.ops.csr import CSR, Sparse, as_csr, pattern


def on_host(caller: str, matrix: Sparse, *others: Any) -> CSR:
    if space_of(matrix, *others).tensors:
        raise InputError(f"{caller} takes SciPy and NumPy arrays, not tensors")
    return as_csr(matrix, NUMPY)


def both_ways(csr: CSR) -> tuple[tuple[Any, ...], tuple[Any, ...]]:
    """The kernels' `Pattern` of a matrix and of its transpose."""
    from scipy.sparse import csr_array

    columns = csr_array((np.ones(csr.nnz, bool), csr.sorted_indices, csr.offsets), shape=csr.shape).tocsc()
    transposed = pattern(columns.indptr.astype(np.int64), columns.indices.astype(np.int32), None, csr.shape[0])
    return pattern(csr.offsets, csr.sorted_indices, None, csr.shape[1]), transposed
