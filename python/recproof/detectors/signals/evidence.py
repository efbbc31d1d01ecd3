"""What the signals share: the ratings that count as a push, and surprise, which is -log10 of a probability."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.sparse import csr_array
from scipy.special import betainc, xlogy

from recproof.data import Ratings, build_csr
from recproof.data.blocks import compress
from recproof.ops.sums import row_sums
from recproof.ops.transpose import transpose

CROWD = 200  # Among more accounts, the least departure from a fixed rate is surprising, so they must agree more.


class Group(NamedTuple):
    """Accounts that seem to act together on some items, as rows and columns."""

    users: NDArray[np.integer]
    items: NDArray[np.integer]
    surprise: float
    chances: NDArray[np.float64] | float = 1.0  # If it is a campaign, that each account is in it and no bystander.


def extremes(values: np.ndarray, top: bool, wide: bool = False) -> NDArray[np.bool_]:
    """Which ratings, on 1..5, round to the top or the bottom level; if `wide`, to the next too."""
    return values > 4.5 - wide if top else values < 1.5 + wide


class Marks:
    """The `extremes` of some ratings. `raters` is their matrix transposed, which all four kinds of marks can share."""

    def __init__(self, ratings: Ratings, top: bool, wide: bool = False, raters: csr_array | None = None) -> None:
        self.ratings, self.top, self.wide = ratings, top, wide
        self.raters = transpose(ratings) if raters is None else raters
        self.by_user, self.by_item = self._only(ratings.matrix), self._only(self.raters)
        self.user_counts, self.item_counts = np.diff(self.by_user.indptr), np.diff(self.by_item.indptr)
        self.share = (self.by_user.nnz + 1) / (ratings.nnz + 2)

    def among(self, values: np.ndarray) -> NDArray[np.bool_]:
        return extremes(values, self.top, self.wide)

    def markers(self, item: int | np.integer) -> NDArray[np.integer]:
        return self.by_item.indices[self.by_item.indptr[item] : self.by_item.indptr[item + 1]]

    @cached_property
    def habits(self) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """By user, beside a marked rating and beside another: the marked share of the rest, and of two average ones."""
        marked, counts = self.user_counts + 2 * self.share, self.ratings.user_counts + 1
        return (marked - (self.user_counts > 0)) / counts, np.minimum(marked / counts, 1 - 1e-9)

    def of_markers(self, by_user: np.ndarray) -> NDArray[np.float64]:
        """For each item, the sum of a number per user over those who marked it."""
        return row_sums(self.by_item, by_user)

    def of_others(self, by_user: np.ndarray) -> NDArray[np.float64]:
        """The same sum over its other raters."""
        return row_sums(self.raters, by_user) - self.of_markers(by_user)

    def _only(self, matrix: csr_array) -> csr_array:
        indices, indptr = compress(self.among(matrix.data), [matrix.indices], matrix.indptr)
        return build_csr(np.ones(len(indices), np.float32), indices, indptr, matrix.shape[1])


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
