import numpy as np
import pytest
from scipy import stats

from recproof.metrics import mean_interval


def test_agrees_with_scipy():
    values = [0.1, 0.4, 0.2, 0.35]
    expected = stats.ttest_1samp(values, 0).confidence_interval()
    assert mean_interval([*values, np.nan]) == pytest.approx((np.mean(values), *expected))


def test_bounds_and_too_few_values():
    assert mean_interval([0, 0.9], (0, 1)) == (0.45, 0, 1)
    np.testing.assert_array_equal(mean_interval([0.3]), [0.3, np.nan, np.nan])
    assert np.isnan(mean_interval([np.nan])).all()
