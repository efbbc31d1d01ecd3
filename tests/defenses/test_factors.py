import numpy as np

from recproof import ops
from recproof.data import demo, split
from recproof.defenses.factors import Factors
from recproof.defenses.pattern import COMPONENTS, embed


def fitted(ratings, sweeps, weights=None, pattern=True):
    cells, rng = ops.CSR(ratings.matrix), np.random.default_rng(0)
    factors = Factors(ratings, cells, 4, rng, embed(ratings, cells, rng)[:2] if pattern else (None, None))
    for _ in range(sweeps):
        factors.sweep(ratings.matrix.data, np.ones(ratings.nnz, np.float32) if weights is None else weights)
    return factors


def predict(factors, cells):
    users, items = factors.users.mean[cells.rows], factors.items.mean[cells.matrix.indices]
    return factors.mean + users[:, 0] + items[:, 0] + (users[:, 1:] * items[:, 1:]).sum(axis=1)


def rmse(predicted, ratings):
    return np.sqrt(np.square(predicted - ratings.matrix.data).mean())


def test_a_sweep_solves_each_items_weighted_normal_equations():
    ratings = demo(40, 25)
    weights = np.random.default_rng(1).random(ratings.nnz, np.float32)
    factors = fitted(ratings, 2, weights)
    prior, upper = np.diag(1 / factors.items.prior_variance), np.triu_indices(5)
    factors.sweep(ratings.matrix.data, weights)
    for item in range(25):
        gram, pull = prior.astype(float), prior @ factors.items.prior_mean[item]
        for entry in np.flatnonzero(ratings.matrix.indices == item):
            mean, covariance = factors.users.mean[ratings.rows[entry]], np.empty((5, 5))
            covariance[upper] = covariance.T[upper] = factors.users.covariance[ratings.rows[entry]]
            inputs, precision = np.r_[1, mean[1:]], weights[entry] / factors.noise
            gram += precision * (np.outer(inputs, inputs) + np.pad(covariance[1:, 1:], (1, 0)))
            target = ratings.matrix.data[entry] - factors.mean - mean[0]
            pull = pull + precision * (target * inputs - np.r_[0, covariance[0, 1:]])
        np.testing.assert_allclose(factors.items.mean[item], np.linalg.solve(gram, pull), atol=1e-4)
    np.testing.assert_allclose(factors.fitted(), predict(factors, ratings), atol=1e-5)


def test_left_out_predictions_are_about_as_good_as_held_out_ones():
    train, test = split(demo(), 0.2)
    factors = fitted(train, 5)
    held_out, left_out = rmse(predict(factors, test), test), rmse(factors.left_out()[0], train)
    assert abs(left_out - held_out) < 0.02
    assert rmse(factors.fitted(), train) < held_out - 0.05


def test_a_rating_barely_moves_its_own_left_out_prediction():
    ratings = demo(300, 200)
    chosen = np.arange(0, ratings.nnz, 97)
    values = ratings.matrix.data.copy()
    values[chosen] += 2
    before, after = fitted(ratings, 6), fitted(ratings.with_values(values), 6)
    assert (after.fitted() - before.fitted())[chosen].mean() > 0.15
    assert abs((after.left_out()[0] - before.left_out()[0])[chosen].mean()) < 0.07


def test_the_pattern_improves_predictions():
    train, test = split(demo(), 0.2)
    with_pattern, without = (rmse(predict(fitted(train, 5, pattern=use), test), test) for use in (True, False))
    assert with_pattern < without - 0.01


def test_affinity_is_the_low_rank_pattern():
    ratings = demo(60, COMPONENTS + 6)
    roots = np.sqrt(np.outer(ratings.user_counts + 1, ratings.item_counts + 1))
    left, strengths, right = np.linalg.svd((ratings.matrix.toarray() > 0) / roots)
    expected = roots * (left[:, :COMPONENTS] * strengths[:COMPONENTS] @ right[:COMPONENTS])
    pattern = embed(ratings, ops.CSR(ratings.matrix), np.random.default_rng(0))
    np.testing.assert_allclose(pattern.affinity, expected[ratings.rows, ratings.matrix.indices], atol=1e-3)
