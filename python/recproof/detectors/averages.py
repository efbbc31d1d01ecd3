"""Means of a value per stored rating, by user and by item. With nothing to average, the mean is 0."""

import numpy as np
from numpy.typing import NDArray

from recproof.data import Ratings


def user_means(ratings: Ratings, values: np.ndarray) -> NDArray[np.float64]:
    sums, active = np.zeros(ratings.shape[0]), ratings.user_counts > 0
    sums[active] = np.add.reduceat(values, ratings.matrix.indptr[:-1][active], dtype=float)
    return sums / np.maximum(ratings.user_counts, 1)


def item_means(ratings: Ratings, values: np.ndarray) -> NDArray[np.float64]:
    return ratings.item_sums(values) / np.maximum(ratings.item_counts, 1)
