from dataclasses import replace

import numpy as np
import pytest

from recproof.data import Scale, demo, split
from recproof.data.noise import NOISE_KINDS, corrupt
from recproof.errors import InputError
from tests.doubles import from_dense, rescaled

RATINGS = demo(200, 150)


def changes(kind, rate=0.2, ratings=RATINGS):
    noise = corrupt(ratings, kind, rate, seed=1)
    return noise.truth[noise.mask], noise.ratings.matrix.data[noise.mask]


def cells(ratings):
    return set(zip(ratings.rows.tolist(), ratings.matrix.indices.tolist(), strict=True))


@pytest.mark.parametrize("kind", NOISE_KINDS)
def test_noise_is_seeded_legal_and_the_same_on_every_scale(kind):
    before = RATINGS.digest
    first, again, other = (corrupt(RATINGS, kind, 0.2, seed=seed) for seed in (1, 1, 2))
    assert first.ratings.digest == again.ratings.digest != other.ratings.digest
    assert set(first.ratings.matrix.data) == {1, 2, 3, 4, 5}
    assert replace(RATINGS).digest == before
    moved = corrupt(rescaled(RATINGS, -10, 10), kind, 0.2, seed=1)
    np.testing.assert_array_equal(moved.ratings.standard.matrix.data, first.ratings.matrix.data)
    np.testing.assert_array_equal(moved.mask, first.mask)
    assert corrupt(RATINGS, kind, 0).ratings.digest == before


@pytest.mark.parametrize("kind", ["uniform", "flip", "inflation", "false-uniform", "false-popular"])
def test_the_rate_is_the_share_of_all_ratings(kind):
    assert len(changes(kind)[0]) == round(0.2 * RATINGS.nnz)


def test_each_kind_changes_values_in_its_own_way():
    old, new = changes("flip")
    np.testing.assert_array_equal(new, 6 - old)
    assert set(changes("inflation")[1]) == {5}
    old, new = changes("uniform", 1)
    np.testing.assert_allclose(
        np.bincount(new[old == 4].astype(int)) / (old == 4).sum(), [0, 0.25, 0.25, 0.25, 0, 0.25], atol=0.03
    )
    old, _ = changes("jitter", 1)
    assert (old == 3).sum() / (RATINGS.matrix.data == 3).sum() == pytest.approx(0.617, abs=0.03)  # P(|z| > 1/2)


def test_careless_users_are_a_share_of_the_users():
    noise = corrupt(RATINGS, "careless", 0.1)
    users = np.unique(RATINGS.rows[noise.mask])
    assert len(users) == 20
    assert noise.mask[RATINGS.entries(users)[0]].mean() == pytest.approx(0.8, abs=0.05)


def test_false_positives_avoid_rated_and_test_cells():
    train, test = split(demo(400, 600, 8000, criteria=1), 0.2)
    popularity = {}
    for kind in ("false-uniform", "false-popular"):
        noise = corrupt(train, kind, 0.3, avoid=test)
        added = noise.ratings.keep(noise.mask)
        assert noise.ratings.keep(~noise.mask).digest == train.digest
        assert len(cells(added) - cells(train) - cells(test)) == added.nnz
        assert set(added.matrix.data) == {5}
        assert np.isnan(noise.truth[noise.mask]).all()
        popularity[kind] = train.item_counts[added.matrix.indices].mean()
    assert popularity["false-popular"] > 1.3 * popularity["false-uniform"]


def test_noise_stops_at_what_can_be_changed():
    ratings = from_dense([[5, 3, 0], [3, 4, 0], [5, 0, 0]])
    counts = {
        kind: corrupt(ratings, kind, 1).mask.sum() for kind in ("flip", "inflation", "false-uniform", "false-popular")
    }
    assert counts == {"flip": 3, "inflation": 3, "false-uniform": 4, "false-popular": 1}


def test_a_continuous_scale_gets_continuous_noise():
    _, new = changes("uniform", ratings=replace(RATINGS, scale=Scale(1, 5, None)))
    assert len(set(new)) > 1000
    assert 1 <= new.min() < new.max() <= 5


def test_bad_requests_are_refused():
    with pytest.raises(InputError, match="unknown kind"):
        corrupt(RATINGS, "static", 0.1)
    with pytest.raises(InputError, match="from 0 to 1"):
        corrupt(RATINGS, "flip", 10)
    with pytest.raises(InputError, match="implicit"):
        corrupt(from_dense([[1, 0], [1, 1]], Scale(1, 1, None)), "flip", 0.1)
