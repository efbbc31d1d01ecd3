from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from recproof.data import Ratings, Scale, build_csr, demo
from recproof.errors import InputError


@pytest.fixture
def small():
    """a: x=0, z=10; b: nothing; c: x=4, y=6, z=8"""
    matrix = build_csr(np.array([0, 10, 4, 6, 8]), np.array([0, 2, 0, 1, 2]), np.array([0, 2, 2, 5]), 3)
    criteria = {"plot": np.float32([5, np.nan, 1, 2, 3])}
    weights, times = np.float32([0.1, 0.2, 0.3, 0.4, 0.5]), np.arange(5.0)
    return Ratings(matrix, np.array(list("abc")), np.array(list("xyz")), Scale(0, 10, 1), criteria, weights, times)


def cells(ratings):
    return {(user, item): rest for user, item, *rest in ratings.to_frame().fillna(-1).itertuples(index=False)}


def test_the_frame_keeps_zeros_and_ids(small):
    assert list(small.to_frame()) == ["user", "item", "rating", "plot"]
    assert cells(small) == {
        ("a", "x"): [0, 5],
        ("a", "z"): [10, -1],
        ("c", "x"): [4, 1],
        ("c", "y"): [6, 2],
        ("c", "z"): [8, 3],
    }


def test_keep_carries_everything_along(small):
    kept = small.keep(np.array([True, False, False, True, False]))
    assert (kept.shape, cells(kept)) == ((3, 3), {("a", "x"): [0, 5], ("c", "y"): [6, 2]})
    assert_array_equal(kept.weights, np.float32([0.1, 0.4]))
    assert_array_equal(kept.timestamps, [0, 3])


def test_selections_keep_ids_sorted(small):
    assert small.select_users([2, 0]).users.tolist() == ["a", "c"]
    assert small.select_users([]).shape == (0, 3)
    assert cells(small.select_users([False, True, True]).select_items([2, 1])) == {
        ("c", "y"): [6, 2],
        ("c", "z"): [8, 3],
    }
    assert cells(small.subset(users=1, items=2)) == {("c", "x"): [4, 1], ("c", "z"): [8, 3]}


def test_the_standard_view_maps_criteria_too(small):
    assert_array_equal(small.standard.matrix.data, np.float32([1, 5, 2.6, 3.4, 4.2]))
    assert_array_equal(small.standard.criteria["plot"], np.float32([3, np.nan, 1.4, 1.8, 2.2]))
    assert small.standard.standard is small.standard


def test_lookups_raise_on_unknown_ids(small):
    assert small.user_index(["c", "a"]).tolist() == [2, 0]
    for unknown in ("zz", "", "a"):
        with pytest.raises(InputError, match=f"unknown item '{unknown}'"):
            small.item_index(["x", unknown])


def test_the_digest_follows_the_content_only(small):
    changed = [
        small.with_values([0, 10, 4, 6, 9]),
        small.with_weights(None),
        replace(small, timestamps=None),
        replace(small, users=np.array(list("abd"))),
        replace(small, scale=Scale(0, 20, 1)),
        replace(small, criteria={}),
    ]
    assert len({ratings.digest for ratings in [small, *changed]}) == 7
    assert replace(small, name="other").keep(np.ones(5, bool)).digest == small.digest


@pytest.mark.parametrize(
    "misuse",
    [
        lambda r: r.with_values([1]),
        lambda r: r.with_weights([1]),
        lambda r: r.keep(np.ones(5)),
        lambda r: r.subset(users=0),
        lambda r: r.inject(r.matrix[:, :2]),
    ],
)
def test_wrong_shapes_are_refused(small, misuse):
    with pytest.raises(InputError):
        misuse(small)


def test_injection_adds_exactly_the_fakes(small):
    profiles = build_csr(np.array([7, 0, 3]), np.array([2, 0, 1]), np.array([0, 2, 3]), 3)  # unsorted columns
    merged, real, fake = small.inject(profiles, {"plot": np.float32([1, 2, 3])})
    first, second = merged.users[fake]
    assert cells(merged) == cells(small) | {(first, "z"): [7, 1], (first, "x"): [0, 2], (second, "y"): [3, 3]}
    assert merged.users[real].tolist() == ["a", "b", "c"]
    assert merged.users.tolist() == sorted(set(merged.users))
    assert merged.matrix.has_canonical_format
    assert merged.timestamps is None
    assert merged.select_users(fake).weights.tolist() == [1, 1, 1]


def test_fakes_are_scattered_by_the_seed():
    ratings = demo(400, 30)
    positions = [ratings.inject(ratings.matrix[:200], seed=seed).fake for seed in (0, 0, 1)]
    assert positions[0].tolist() == positions[1].tolist() != positions[2].tolist()
    assert np.histogram(positions[0], 4, (0, 600))[0].min() > 30
