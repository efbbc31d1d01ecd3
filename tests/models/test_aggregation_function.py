from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import Ridge

from recproof.data import demo
from recproof.data.criteria import criterion_ratings, stack_criteria
from recproof.errors import InputError
from recproof.models import MODELS
from recproof.models.aggregation_function import AggregationFunction
from recproof.models.knn import UserKNN

RATINGS = demo(40, 30, criteria=3)
USERS = np.array([7, 0, 39, 7])


def ridge(inputs, outputs):
    fit = Ridge(alpha=1e-3).fit(inputs.astype(float), outputs.astype(float))
    return np.array([fit.intercept_, *fit.coef_])


def with_gaps(ratings):
    rng = np.random.default_rng(0)
    gaps = {name: np.where(rng.random(ratings.nnz) < 0.4, np.nan, values) for name, values in ratings.criteria.items()}
    return replace(ratings, criteria=gaps)


@pytest.mark.parametrize("name", ["user-knn", "item-knn", "svd"])
@pytest.mark.parametrize("scope", ["global", "user", "item"])
def test_it_equals_a_ridge_regression_on_separately_predicted_criteria(name, scope):
    inputs, outputs = stack_criteria(RATINGS).T, RATINGS.matrix.data
    weights = np.tile(ridge(inputs, outputs), (40, 30, 1))
    if scope != "global":
        owners = RATINGS.rows if scope == "user" else RATINGS.matrix.indices
        local = np.flatnonzero(np.bincount(owners) >= 8)
        assert 0 < len(local) <= owners.max()
        for owner in local:
            weights[np.s_[owner] if scope == "user" else np.s_[:, owner]] = ridge(
                inputs[owners == owner], outputs[owners == owner]
            )
    parts = [MODELS.tiny(name).fit(criterion_ratings(RATINGS, key)).score(USERS) for key in RATINGS.criteria]
    expected = (weights[USERS] * np.dstack([np.ones_like(parts[0]), *parts])).sum(axis=2)
    assert_allclose(
        AggregationFunction(model=MODELS.tiny(name), scope=scope).fit(RATINGS).score(USERS), expected, atol=1e-4
    )


def test_empty_criteria_take_the_mean_of_the_others_and_are_predicted_from_their_own_cells():
    ratings = with_gaps(RATINGS)
    frame = ratings.to_frame().dropna(subset=list(ratings.criteria), how="all")
    inputs = frame[list(ratings.criteria)].apply(lambda row: row.fillna(row.mean()), axis=1)
    intercept, *slopes = ridge(inputs.to_numpy(), frame["rating"].to_numpy())
    parts = [UserKNN().fit(criterion_ratings(ratings, key)).score(USERS) for key in ratings.criteria]
    scores = AggregationFunction(model=UserKNN()).fit(ratings).score(USERS)
    assert_allclose(scores, intercept + np.tensordot(slopes, parts, 1), atol=1e-4)


def test_what_cannot_work_is_refused():
    with pytest.raises(InputError, match="needs criteria"):
        AggregationFunction(model=UserKNN()).fit(demo(30, 20))
    with pytest.raises(InputError, match="predicts ratings"):
        AggregationFunction(model=MODELS.create("popularity"))
    with pytest.raises(InputError, match="one criterion at a time"):
        AggregationFunction(model=UserKNN(across="average"))


@pytest.mark.parametrize("scope", ["global", "user", "item"])
def test_a_few_columns_equal_those_of_all(scope):
    model, items = AggregationFunction(model=UserKNN(), scope=scope).fit(RATINGS), np.array([29, 3, 11])
    assert (model.score_items(USERS, items) == model.score(USERS, standard=True)[:, items]).all()
