import numpy as np
import pytest

from recproof.data import demo, folds, load
from recproof.errors import InputError
from recproof.metrics import rating_error
from recproof.models.svd import SVD
from recproof.ops.svd import fit_svd


def test_scores_are_the_kernels_biased_factors():
    ratings = demo(40, 30)
    fit = fit_svd(ratings.matrix, factors=6, seed=2)
    expected = fit.mean + fit.user_bias[:, None] + fit.item_bias + fit.user_factors @ fit.item_factors.T
    np.testing.assert_allclose(SVD(rank=6, seed=2).fit(ratings).score(np.arange(40)), expected, atol=1e-5)


def test_a_rating_of_zero_weight_has_no_effect():
    ratings = demo(40, 30)
    muted = np.arange(ratings.nnz) % 5 == 0
    weighted = ratings.with_weights(~muted)
    changed = weighted.with_values(np.where(muted, 1, ratings.matrix.data))
    np.testing.assert_array_equal(SVD().fit(weighted).score([0, 7]), SVD().fit(changed).score([0, 7]))


def test_a_diverging_fit_raises():
    with pytest.raises(InputError, match="diverge"):
        SVD(rate=50).fit(demo(40, 30))


def test_five_fold_rmse_on_movielens_100k(real_data):
    splits = folds(load(real_data / "ml-100k/u.data"))
    assert np.mean([rating_error(SVD().fit(train), test)["rmse"] for train, test in splits]) == pytest.approx(
        0.934, abs=0.01
    )
