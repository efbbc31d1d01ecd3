"""Dropping ratings that their neighbors contradict (O'Mahony, Hurley and Silvestre, 2006)."""

import numpy as np

from recproof import ops
from recproof.data import Ratings
from recproof.defenses.denoiser import Denoiser, Opinion


class OMahony(Denoiser):
    """Drops a rating that lies more than `threshold` of the scale from its prediction by `k` Pearson neighbors.

    Confidence is 1 minus that distance, and a dropped rating's denoised value is the prediction. A rating that no
    neighbor can predict stays.
    """

    threshold: float = 0.5
    k: int = 50

    corrects = False

    def __post_init__(self) -> None:
        self.require(0 <= self.threshold <= 1 and self.k > 0, "threshold must be from 0 to 1, and k positive")

    def _judge(self, ratings: Ratings) -> Opinion:
        given = ratings.matrix.data
        predicted = neighbor_predictions(ratings, np.arange(ratings.nnz), self.k)
        distance = np.abs(given - predicted) / 4
        dropped = distance > self.threshold
        return Opinion(1 - distance, np.where(dropped, predicted, given), (~dropped).astype(np.float32))


def neighbor_predictions(ratings: Ratings, entries: np.ndarray, k: int) -> np.ndarray:
    """What other users' ratings predict for these stored ratings; the rating itself where they predict nothing."""
    pairs = ratings.rows[entries], ratings.matrix.indices[entries]
    predicted = ops.knn_predict(ratings.matrix, k=k, pairs=pairs, metric="pearson")
    return np.where(np.isnan(predicted), ratings.matrix.data[entries], np.clip(predicted, 1, 5))
