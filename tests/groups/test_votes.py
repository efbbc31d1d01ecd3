import numpy as np
import pytest
from numpy.testing import assert_allclose

from recproof.groups.votes import Votes, predictions
from recproof.models import MODELS
from recproof.protocols import to_numpy
from tests.doubles import ItemMean, Table, from_dense, rescaled

SCORES = np.float32([[5, 3, 4, 2], [1, 3, 4, 5], [5, 3, 2, 4]])
TOGETHER = np.zeros(3, np.int64)


@pytest.mark.parametrize(
    ("strategy", "expected"),
    [
        ("average", [3.6667, 3, 3.3333, 3.6667]),
        ("additive", [11, 9, 10, 11]),
        ("multiplicative", [3.2189, 3.2958, 3.4657, 3.6889]),
        ("approval", [2, 3, 2, 2]),
        ("simple-count", [2, 0, 0, 1]),
        ("least-misery", [1, 3, 2, 2]),
        ("most-pleasure", [5, 3, 4, 5]),
        ("most-respected", [5, 3, 4, 2]),
        ("borda", [6, 3, 4, 5]),
        ("copeland", [3, -3, -1, 1]),
    ],
)
def test_worked_example(strategy, expected):
    votes = Votes(SCORES, from_dense(SCORES * (SCORES == 5)))
    assert_allclose(votes.aggregate(TOGETHER, strategy), [expected], atol=5e-5)


def test_misery_vetoes_all_but_one_item_of_the_worked_example():
    scores = Votes(SCORES, from_dense(SCORES)).aggregate(TOGETHER, "average-without-misery")[0]
    assert 3 == scores[1] > scores[0] == scores[3] > scores[2]


def test_a_rating_replaces_the_prediction_which_is_clipped_and_left_as_it_was():
    predicted = np.float32([[7, 2.5, -1, 4]])
    assert to_numpy(Votes(predicted, rescaled(from_dense([[0, 0, 0, 1]]), 0, 100)).scores).tolist() == [[5, 2.5, 1, 1]]
    assert predicted.tolist() == [[7, 2.5, -1, 4]]


def test_scores_that_are_no_ratings_span_the_scale():
    ratings = from_dense(np.eye(4, 3))
    model = Table(scores=np.array([[10, 30, 20], [7, 7, 7], [np.nan, -2, 0], [-np.inf, 1, 3]])).fit(ratings)
    assert_allclose(predictions(model, ratings, np.arange(4)), [[1, 5, 3], [3, 3, 3], [np.nan, 1, 5], [-np.inf, 1, 5]])


def test_an_own_models_ratings_are_mapped_from_the_datas_scale():
    ratings = rescaled(from_dense(SCORES), 0, 100)
    model = MODELS.resolve(ItemMean(shrinkage=0)).fit(ratings)
    assert_allclose(predictions(model, ratings, np.arange(1)), [SCORES.mean(axis=0)], rtol=1e-6)
