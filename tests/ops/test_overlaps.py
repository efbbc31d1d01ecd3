import numpy as np
import pytest
import scipy.sparse as sp
import torch
from threadpoolctl import threadpool_limits

from recproof.errors import InputError
from recproof.ops.overlaps import overlap_totals, overlaps
from tests.ops.samples import shuffled, sparse, stored


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize(("density", "skewed", "least"), [(0.3, True, 4), (0.01, False, 1), (0.1, True, 0)])
def test_against_the_dense_product(cpu_level, threads, density, skewed, least):
    matrix = sparse(150, 60, density, skewed=skewed)
    levels, rated = np.random.default_rng(0).integers(0, 4, 150), stored(matrix).astype(int)
    shared = np.triu(rated @ rated.T, 1)
    shared[(shared < least) | (shared <= np.outer(levels, levels))] = 0
    with threadpool_limits(threads):
        found, totals = overlaps(shuffled(matrix)[0], least, levels), overlap_totals(matrix, least, levels)
    assert found.has_canonical_format
    assert 0 < found.nnz == np.count_nonzero(shared)
    np.testing.assert_array_equal(found.toarray(), shared)
    np.testing.assert_array_equal(totals, (shared + shared.T).sum(1))


def test_more_pairs_than_the_first_list_holds(cpu_level):
    found = overlaps(sp.csr_array(np.ones((50, 2))))
    np.testing.assert_array_equal(found.toarray(), np.triu(np.full((50, 50), 2), 1))


@pytest.mark.parametrize("shape", [(0, 0), (0, 3), (3, 0), (3, 3)])
def test_empty_matrices(shape):
    assert overlaps(sp.csr_array(shape)).nnz == 0


def test_bad_arguments_raise():
    with pytest.raises(InputError, match="levels"):
        overlaps(sparse(5, 5), levels=np.ones(4))
    with pytest.raises(InputError, match="not tensors"):
        overlaps(torch.ones(2))
