import numpy as np
import pytest

from recproof.ops.transpose import transpose
from tests.ops.samples import sparse


@pytest.mark.parametrize("shape", [(1, 1, 1), (4, 3, 0), (9, 17, 0.3), (5, 40_000, 0.1), (900, 700, 0.5)])
def test_against_scipy(cpu_level, shape):
    matrix = sparse(*shape)
    found, expected = transpose(matrix), matrix.T.tocsr()
    assert found.shape == expected.shape
    for part in ("indptr", "indices", "data"):
        np.testing.assert_array_equal(getattr(found, part), getattr(expected, part))
