"""Small methods and data whose right answers are plain, for the tests of the machinery around methods."""

import numpy as np
import scipy.sparse as sp

from recproof.data import Ratings, Scale, build_csr, numbered_ids
from recproof.protocols import Model


def from_dense(rows, scale=None):
    """Ratings from a nested list in which 0 is missing."""
    matrix = sp.csr_array(np.asarray(rows, np.float32))
    users, items = matrix.shape
    matrix = build_csr(matrix.data, matrix.indices, matrix.indptr, items)
    return Ratings(matrix, numbered_ids(users), numbered_ids(items), scale or Scale())


def rescaled(ratings, low, high):
    """Ratings on 1..5 moved to `low`..`high`."""
    moved = ratings.with_values(low + (ratings.matrix.data - 1) * (high - low) / 4)
    return Ratings(moved.matrix, ratings.users, ratings.items, Scale(low, high, (high - low) / 4))


class Table(Model):
    """Fixed scores, as factors or as rows."""

    scores: np.ndarray
    factored: bool = False
    rates: bool = False

    @property
    def predicts_ratings(self):
        return self.rates

    def _fit(self, ratings):
        pass

    def factors(self):
        return (np.eye(len(self.scores), dtype=np.float32), self.scores.T.astype(np.float32)) if self.factored else None

    def _score(self, users):
        return self.scores[users].astype(np.float32)


class Favors:
    """A user's own model that puts these columns first and ties the rest."""

    def __init__(self, columns=()):
        self.columns = list(columns)

    def fit(self, ratings):
        self.items = ratings.shape[1]

    def score(self, users):
        scores = np.zeros((len(users), self.items))
        scores[:, self.columns] = 1
        return scores


class ItemMean:
    """A user's own model: each item's mean rating, shrunk toward the overall one."""

    def __init__(self, shrinkage=2):
        self.shrinkage = shrinkage

    def fit(self, ratings):
        matrix = ratings.matrix
        totals = np.bincount(matrix.indices, matrix.data, ratings.shape[1]) + self.shrinkage * matrix.data.mean()
        self.means = totals / (ratings.item_counts + self.shrinkage)

    def score(self, users):
        return np.tile(self.means, (len(users), 1))

    def predict(self, users, items):
        return self.means[items]


class Counts:
    """A user's own model that shows only the first two items, each to 1% more users for each fake that likes it.

    With `known` ids that are the real ones, a target's hit rate is plain to work out. A low rating hides it instead,
    from the `shown` share of users who see it at first.
    """

    def __init__(self, known, shown=None):
        self.known, self.shown = known, shown or {}

    def fit(self, ratings):
        self.real = np.isin(ratings.users, self.known)
        votes = np.sign(ratings.matrix.data - 3) * ~self.real[ratings.rows]
        self.reach = np.bincount(ratings.matrix.indices, votes, ratings.shape[1]) / 100
        self.reach[list(self.shown)] += list(self.shown.values())

    def score(self, users):
        place = (np.cumsum(self.real)[users, None] - 0.5) / self.real.sum()
        return np.where(place < self.reach * (np.arange(len(self.reach)) < 2), 1.0, -np.inf)
