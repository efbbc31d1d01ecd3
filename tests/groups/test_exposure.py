from itertools import permutations

import numpy as np
import pytest

from recproof.groups.exposure import chance_hits, fake_placement, list_metrics

ONE = np.ones(1)


def test_worked_example():
    found = list_metrics(np.array([[1, 0, 0, 1, 0]]), 5, ONE)
    assert found == pytest.approx({"avg_hr": 0.4, "wrv": 6.25, "nwrv": 0.5474}, abs=5e-5)


@pytest.mark.parametrize(
    ("n", "most", "share", "wrv"),
    [(5, 11.4167, 0.0476, 0.544), (10, 29.2897, 0.0909, 2.663), (15, 49.7734, 0.1304, 6.492)],
)
def test_the_papers_maxima_and_the_chance_levels(n, most, share, wrv):
    assert list_metrics(np.ones((1, n)), n, ONE) == pytest.approx({"avg_hr": 1, "wrv": most, "nwrv": 1}, abs=5e-5)
    chance = list_metrics(chance_hits(n, np.array([100 + n]), n), n, ONE)
    assert chance == pytest.approx({"avg_hr": share, "wrv": wrv, "nwrv": share}, abs=5e-4)


@pytest.mark.parametrize("targets", [1, 2, 5, 8])
def test_targets_that_come_first_score_one(targets):
    found = list_metrics((np.arange(5) < targets)[None], targets, ONE)
    assert (found["avg_hr"], found["nwrv"]) == pytest.approx((1, 1))


def test_chance_is_the_mean_over_every_order():
    hits = np.array(list(permutations(range(5))))[:, :3] < 2
    assert list_metrics(hits, 2, np.ones(120)) == pytest.approx(list_metrics(chance_hits(2, np.array([5]), 3), 2, ONE))


def test_a_group_of_fakes_alone_has_no_weight():
    assert list_metrics(np.array([[1, 1], [1, 0], [0, 0]]), 2, np.array([0, 1, 3]))["avg_hr"] == 0.125


def test_placement():
    found = fake_placement(real=np.array([0, 2, 6, 0]), fake=np.array([3, 1, 0, 0]))
    assert found == pytest.approx({"fakes_in_one_group": 0.75, "groups_with_fakes": 2 / 3, "users_with_fakes": 0.25})
