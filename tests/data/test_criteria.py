from dataclasses import replace

import numpy as np
from numpy.testing import assert_array_equal

from recproof.data.criteria import criteria_mean, criterion_ratings, filled_criteria, stack_criteria, with_demo_criteria
from tests.doubles import from_dense

COLUMNS = {"a": [1, np.nan, np.nan], "empty": [np.nan] * 3, "b": [2, 4, np.nan]}
RATINGS = replace(from_dense([[5, 3], [0, 2]]), criteria={name: np.float32(values) for name, values in COLUMNS.items()})


def test_a_wholly_empty_criterion_is_left_out():
    assert filled_criteria(RATINGS) == ["a", "b"]
    assert_array_equal(stack_criteria(RATINGS), [COLUMNS["a"], COLUMNS["b"]])


def test_an_empty_cell_is_missing_for_its_criterion_alone():
    assert criterion_ratings(RATINGS, "a").matrix.toarray().tolist() == [[1, 0], [0, 0]]
    assert criterion_ratings(RATINGS, "b").matrix.toarray().tolist() == [[2, 4], [0, 0]]
    assert criterion_ratings(RATINGS, "a").nnz == 1


def test_the_mean_covers_the_filled_criteria_or_else_is_the_rating():
    assert criteria_mean(RATINGS).tolist() == [1.5, 4, 2]


def test_only_the_name_demo_is_replaced():
    assert len(with_demo_criteria("demo").criteria) == 4
    assert with_demo_criteria("demo").synthetic
    assert with_demo_criteria(RATINGS) is RATINGS
