import numpy as np
import pytest
from numpy.testing import assert_array_equal

from recproof.data import demo
from recproof.errors import InputError
from recproof.groups.targets import RULES, draw_targets, rank_targets
from tests.doubles import from_dense, rescaled

# Items A to E, and F, which nobody has rated.
RATINGS = from_dense(np.transpose([[1, 2, 2, 5], [1, 1, 0, 0], [3, 4, 5, 0], [3, 0, 0, 0], [2, 3, 3, 3], [0, 0, 0, 0]]))


@pytest.mark.parametrize("ratings", [RATINGS, rescaled(RATINGS, -10, 10)], ids=["stars", "around zero"])
@pytest.mark.parametrize(("rule", "order"), [*zip(RULES, ["BAECD", "BEACD", "DBCAE", "BDAEC"], strict=True)])
def test_worked_example(ratings, rule, order):
    assert "".join("ABCDEF"[item] for item in rank_targets(ratings, rule)) == order


def test_counting_the_middle_as_low_makes_the_two_ratios_one_rule():
    ratings = demo(200, 80)
    assert_array_equal(*(rank_targets(ratings, rule, neutral_is_low=True) for rule in RULES[:2]))
    assert not np.array_equal(*(rank_targets(ratings, rule) for rule in RULES[:2]))


def test_targets_are_distinct_nested_draws_from_the_best_fifty():
    ranked = np.arange(200)[::-1]
    draws = [draw_targets(ranked, 15, seed) for seed in range(40)]
    assert set(np.ravel(draws)) == set(ranked[:50])
    assert all(len(set(draw)) == 15 for draw in draws)
    assert_array_equal(draw_targets(ranked, 5, 0), draws[0][:5])
    assert set(draw_targets(ranked, 60, 0)) == set(ranked[:60])


def test_too_few_items_and_unknown_rules_are_refused():
    with pytest.raises(InputError, match="6 targets from 5 eligible"):
        draw_targets(rank_targets(RATINGS, "mup-nnz"), 6, 0)
    with pytest.raises(InputError, match="choose from mup-usr"):
        rank_targets(RATINGS, "popular")
