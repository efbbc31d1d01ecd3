import numpy as np
import pytest
import scipy.sparse as sp
from threadpoolctl import threadpool_limits

from recproof.errors import InputError
from recproof.ops.nmf import fit_nmf
from tests.ops.samples import assert_close, shuffled, sparse, spread


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("factors", [1, 15, 40, 70])
def test_against_dense_updates(cpu_level, factors, weighted):
    matrix = shuffled(sparse(23, 31))[0]
    weights = np.random.default_rng(0).integers(3, size=matrix.nnz) / 2 if weighted else None
    start, fit = (fit_nmf(matrix, weights=weights, factors=factors, epochs=epochs, penalty=0.1) for epochs in (0, 3))
    r, w = spread(matrix, matrix.data), spread(matrix, weights if weighted else np.ones(matrix.nnz))

    def updated(own, other, r, w):
        divisor = (w * (own @ other.T)) @ other + 0.1 * w.sum(1, keepdims=True) * own
        return own * ((w * r) @ other) / np.where(divisor > 0, divisor, np.inf)

    p, q = (table.astype(float) for table in start)
    assert 0 <= min(p.min(), q.min()) <= max(p.max(), q.max()) < 1
    for _ in range(3):
        p, q = updated(p, q, r, w), updated(q, p, r.T, w.T)
    assert_close(fit[0], p)
    assert_close(fit[1], q)
    assert not fit[0][0].any()
    assert not fit[1][0].any()


def test_the_seed_alone_decides(cpu_level):
    matrix, fits = sparse(400, 300), []
    for threads, seed in [(1, 0), (3, 0), (1, 1)]:
        with threadpool_limits(threads):
            fits.append(np.concatenate(fit_nmf(matrix, epochs=4, seed=seed)))
    assert np.array_equal(fits[0], fits[1])
    assert not np.array_equal(fits[0], fits[2])


@pytest.mark.parametrize("shape", [(0, 0), (0, 3), (2, 3)])
def test_no_ratings_give_zeros(shape):
    assert not np.concatenate(fit_nmf(sp.csr_array(shape))).any()


def test_bad_input_and_divergence_raise():
    matrix = sparse(20, 20)
    for bad, settings in [(-matrix, {}), (matrix, {"penalty": -1}), (matrix, {"weights": -np.ones(matrix.nnz)})]:
        with pytest.raises(InputError, match="not negative"):
            fit_nmf(bad, **settings)
    with pytest.raises(InputError, match="diverged"):
        fit_nmf(matrix * 1e37)
