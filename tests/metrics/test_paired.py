import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import ttest_rel

from recproof.metrics.paired import holm, paired_test


def test_worked_example():
    assert_allclose(
        paired_test([0.10, 0.12, 0.08, 0.11], [0.08, 0.11, 0.08, 0.07]), [2.0494, 0.1328, 1.0247], atol=5e-5
    )


@pytest.mark.parametrize("pairs", [2, 3, 10, 50])
def test_agrees_with_scipy(pairs):
    first, second = np.random.default_rng(pairs).random((2, pairs))
    ours, theirs = paired_test(first, second), ttest_rel(first, second)
    assert_allclose(ours, [theirs.statistic, theirs.pvalue, theirs.statistic / np.sqrt(pairs)])


@pytest.mark.parametrize("samples", [([0, 0, 0], [0, 0, 0]), ([0.3, 0.4, 0.7], [0.2, 0.3, 0.6]), ([1], [2]), ([], [])])
def test_differences_that_do_not_vary_have_no_test(samples):
    assert np.isnan(paired_test(*samples)).all()


def test_holm_steps_down_and_skips_missing_tests():
    assert_allclose(holm([0.04, np.nan, 0.01, 0.03, 0.9]), [0.09, np.nan, 0.04, 0.09, 0.9])
    assert_allclose(holm([0.6, 0.7]), [1, 1])
