import numpy as np

from recproof.metrics.catalog import catalog_use

COUNTS = np.array([1, 50, 2, 3, 40, 0, 5, 6, 7, 8])


def test_worked_example():
    assert catalog_use(np.array([[1, 4, 9], [1, 0, -1]]), COUNTS) == {"coverage": 0.4, "tail_share": 0.4}


def test_empty_lists_and_equal_counts():
    np.testing.assert_equal(catalog_use(np.full((2, 3), -1), COUNTS), {"coverage": 0, "tail_share": np.nan})
    assert catalog_use(np.array([[0, 9]]), np.full(10, 3))["tail_share"] == 0
