"""Means of a value per stored rating, by user and by item. With nothing to average, the mean is 0."""

import numpy as np
from numpy.typing import NDArray

from recproof.data import Ratings
from recproof.ops.sums import column_sums, row_sums


def user_means(ratings: Ratings, values: np.ndarray) -> NDArray[np.float64]:
    return row_sums(ratings, None, values) / np.maximum(ratings.user_counts, 1)


def item_means(ratings: Ratings, values: np.ndarray) -> NDArray[np.float64]:
    return column_sums(ratings, None, values) / np.maximum(ratings.item_counts, 1)
