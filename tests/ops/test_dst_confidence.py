import numpy as np
import pytest
import scipy.sparse as sp

from recproof import ops
from tests.ops.samples import assert_close, host, normal, shuffled, sparse, stored


def reference(matrix, invert=False):
    def min_max(x):
        return (x - x.min()) / (np.ptp(x) or 1) if len(x) else x

    rated, dense = stored(matrix), matrix.toarray().astype(float)
    p, a = rated.sum(0) / max(len(rated), 1), min_max(rated.sum(1).astype(float))[:, None]
    v = min_max(
        np.array([column[mask].var() if mask.any() else 0 for column, mask in zip(dense.T, rated.T, strict=True)])
    )
    v = 1 - v if invert else v
    return p * v + v * a + p * a - 2 * p * v * a


def test_worked_example(backend):
    """The last cell has p = 0.2, v = 0.5 and a = 0.4."""
    dense = np.zeros((20, 6), np.float32)
    dense[0, :5], dense[1, 0], dense[19, 4] = [1, 3, 3, 3, 3], 5, 3
    dense[16:, 5] = [1, 3, 3, 5]
    assert host(ops.dst_confidence(backend.csr(sp.csr_array(dense))))[-1] == pytest.approx(0.3)


@pytest.mark.parametrize("invert", [False, True])
@pytest.mark.parametrize(
    ("rows", "cols", "density"), [(0, 3, 1), (3, 0, 1), (4, 5, 0), (1, 4, 1), (700, 9, 0.02), (90, 700, 0.6)]
)
def test_against_the_formula(backend, rows, cols, density, invert):
    matrix = sparse(rows, cols, density, skewed=density > 0)
    expected, picks = reference(matrix, invert), np.arange(rows)[::-7]
    assert_close(ops.dst_confidence(backend.csr(matrix), invert_variance=invert), expected[stored(matrix)])
    assert_close(ops.dst_confidence(backend.csr(matrix), rows=picks, invert_variance=invert), expected[picks])


@pytest.mark.parametrize(("offset", "scale"), [(0, 1), (-50, 10), (1e4, 1), (0, 1e-20), (0, 1e30)])
def test_continuous_scales_and_unsorted_entries(backend, offset, scale):
    matrix = sparse(30, 40)
    matrix.data[:] = offset + scale * normal(matrix.nnz)
    mixed, order = shuffled(matrix)
    assert_close(ops.dst_confidence(backend.csr(mixed)), reference(matrix)[stored(matrix)][order])


def test_equal_variances_scale_to_zero(backend):
    """Rounding must not be blown up into a range."""
    matrix = sp.csr_array(np.array([[0.1, 0.7, 4.3]] * 7 + [[0.1, 0, 0]], np.float32))
    assert_close(ops.dst_confidence(backend.csr(matrix), rows=[0, 7]), [[1, 7 / 8, 7 / 8], [0, 0, 0]])
