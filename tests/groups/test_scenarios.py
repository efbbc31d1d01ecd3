from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from recproof.data import demo
from recproof.errors import InputError
from recproof.groups.scenarios import views
from recproof.models.aggregation_function import AggregationFunction
from recproof.models.knn import UserKNN

RATINGS = demo(30, 20, criteria=3)


def bases(scenario):
    return [view.basis(view.ratings).matrix.data for view in views(RATINGS, scenario, UserKNN())]


def test_each_scenario_works_from_its_own_columns():
    criteria = list(RATINGS.criteria.values())
    assert_array_equal(bases("S1"), [RATINGS.matrix.data])
    assert_array_equal(bases("S2"), criteria)
    assert_allclose(bases("S3"), [np.mean(criteria, axis=0)], rtol=1e-6)
    assert isinstance(views(RATINGS, "S3", UserKNN())[0].model, AggregationFunction)


@pytest.mark.parametrize("scenario", ["S2", "S3"])
def test_criteria_are_needed(scenario):
    with pytest.raises(InputError, match="use S1 alone"):
        views(replace(RATINGS, criteria={}), scenario, UserKNN())
