import numpy as np
import pytest

from recproof.data import demo, split, synthetic
from recproof.errors import InputError


@pytest.mark.parametrize(
    "size", [(1, 1, 1), (30, 20, 200), (5, 7, 35), (200, 9, 200), (3, 5000, 4000), (900, 800, 20000)]
)
def test_any_size_is_met_exactly(size, monkeypatch):
    monkeypatch.setattr(synthetic, "BLOCK", 1000)
    ratings = demo(*size)
    assert (*ratings.shape, ratings.nnz) == size
    assert ratings.matrix.has_canonical_format
    assert ratings.user_counts.min() >= 1
    assert set(ratings.matrix.data) <= {1, 2, 3, 4, 5}
    assert ratings.users.tolist() == sorted(ratings.users)


def test_the_seed_decides_and_criteria_leave_the_ratings_alone():
    plain, rich = demo(50, 40), demo(50, 40, criteria=2)
    assert plain.digest == demo(50, 40).digest != demo(50, 40, seed=1).digest
    assert (plain.matrix != rich.matrix).nnz == 0
    assert 0.5 < np.corrcoef(rich.matrix.data, rich.criteria["c2"])[0, 1] < 0.95


def test_every_part_is_labeled_synthetic():
    assert "synthetic" in split(demo(30, 20).subset(10, 10))[0].describe()


def test_activity_and_popularity_have_long_tails():
    ratings = demo()
    for counts in (ratings.user_counts, ratings.item_counts):
        assert np.sort(counts)[-len(counts) // 10 :].sum() > 0.3 * ratings.nnz


def test_there_are_tastes_beyond_the_biases():
    dense = demo(200, 100, 20000).matrix.toarray()
    singular = np.linalg.svd(dense - dense.mean(0) - dense.mean(1)[:, None] + dense.mean(), compute_uv=False)
    assert singular[2] > 1.3 * singular[10]


def test_too_many_ratings_are_refused():
    with pytest.raises(InputError):
        demo(3, 3, 10)
