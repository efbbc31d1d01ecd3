import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from recproof.data import Scale
from recproof.data.scale import find_outlier
from recproof.errors import InputError


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([1, 2, 5], (1, 5, 1)),
        ([0.5, 4, 1.5, np.nan], (0.5, 4, 0.5)),
        ([0, 100, 35, 70], (0, 100, 5)),
        ([-1, 1], (-1, 1, 2)),
        ([0.1, 0.2, 0.5], (0.1, 0.5, 0.1)),
        ([1, 4 / 3, 5], (1, 5, 1 / 3)),
        ([-10, 10, 3.17], (-10, 10, 0.01)),
    ],
)
def test_finds_the_coarsest_steps(values, expected):
    scale = Scale.infer(values)
    assert_allclose([scale.low, scale.high, scale.step], expected, rtol=1e-12)


@pytest.mark.parametrize("count", [20, 5000])
def test_irregular_values_are_continuous_and_survive_the_round_trip(count):
    values = np.random.default_rng(0).normal(size=count).astype(np.float32)
    scale = Scale.infer(values)
    assert scale.step is None
    assert_allclose(scale.from_standard(scale.to_standard(values)), values, atol=1e-6)


def test_declared_bounds_win_over_the_extremes():
    assert Scale.infer([2, 3, 4], (0, 10)) == Scale(0, 10, 1)


def test_worked_example():
    scale = Scale(0, 10, 1)
    assert_allclose(scale.to_standard([0, 5, 10]), [1, 3, 5])
    assert_array_equal(scale.from_standard([-3, 3.1, 3.3, 9, np.nan]), [0, 5, 6, 10, np.nan])
    assert_allclose(scale.from_standard([0.6, 3.1, 9], rounded=False), [-1, 5.25, 20], atol=1e-6)
    assert (scale.unit, scale.standard) == (2.5, Scale(1, 5, 0.4))


@pytest.mark.parametrize(("factor", "shift"), [(0.1, 0), (20, -60), (0.3, 7.7), (1, -1), (0.1, -0.3)])
def test_affine_copies_have_the_same_standard_bits_and_map_back_exactly(factor, shift):
    stars = np.arange(1, 11) / 2
    copy = np.round(stars * factor + shift, 6).astype(np.float32)
    scale = Scale.infer(copy)
    assert_array_equal(scale.to_standard(copy), Scale.infer(stars).to_standard(stars))
    assert_array_equal(scale.from_standard(scale.to_standard(copy)), copy)


def test_implicit_feedback_is_the_top_rating_and_keeps_the_order_of_scores():
    scale = Scale.infer([1, 1])
    assert scale.implicit
    assert_array_equal(scale.to_standard([1]), [5])
    assert_array_equal(scale.from_standard([1, 5]), [1, 1])
    assert_array_equal(scale.from_standard([1, 3, 5], rounded=False), [0, 0.5, 1])


@pytest.mark.parametrize("fields", [(5, 1, 1), (0, np.inf, None), (1, 5, 3), (1, 5, 0)])
def test_impossible_scales_are_refused(fields):
    with pytest.raises(InputError):
        Scale(*fields)


@pytest.mark.parametrize(
    ("counts", "expected"),
    [
        ({1: 50, 2: 50, 3: 50, 4: 50, 5: 50, 660: 1}, 660),
        ({1: 50, 2: 50, 3: 50, 4: 50, 5: 50, 10: 1}, 10),
        ({1: 5, 2: 5, 3: 5, 4: 5, 5: 5, 99: 20}, 99),
        ({-999: 1, 1: 50, 3: 50, 5: 50}, -999),
        ({4: 1, 5: 1, 660: 1}, 660),
        ({0: 1, 1: 50, 2: 50, 3: 50, 4: 50, 5: 50}, None),
        ({0: 600, 5: 20, 7: 50, 8: 50, 10: 50}, None),
        ({1: 1, 4: 100, 5: 900}, None),
        ({1: 2, 3: 20, 4: 100, 5: 900}, None),
        ({0: 90, 100: 10}, None),
        ({10: 1, 90: 1, 95: 1}, None),
        ({3: 7}, None),
    ],
)
def test_outliers(counts, expected):
    assert find_outlier(np.float32(list(counts)), np.array(list(counts.values()))) == expected
