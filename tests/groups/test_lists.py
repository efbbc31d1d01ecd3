import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from recproof import ops
from recproof.data import demo
from recproof.groups import lists
from recproof.groups.forming import read_groups
from recproof.groups.lists import Recommender
from recproof.models import MODELS
from tests.doubles import Table, from_dense, rescaled
from tests.groups.reference import group_scores, member_scores

RATINGS = demo(24, 16)
PREDICTED = np.random.default_rng(0).integers(0, 25, RATINGS.shape) / 4  # Ties, and values beyond both ends.
ROWS = {"a": [0, 1, 2], "b": [2, 3], "c": [5], "d": list(range(4, 24))}
GROUPS = read_groups({name: RATINGS.users[rows] for name, rows in ROWS.items()}, RATINGS)


def recommend(ratings=RATINGS, predicted=PREDICTED, groups=GROUPS, **settings):
    return Recommender(**settings).recommend(Table(scores=predicted, rates=True).fit(ratings), ratings, groups)


@pytest.mark.parametrize("skip", ["all", "any", "none"])
@pytest.mark.parametrize("strategy", [name for name in ops.STRATEGIES if name != "multiplicative"])
def test_lists_equal_a_plain_sort(strategy, skip):
    table = recommend(strategy=strategy, n=6, skip_rated_by=skip)
    scores, rated = member_scores(PREDICTED, RATINGS)
    for name, rows in ROWS.items():
        values = group_scores(scores[rows], rated[rows], strategy, np.arange(16))
        favor = np.where(rated, scores, PREDICTED)[rows].sum(axis=0)
        skipped = {"all": rated[rows].all(axis=0), "any": rated[rows].any(axis=0), "none": np.zeros(16, bool)}[skip]
        best = sorted(
            np.flatnonzero(~skipped), key=lambda item: (-values[item], -favor[item], -RATINGS.item_counts[item], item)
        )[:6]
        listed = table[table["group"] == name]
        assert listed["item"].tolist() == RATINGS.items[best].tolist()
        assert listed["rank"].tolist() == list(range(1, len(best) + 1))
        assert_allclose(listed["rating"], scores[rows].mean(axis=0)[best], rtol=1e-6)


@pytest.mark.parametrize("strategy", ops.STRATEGIES)
def test_batches_and_the_scale_change_no_list(strategy, monkeypatch):
    whole = recommend(strategy=strategy, threshold=4)
    monkeypatch.setattr(lists, "SCORE_BATCH_CELLS", 40)
    pd.testing.assert_frame_equal(recommend(strategy=strategy, threshold=4), whole, check_exact=True)
    moved = recommend(rescaled(RATINGS, -10, 10), strategy=strategy, threshold=5)
    pd.testing.assert_frame_equal(moved.assign(rating=moved["rating"] / 5 + 3), whole)


def test_a_group_of_one_gets_the_models_own_order_even_beyond_the_scale():
    ratings = from_dense([[0, 0, 0, 5]])
    table = recommend(ratings, np.array([[5.5, 7, 6, 1]]), read_groups({"me": ["0"]}, ratings))
    assert table["item"].tolist() == ["1", "2", "0"]


@pytest.mark.parametrize("strategy", ops.STRATEGIES)
def test_an_item_that_a_member_has_no_score_for_is_never_listed(strategy):
    ratings, predicted = from_dense([[4, 0, 0], [0, 0, 0]]), np.array([[3, np.nan, 2], [3, 5, 2]])
    table = recommend(ratings, predicted, read_groups({"both": ["0", "1"]}, ratings), strategy=strategy)
    assert table["item"].tolist() == ["0", "2"]


@pytest.mark.parametrize("name", ["item-knn", "popularity"])
def test_tensors_give_the_same_lists_as_numpy(name):
    # Any device but plain "cpu" takes the path of a GPU.
    tables = (
        Recommender(strategy="borda").recommend(
            MODELS.create(name, device=device).fit(RATINGS), RATINGS, GROUPS, device
        )
        for device in ("cpu", "cpu:0")
    )
    pd.testing.assert_frame_equal(*tables)
