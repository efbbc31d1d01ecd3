import pytest
import scipy.sparse as sp

from recproof.ops.sums import column_sums, row_sums
from tests.ops.samples import DTYPES, assert_close, normal, sparse, spread, stored


def test_a_worked_example():
    matrix = sp.csr_array([[5.0, 0, 5], [0, 0, 0], [5, 5, 0]])
    assert row_sums(matrix).tolist() == [2, 0, 2]
    assert row_sums(matrix, [1, 10, 100], [1, 2, 3, 4]).tolist() == [201, 0, 43]
    assert column_sums(matrix, [1, 10, 100], [1, 2, 3, 4]).tolist() == [301, 400, 2]


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("shape", [(1, 1, 1), (9, 17, 0.3), (5, 4000, 0.6), (6000, 40, 0.02), (900, 700, 0.5)])
def test_against_dense_products(cpu_level, shape, dtype):
    matrix = sparse(*shape)
    by_entry = normal(matrix.nnz, dtype=dtype)
    for entries, dense in (None, stored(matrix).astype(float)), (by_entry, spread(matrix, by_entry)):
        for sums, cells in (row_sums, dense), (column_sums, dense.T):
            across = normal(cells.shape[1], dtype=float)
            assert_close(sums(matrix, across, entries), cells @ across)
            assert_close(sums(matrix, None, entries), cells.sum(axis=1))
