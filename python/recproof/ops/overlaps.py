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
    rule, shape, room = _rule(matrix, least, levels)
    found, count, _ = _find(rule, shape[0], room)
    if count > room:
        del found
        found, count, _ = _find(rule, shape[0], count)
    rows, partners, shared = (array[:count] for array in found)
    return csr_array((shared, (rows, partners)), shape)


def overlap_totals(matrix: Sparse, least: int = 1, levels: Any = None) -> NDArray[np.int64]:
    """For each row, the sum of its `overlaps` with earlier and later rows, without storing them."""
    rule, shape, _ = _rule(matrix, least, levels)
    return _find(rule, shape[0], 0)[2]


def _rule(matrix: Sparse, least: int, levels: Any) -> tuple[tuple[Any, ...], tuple[int, int], int]:
    """The kernel's argument, the result's shape, and a number of pairs that is seldom exceeded."""
    csr = on_host("overlaps", matrix)
    rows = csr.shape[0]
    levels = np.zeros(rows) if levels is None else NUMPY.floats(levels, "levels", (rows,), "float64")
    return (*both_ways(csr), levels, max(whole_number("least", least), 1)), (rows, rows), 4 * csr.nnz


def _find(rule: tuple[Any, ...], rows: int, room: int) -> tuple[NDArray[np.int32], int, NDArray[np.int64]]:
    """Room that no pair takes is never touched, and so costs no memory."""
    found, count, totals = np.empty((3, room), np.int32), np.empty(1, np.int64), np.empty(rows, np.int64)
    launch_on_cpu("find_overlaps", rule, (*found, room), count, totals)
    return found, int(count[0]), totals
