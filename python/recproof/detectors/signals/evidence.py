"""What the signals share: the ratings that count as a push, and surprise, which is -log10 of a probability."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.sparse import csr_array
from scipy.special import betainc, xlogy

from recproof.data import Ratings
from recproof.detectors.averages import user_means


class Group(NamedTuple):
    """Accounts that seem to act together on some items, as rows and columns."""

    users: NDArray[np.integer]
    items: NDArray[np.integer]
    surprise: float


def extremes(ratings: Ratings, top: bool, wide: bool = False) -> NDArray[np.bool_]:
    """A mask of the stored ratings, on 1..5, that round to the top or the bottom level; if `wide`, to the next too."""
    return np.abs(ratings.matrix.data - (5 if top else 1)) < 0.5 + wide


def habits(ratings: Ratings, marked: NDArray[np.bool_]) -> NDArray[np.float64]:
    """For each rating, the marked share of its user's other ratings, with two more at the overall share."""
    totals, overall = user_means(ratings, marked) * ratings.user_counts, (marked.sum() + 1) / (len(marked) + 2)
    return (totals[ratings.rows] - marked + 2 * overall) / (ratings.user_counts[ratings.rows] + 1)


def raters(ratings: Ratings) -> csr_array:
    """Items x users, for `row`."""
    return ratings.matrix.T.tocsr()


def row(matrix: csr_array, number: int | np.integer) -> NDArray[np.integer]:
    return matrix.indices[matrix.indptr[number] : matrix.indptr[number + 1]]


def surprise_of(probability: ArrayLike) -> NDArray[np.float64]:
    return -np.log10(np.clip(probability, 1e-300, 1))


def binomial_surprise(hits: ArrayLike, trials: ArrayLike, rate: float | np.ndarray) -> NDArray[np.float64]:
    """Of at least this many hits."""
    hits = np.asarray(hits)
    return surprise_of(np.where(hits > 0, betainc(np.maximum(hits, 1), trials - hits + 1, rate), 1))


def poisson_surprise(count: ArrayLike, expected: ArrayLike) -> NDArray[np.float64]:
    """Of at least this count, by Chernoff's bound, which never overstates it and does not underflow."""
    expected = np.maximum(expected, 1e-300)
    count = np.maximum(count, expected)
    return (xlogy(count, count) - count * np.log(expected) - count + expected) / np.log(10)
