import numpy as np
import pytest

from recproof.ops.sort_cells import sort_cells


def test_a_worked_example():
    order, indices, indptr = sort_cells([2, 0, 2, 2, 0], [1, 3, 0, 1, 2], (4, 5))
    assert (order.tolist(), indices.tolist(), indptr.tolist()) == ([4, 1, 2, 0, 3], [2, 3, 0, 1, 1], [0, 2, 2, 5, 5])


@pytest.mark.parametrize("shape", [(1, 1), (1, 2**31 - 1), (7, 3), (300, 5000), (3000, 70_000), (100_000, 9)])
def test_against_a_stable_sort(cpu_level, shape):
    rng = np.random.default_rng(shape)
    for count in 0, 1, 41, 5000, 150_000:
        rows, cols = (rng.random(count) ** 3 * shape[0]).astype(int), rng.integers(shape[1], size=count)
        order, indices, indptr = sort_cells(rows, cols, shape)
        np.testing.assert_array_equal(order, np.lexsort((cols, rows)))
        np.testing.assert_array_equal(indices, cols[order])
        np.testing.assert_array_equal(indptr, np.searchsorted(rows[order], np.arange(shape[0] + 1)))
