import numpy as np
import pytest
from sklearn.metrics import ndcg_score

from recproof.metrics import ranking_accuracy, rating_error
from tests.doubles import Table, from_dense, rescaled


def test_worked_example_divides_by_k_and_skips_users_without_test_items():
    relevant = from_dense([[0, 4, 0, 2], [0, 0, 0, 0], [5, 0, 0, 0]])
    measured = ranking_accuracy(np.array([[0, 3, -1], [0, 1, 2], [1, -1, -1]]), relevant, 3)
    gain = 1 / np.log2(3)
    assert measured == pytest.approx({"hr": 0.5, "precision": 1 / 6, "recall": 0.25, "ndcg": gain / (1 + gain) / 2})


def test_padding_is_not_taken_for_the_previous_users_last_item():
    assert ranking_accuracy(np.array([[0], [-1]]), from_dense([[0, 4], [3, 0]]), 1)["hr"] == 0


@pytest.mark.parametrize("k", [1, 5, 20])
def test_ndcg_agrees_with_scikit_learn(k):
    rng = np.random.default_rng(k)
    scores, relevant = rng.random((40, 30)), rng.random((40, 30)) < 0.3
    measured = ranking_accuracy(np.argsort(-scores), from_dense(relevant), k)
    assert measured["ndcg"] == pytest.approx(ndcg_score(relevant, scores, k=k))


def test_rating_error_clips_and_is_on_the_data_scale():
    test = rescaled(from_dense([[5, 2]]), 0, 100)
    model = Table(scores=np.array([[1, 1], [7, 4]]), rates=True).fit(rescaled(from_dense(np.ones((2, 2))), 0, 100))
    assert rating_error(model, test, np.array([1])) == pytest.approx({"rmse": 50 / np.sqrt(2), "mae": 25})
    assert np.isnan(rating_error(Table(scores=np.ones((1, 2))).fit(test), test)["rmse"])
