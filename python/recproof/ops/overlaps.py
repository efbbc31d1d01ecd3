"""The pairs of rows of a sparse matrix that share many columns, on the CPU. Only the pattern counts."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from recproof.ops._graph import both_ways, on_host
from recproof.ops._space import NUMPY, launch_on_cpu, whole_number
from recproof.ops.csr import Sparse


def overlaps(matrix: Sparse, least: int = 1, levels: Any = None) -> csr_array:
    """For rows u < v, how many columns they share, if that is at least `least` and above ``levels[u] * levels[v]``.

    The time grows with the sum of the squared column sizes, and the memory with the pairs that pass.
    """
    rule, pairs, _ = _count(matrix, least, levels)
    indptr = np.concatenate([[0], np.cumsum(pairs)])
    partners, shared = np.empty(indptr[-1], np.int32), np.empty(indptr[-1], np.int32)
    launch_on_cpu("list_overlaps", rule, indptr, partners, shared)
    offsets = indptr.astype(np.int32) if indptr[-1] < 2**31 else indptr
    return csr_array((shared, partners, offsets), shape=(len(pairs), len(pairs))).sorted_indices()


def overlap_totals(matrix: Sparse, least: int = 1, levels: Any = None) -> NDArray[np.int64]:
    """For each row, the sum of its `overlaps` with earlier and later rows, without storing them."""
    return _count(matrix, least, levels)[2]


def _count(matrix: Sparse, least: int, levels: Any) -> tuple[tuple[Any, ...], NDArray[np.int64], NDArray[np.int64]]:
    csr = on_host("overlaps", matrix)
    rows = csr.shape[0]
    levels = np.zeros(rows) if levels is None else NUMPY.floats(levels, "levels", (rows,), "float64")
    rule = *both_ways(csr), levels, max(whole_number("least", least), 1)
    pairs, totals = np.empty(rows, np.int64), np.empty(rows, np.int64)
    launch_on_cpu("count_overlaps", rule, pairs, totals)
    return rule, pairs, totals
