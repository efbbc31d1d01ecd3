import itertools

import numpy as np
import pytest

from recproof import ops
from recproof.metrics import Ranker, ranking
from tests.doubles import Table, from_dense
from tests.ops.conftest import require_gpu


@pytest.fixture(autouse=True, params=["cpu", "cpu:0", "cuda"], ids=["numpy", "tensors", "cuda"])
def _device(request, monkeypatch):
    """Where the models are. "cpu:0" takes a GPU's path, with tensors on the CPU."""
    if request.param == "cuda":
        require_gpu()
    monkeypatch.setattr(ops, "resolve_device", lambda _: request.param)


def problem(seed, users=9, items=6):
    rng = np.random.default_rng(seed)
    rated = rng.random((users, items)) < 0.3
    rated[0], rated[1] = True, False
    return rng.integers(3, size=rated.shape).astype(float), rated


def enumerated(scores, rated, target, k):
    """Hit, rank and gain of the target, averaged over every order that could break the ties."""
    values = []
    for row, seen in zip(scores, rated, strict=True):
        if not seen[target]:
            orders = itertools.permutations(np.flatnonzero(~seen))
            ranks = np.array([sorted(order, key=lambda i, row=row: -row[i]).index(target) + 1 for order in orders])
            values.append([(ranks <= k).mean(), ranks.mean(), ((ranks <= k) / np.log2(ranks + 1)).mean()])
    return np.mean(values, axis=0)


@pytest.mark.parametrize("factored", [False, True])
@pytest.mark.parametrize("seed", range(3))
def test_standing_is_the_mean_over_all_tie_orders(seed, factored, monkeypatch):
    monkeypatch.setattr(ranking, "SCORE_BATCH_CELLS", 24)
    scores, rated = problem(seed)
    seen, targets = from_dense(rated), np.array([4, 0])
    _, standing = Ranker(seen, seed).place(Table(scores=scores, factored=factored).fit(seen), 2, targets)
    measured = np.column_stack([standing.hit_rate(2), standing.rank(), standing.ndcg(2)])
    np.testing.assert_allclose(measured, [enumerated(scores, rated, target, 2) for target in targets])


@pytest.mark.parametrize("factored", [False, True])
def test_lists_hold_the_best_unrated_items_in_the_seeded_order(factored):
    scores, rated = problem(0, 20, 15)
    seen = from_dense(rated)
    ranker = Ranker(seen, seed=5)
    top = ranker.top(Table(scores=scores, factored=factored).fit(seen), 12)
    for user, listed in enumerate(top):
        expected = sorted((i for i in ranker.order if not rated[user, i]), key=lambda i: -scores[user, i])
        assert listed.tolist() == (expected + [-1] * 12)[:12]
    assert Ranker(seen, seed=6).order.tolist() != ranker.order.tolist()


@pytest.mark.parametrize("factored", [False, True])
def test_fake_rows_among_fixed_scores_change_nothing(factored):
    scores, rated = problem(1, 12, 8)
    seen, targets = from_dense(rated), np.array([2, 5])
    real = np.sort(np.random.default_rng(0).choice(20, 12, replace=False))
    mixed = np.tile(9.0 * np.isin(np.arange(8), targets), (20, 1))
    mixed[real] = scores
    alone = Ranker(seen).place(Table(scores=scores, factored=factored).fit(seen), 3, targets)
    among = Ranker(seen).place(Table(scores=mixed, factored=factored).fit(from_dense(mixed)), 3, targets, real)
    np.testing.assert_array_equal(alone[0], among[0])
    np.testing.assert_array_equal(alone[1].hit_rate(3), among[1].hit_rate(3))


@pytest.mark.parametrize("factored", [False, True])
@pytest.mark.parametrize("missing", [np.nan, -np.inf])
def test_nan_is_never_ranked_and_scores_are_not_clipped(missing, factored):
    seen = from_dense([[0, 0, 0, 0, 3]])
    model = Table(scores=np.array([[missing, 6, 7, -2, 9]]), rates=True, factored=factored).fit(seen)
    top, standing = Ranker(seen).place(model, 4, np.array([0, 1, 4]))
    assert top.tolist() == [[2, 1, 3, -1]]
    np.testing.assert_array_equal(standing.hit_rate(4), [0, 1, np.nan])
    np.testing.assert_array_equal(standing.rank(), [4, 2, np.nan])
