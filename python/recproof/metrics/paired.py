"""Paired t-tests with their effect size, and a correction for making several."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike


class PairedTest(NamedTuple):
    t: float
    p: float
    dz: float


def paired_test(first: ArrayLike, second: ArrayLike) -> PairedTest:
    """Student's two-sided test of `first` minus `second`, and Cohen's dz: their mean difference over its deviation.

    All three are NaN where there are fewer than two pairs, or the differences do not vary.
    """
    from scipy.special import stdtr

    samples = np.array([first, second], np.float64)
    differences = samples[0] - samples[1]
    pairs = len(differences)
    if pairs < 2 or np.ptp(differences) <= 1e-12 * np.abs(samples).max():
        return PairedTest(np.nan, np.nan, np.nan)
    dz = float(differences.mean() / differences.std(ddof=1))
    t = dz * pairs**0.5
    return PairedTest(t, float(2 * stdtr(pairs - 1, -abs(t))), dz)


def holm(p_values: ArrayLike) -> np.ndarray:
    """Holm's adjusted p-values, which bound the chance of any false finding among them. NaN is no test."""
    values = np.array(p_values, np.float64)
    order = np.argsort(values)[: np.count_nonzero(~np.isnan(values))]
    values[order] = np.minimum(np.maximum.accumulate(values[order] * np.arange(len(order), 0, -1)), 1)
    return values
