import numpy as np
import pytest

from recproof.errors import InputError
from recproof.ops import symmetric
from tests.ops.samples import assert_close, normal


def test_a_worked_example():
    assert symmetric.outer([[1, 2]]).tolist() == [[1, 2, 4]]
    assert symmetric.product([[1, 2, 4]], [[1, 10]]).tolist() == [[21, 42]]
    assert symmetric.inverse([[1, 1, 0, 99]], [1, 1]).tolist() == [[1, -1, 2]]


@pytest.mark.parametrize(("count", "side"), [(0, 3), (1, 1), (7, 2), (33, 9), (5000, 5), (19, 23)])
def test_against_square_matrices(cpu_level, count, side):
    vectors, roots, diagonal = normal(count, side), normal(count, side, side), 1 + np.arange(side)
    squares, upper = roots @ roots.mT, (slice(None), *np.triu_indices(side))
    assert_close(symmetric.outer(vectors), np.einsum("ni,nj->nij", vectors, vectors)[upper])
    assert_close(symmetric.product(squares[upper], vectors), np.einsum("nij,nj->ni", squares, vectors, dtype=float))
    assert_close(symmetric.inverse(squares[upper], diagonal), np.linalg.inv(squares + np.diag(diagonal))[upper])


def test_too_few_columns_are_refused():
    with pytest.raises(InputError, match="need 6 columns"):
        symmetric.inverse(np.ones((2, 5)), np.ones(3))
    with pytest.raises(InputError, match="matrices must have shape"):
        symmetric.product(np.ones((2, 5)), np.ones((2, 3)))
