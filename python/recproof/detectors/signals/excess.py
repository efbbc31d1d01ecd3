"""Items with more extreme ratings than their other ratings and their raters' habits explain."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import betaln, expit, logit

from recproof.data import Ratings
from recproof.detectors.averages import item_means
from recproof.detectors.signals.evidence import habits, surprise_of

LEAST_RATINGS = 5
LEAST_MARKS = 10  # Rarely rated items vary more than one spread for all items allows.
LEAST_ITEMS = 30  # With fewer, there is no telling what is usual.
_PRIOR = 3  # How many ratings' worth of the overall mean an item's unmarked ratings start with.


class Excess(NamedTuple):
    """By item: the surprise, less the log of the number of items tested, and the excess as a share of its marks."""

    surprise: NDArray[np.float64]
    share: NDArray[np.float64]


def excess(ratings: Ratings, marked: NDArray[np.bool_]) -> Excess:
    """An item's number of `marked` ratings is taken as beta-binomial, with mean and spread fitted over all items.

    The mean follows the raters' habits, the mean of the item's unmarked ratings and its number of ratings.
    """
    found = Excess(np.zeros(ratings.shape[1]), np.zeros(ratings.shape[1]))
    tested = np.flatnonzero(ratings.item_counts >= LEAST_RATINGS)
    if len(tested) < LEAST_ITEMS or marked.all() or not marked.any():
        return found
    values, counts = ratings.matrix.data, ratings.item_counts[tested]
    hits = np.rint(item_means(ratings, marked)[tested] * counts)
    leaning = item_means(ratings, ~marked * (values - values[~marked].mean()))[tested] * counts
    leaning /= counts - hits + _PRIOR
    habit = logit(item_means(ratings, habits(ratings, marked))[tested])
    rates, spread = _fit(
        np.column_stack([np.ones(len(tested)), habit, leaning, leaning**2, np.log(counts)]), hits, counts
    )
    surprise, above = np.zeros(len(tested)), hits > counts * rates
    surprise[above] = _tail_surprise(hits[above], counts[above], rates[above], spread)
    surprise = (_deflated(surprise) - np.log10(len(tested))).clip(0)
    found.surprise[tested] = surprise * (hits >= LEAST_MARKS)
    found.share[tested] = (1 - (counts - hits) * rates / (1 - rates) / np.maximum(hits, 1)).clip(0)
    return found


def _fit(features: np.ndarray, hits: np.ndarray, counts: np.ndarray) -> tuple[np.ndarray, float]:
    """Logistic regression with overdispersion (Williams 1982): each item's rate, and the correlation within items."""
    weights, spread = np.zeros(features.shape[1]), 0.05
    for _ in range(12):
        rates = expit(features @ weights).clip(1e-4, 1 - 1e-4)
        variances, effective = rates * (1 - rates), counts / (1 + (counts - 1) * spread)
        # No item counts for more than three standard deviations, so that a campaign cannot hide itself.
        limits = 3 * np.sqrt(variances / effective)
        errors = (hits / counts - rates).clip(-limits, limits)
        curvature = (features.T * (effective * variances)) @ features + 1e-3 * np.eye(len(weights))
        weights += np.linalg.solve(curvature, features.T @ (effective * errors))
        influence = effective**2
        beyond = influence @ (errors**2 / variances - 1 / counts) / (influence @ (1 - 1 / counts))
        spread = float(np.clip(beyond, 0.01, 0.9))
    return rates, spread


def _deflated(surprise: np.ndarray) -> np.ndarray:
    """Real items are polarizing more often than the model says. Scale down until the runners-up are unremarkable."""
    rank = max(10, len(surprise) // 200)
    return surprise / max(1, np.sort(surprise)[-rank] / np.log10(len(surprise) / rank))


def _tail_surprise(hits: np.ndarray, counts: np.ndarray, rates: np.ndarray, spread: float) -> np.ndarray:
    """Of at least `hits` under each item's beta-binomial, summed term by term."""
    lengths = (counts - hits + 1).astype(np.int64)
    item = np.repeat(np.arange(len(hits)), lengths)
    misses = np.arange(len(item)) - (np.cumsum(lengths) - lengths)[item]
    size, marks = 1 / spread - 1, counts[item] - misses
    up, down = rates * size, (1 - rates) * size
    terms = betaln(marks + up[item], misses + down[item]) - betaln(marks + 1, misses + 1)
    return surprise_of(np.bincount(item, np.exp(terms - (betaln(up, down) + np.log(counts + 1))[item]), len(hits)))
