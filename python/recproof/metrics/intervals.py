"""Confidence intervals over repeats."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike


class Interval(NamedTuple):
    mean: float
    low: float
    high: float


def mean_interval(values: ArrayLike, bounds: tuple[float, float] = (-np.inf, np.inf)) -> Interval:
    """The mean of independent repeats with Student's 95% interval, cut to `bounds`. Pass differences to pair two runs.

    NaN values are left out. A single value has no interval: its ends are NaN.
    """
    from scipy.special import stdtrit

    sample = np.asarray(values, np.float64)
    sample = sample[~np.isnan(sample)]
    if len(sample) < 2:
        return Interval(float(sample[0]) if len(sample) else np.nan, np.nan, np.nan)
    mean = float(sample.mean())
    margin = float(stdtrit(len(sample) - 1, 0.975) * sample.std(ddof=1) / np.sqrt(len(sample)))
    return Interval(mean, *np.clip([mean - margin, mean + margin], *bounds).tolist())
