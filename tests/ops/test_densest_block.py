import numpy as np
import pytest
import scipy.sparse as sp

from recproof.errors import InputError
from recproof.ops.densest_block import densest_block
from tests.ops.samples import sparse, stored


def peel(edges):
    rows = len(edges)
    alive, best = np.ones(sum(edges.shape), bool), (0, np.zeros(sum(edges.shape), bool))
    while alive.any():
        left = edges * np.outer(alive[:rows], alive[rows:])
        if left.sum() / alive.sum() > best[0]:
            best = left.sum() / alive.sum(), alive.copy()
        alive[np.where(alive, np.r_[left.sum(1), left.sum(0)], np.inf).argmin()] = False
    return best


@pytest.mark.parametrize("seed", range(8))
def test_against_plain_peeling(cpu_level, seed):
    """Weights in quarters keep the reference's ties exact too."""
    matrix = sparse(20 + 7 * seed, 31, 0.12, seed, skewed=seed % 2)
    weights = np.random.default_rng(seed).integers(0, 5, 31) / 4
    (density, inside), block = peel(stored(matrix) * weights), densest_block(matrix, weights)
    np.testing.assert_array_equal(np.r_[block.rows, block.columns], inside)
    assert block.density == pytest.approx(density)


def test_it_finds_a_planted_block():
    dense = np.random.default_rng(0).random((300, 200)) < 0.01
    dense[40:60, 10:25] = True
    rows, columns, density = densest_block(sp.csr_array(dense.astype(float)), np.ones(200))
    assert (list(np.flatnonzero(rows)), list(np.flatnonzero(columns))) == ([*range(40, 60)], [*range(10, 25)])
    assert density == pytest.approx(20 * 15 / 35)


@pytest.mark.parametrize("shape", [(0, 0), (0, 1), (3, 0), (3, 3)])
def test_an_empty_matrix_has_no_block(shape):
    rows, columns, density = densest_block(sp.csr_array(shape), np.ones(shape[1]))
    assert (rows.sum(), columns.sum(), density) == (0, 0, 0)


@pytest.mark.parametrize("weights", [[1, -1, 1], [1, np.nan, 1], [1, 1]])
def test_bad_weights_raise(weights):
    with pytest.raises(InputError, match="weights"):
        densest_block(sparse(3, 3), np.array(weights, float))
