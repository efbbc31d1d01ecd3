import numpy as np
import pytest
import scipy.sparse as sp

from recproof import ops
from recproof.data import demo
from recproof.metrics import Ranker, ranking
from recproof.metrics.one_order import best_unseen, count_unseen
from recproof.models import MODELS
from recproof.ops.count_ranks import count_ranks_scores


@pytest.mark.parametrize("seed", range(20))
def test_it_equals_ranking_each_users_scores(seed):
    rng = np.random.default_rng(seed)
    items, k = rng.choice([3, 40, 200]), rng.choice([1, 10, 50])
    scores = rng.choice(np.array([np.nan, -np.inf, np.inf, *range(seed)], np.float32), items)
    seen = sp.csr_array((rng.random((30, items)) < np.linspace(0, 1, 30)[:, None]).astype(np.float32))
    targets, rows = rng.choice(items, 3, replace=False), np.tile(scores, (30, 1))
    np.testing.assert_array_equal(
        best_unseen(scores, k, seen, seen.tocsc()), ops.top_k_scores(rows, k, exclude=seen)[0]
    )
    np.testing.assert_array_equal(
        count_unseen(scores, targets, ops.CSR(seen)), count_ranks_scores(rows, targets, exclude=seen)
    )


def test_popularity_ranks_the_same_without_the_general_kernel(monkeypatch):
    ratings, targets = demo(100, 600), np.array([5, 77, 300])
    model = MODELS.create("popularity").fit(ratings)
    with monkeypatch.context() as patch:
        patch.setattr(ranking, "count_ranks", None)
        top, standing = Ranker(ratings).place(model, 10, targets)
    monkeypatch.setattr(ranking, "MANY_ITEMS", 600)
    expected_top, expected = Ranker(ratings).place(model, 10, targets)
    np.testing.assert_array_equal(top, expected_top)
    np.testing.assert_array_equal(standing.rank(), expected.rank())
    np.testing.assert_array_equal(standing.hit_rate(100), expected.hit_rate(100))
