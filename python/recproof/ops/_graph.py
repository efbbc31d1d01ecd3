"""What the CPU kernels that walk a matrix's pattern both ways share."""

from typing import Any

from recproof.errors import InputError
from recproof.ops._space import NUMPY, launch_on_cpu, space_of
from recproof.ops.csr import CSR, Sparse, as_csr, pattern


def on_host(caller: str, matrix: Sparse, *others: Any) -> CSR:
    if space_of(matrix, *others).tensors:
        raise InputError(f"{caller} takes SciPy and NumPy arrays, not tensors")
    return as_csr(matrix, NUMPY)


def flipped(csr: CSR, values: Any = None) -> tuple[Any, Any, Any]:
    """The indptr and the indices of the transpose, and in its order these float32 values of the sorted entries."""
    indptr, indices = NUMPY.empty((csr.shape[1] + 1,), "int64"), NUMPY.empty((csr.nnz,), "int32")
    moved = None if values is None else NUMPY.empty((csr.nnz,), "float32")
    cells = pattern(csr.offsets, csr.sorted_indices, None, csr.shape[1])
    launch_on_cpu("transpose_csr", cells, values, indptr, indices, moved)
    return indptr, indices, moved


def both_ways(csr: CSR) -> tuple[tuple[Any, ...], tuple[Any, ...]]:
    """The kernels' `Pattern` of a matrix and of its transpose."""
    indptr, indices, _ = flipped(csr)
    return pattern(csr.offsets, csr.sorted_indices, None, csr.shape[1]), pattern(indptr, indices, None, csr.shape[0])
