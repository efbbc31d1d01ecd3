import numpy as np
import pytest
from numpy.testing import assert_array_equal

from recproof.data import demo, folds, holdout, split
from recproof.errors import InputError

RATINGS = demo(60, 40, criteria=1)


@pytest.mark.parametrize("per_user", [False, True])
def test_the_parts_add_up_and_ignore_the_values(per_user):
    train, test = split(RATINGS, 0.2, per_user=per_user, seed=3)
    assert train.nnz + test.nnz == RATINGS.nnz
    assert_array_equal((train.matrix + test.matrix).toarray(), RATINGS.matrix.toarray())
    mask = holdout(RATINGS, 0.2, per_user=per_user, seed=3)
    assert_array_equal(mask, holdout(RATINGS.with_values(np.zeros(RATINGS.nnz)), 0.2, per_user=per_user, seed=3))
    assert (mask != holdout(RATINGS, 0.2, per_user=per_user, seed=4)).any()


def test_the_shares_are_exact_and_every_user_keeps_a_rating():
    assert split(RATINGS, 0.1)[1].nnz == RATINGS.nnz // 10
    assert np.abs(split(RATINGS, 0.2, per_user=True)[1].user_counts - 0.2 * RATINGS.user_counts).max() <= 0.5
    assert split(RATINGS, 0.99, per_user=True)[0].user_counts.min() == 1


def test_each_rating_is_tested_in_one_fold():
    tests = [test for _, test in folds(RATINGS, 7)]
    assert_array_equal(sum(test.matrix.toarray() for test in tests), RATINGS.matrix.toarray())
    assert np.ptp([test.nnz for test in tests]) <= 1


def test_impossible_splits_are_refused():
    with pytest.raises(InputError):
        split(RATINGS, 1)
    with pytest.raises(InputError):
        folds(RATINGS, 1)
