import numpy as np
import pytest

from recproof.data import demo, folds, load
from recproof.errors import InputError
from recproof.metrics import rating_error
from recproof.models.nmf import NMF
from recproof.ops.nmf import fit_nmf


def test_scores_are_the_kernels_products_and_the_mean_for_strangers():
    ratings = demo(40, 30)
    ratings = ratings.keep((ratings.rows != 3) & (ratings.matrix.indices != 5))
    users, items = fit_nmf(ratings.matrix, factors=6, seed=2)
    expected = users @ items.T
    expected[ratings.user_counts == 0] = expected[:, ratings.item_counts == 0] = ratings.matrix.data.mean()
    np.testing.assert_allclose(NMF(rank=6, seed=2).fit(ratings).score(np.arange(40)), expected, atol=1e-5)


def test_a_rating_of_zero_weight_is_left_out():
    ratings = demo(40, 30)
    kept = np.arange(ratings.nnz) % 5 > 0
    weighted, dropped = (NMF().fit(data).score([0, 7]) for data in (ratings.with_weights(kept), ratings.keep(kept)))
    np.testing.assert_allclose(weighted, dropped, rtol=1e-4)
    with pytest.raises(InputError, match="positive weight"):
        NMF().fit(ratings.with_weights(np.zeros(ratings.nnz)))


@pytest.mark.parametrize(
    ("name", "rmse"), [("ml-100k/u.data", 0.963), pytest.param("ml-1m/ratings.dat.gz", 0.916, marks=pytest.mark.slow)]
)
def test_five_fold_rmse_on_movielens(real_data, name, rmse):
    errors = [rating_error(NMF().fit(train), test)["rmse"] for train, test in folds(load(real_data / name))]
    assert np.mean(errors) == pytest.approx(rmse, abs=0.01)
