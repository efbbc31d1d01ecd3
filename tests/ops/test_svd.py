import numpy as np
import pytest
import scipy.sparse as sp
from threadpoolctl import threadpool_limits

from recproof.errors import InputError
from recproof.ops.svd import fit_svd
from tests.ops.samples import assert_close, normal, sparse, stored


def predictions(fit):
    return fit.mean + fit.user_bias[:, None] + fit.item_bias + fit.user_factors @ fit.item_factors.T


@pytest.mark.parametrize("factors", [0, 3, 100, 300])
def test_against_plain_sgd(cpu_level, factors):
    """On a diagonal no two ratings share a user or an item, so their order cannot matter."""
    values, weights = np.array([1, 5, 4, 2, 3.5]), np.array([1, 0.5, 2, 1, 0.1])
    settings = {"weights": weights, "factors": factors, "rate": 0.05, "penalty": 0.1}
    start, fit = (fit_svd(sp.diags_array(values), epochs=epochs, **settings) for epochs in (0, 7))
    p, q = start.user_factors.astype(float), start.item_factors.astype(float)
    bias, step, mean = np.zeros(5), 0.05 * weights, np.average(values, weights=weights)
    for _ in range(7):
        error = values - mean - 2 * bias - (p * q).sum(1)
        bias += step * (error - 0.1 * bias)
        p, q = (a + step[:, None] * (error[:, None] * b - 0.1 * a) for a, b in ((p, q), (q, p)))
    assert fit.mean == pytest.approx(mean)
    for found, expected in zip(fit[1:], (bias, bias, p, q), strict=True):
        assert_close(found, expected)


@pytest.mark.parametrize("transpose", [False, True])
def test_a_step_sees_the_step_before_it(cpu_level, transpose):
    """Equal ratings of one user, or of one item, move its bias alike in any order."""
    matrix = sp.csr_array(sp.block_diag([np.full((1, 9), 5.0), np.full((1, 9), 1.0)]))
    fit = fit_svd(matrix.T if transpose else matrix, factors=0, epochs=1, rate=0.2, penalty=0)
    assert_close(fit.item_bias if transpose else fit.user_bias, np.array([2, -2]) * (1 - 0.8**9))


def test_more_users_keep_the_start_of_the_others():
    few, many = (fit_svd(sp.csr_array(np.ones((users, 2))), epochs=0) for users in (50, 20_000))
    assert np.array_equal(few.user_factors, many.user_factors[:50])
    assert np.array_equal(few.item_factors, many.item_factors)


@pytest.mark.parametrize("users", [30, 300, 1500])
def test_each_epoch_visits_each_rating_once(users):
    matrix = sparse(users, 400, 0.5)
    fit = fit_svd(matrix, factors=0, epochs=1, rate=1e-8)
    residuals = np.where(stored(matrix), matrix.toarray() - fit.mean, 0)
    np.testing.assert_allclose(fit.user_bias / 1e-8, residuals.sum(1), atol=0.01)
    np.testing.assert_allclose(fit.item_bias / 1e-8, residuals.sum(0), atol=0.01)


def test_it_recovers_planted_tastes(cpu_level):
    truth, matrix = 3 + normal(300, 2) @ normal(200, 2, seed=2).T / 2, sparse(300, 200, 0.4, skewed=False)
    matrix.data[:] = truth[stored(matrix)]
    errors = (predictions(fit_svd(matrix, factors=4, epochs=40, rate=0.02)) - truth)[~stored(matrix)]
    assert errors.std() < 0.1 * truth.std()


def test_the_seed_alone_decides(cpu_level):
    matrix, fits = sparse(400, 300), []
    for threads, seed in [(1, 0), (3, 0), (1, 1)]:
        with threadpool_limits(threads):
            fits.append(np.concatenate(fit_svd(matrix, factors=8, epochs=3, seed=seed), axis=None))
    assert np.array_equal(fits[0], fits[1])
    assert not np.array_equal(fits[0], fits[2])


def test_unknown_users_and_items_get_the_mean():
    matrix = sparse(6, 7)
    weights = np.ones(matrix.nnz)
    weights[matrix.indptr[3] : matrix.indptr[4]] = 0
    fit = fit_svd(matrix, weights=weights)
    assert predictions(fit)[[0, 3], 0] == pytest.approx([fit.mean] * 2)
    assert not predictions(fit_svd(sp.csr_array((2, 3)))).any()


def test_divergence_and_bad_weights_raise():
    matrix = sparse(20, 20)
    with pytest.raises(InputError, match="diverged"):
        fit_svd(matrix, rate=5)
    with pytest.raises(InputError, match="not negative"):
        fit_svd(matrix, weights=-np.ones(matrix.nnz))
