"""Dropping ratings that their neighbors contradict (O'Mahony, Hurley and Silvestre, 2006)."""

import numpy as np

from recproof import ops
from recproof.data import Ratings
from recproof.defenses.denoiser import Denoiser, Opinion, held_out


class OMahony(Denoiser):
    """Drops a rating that lies more than `threshold` of the scale from its prediction by `k` Pearson neighbors.

    The prediction comes from the other `folds`, so a rating does not choose the neighbors that judge it. Confidence is
    1 minus the distance, and a dropped rating's denoised value is the prediction. One that has no prediction stays.
    """

    threshold: float = 0.5
    k: int = 50
    folds: int = 10

    corrects = False

    def __post_init__(self) -> None:
        self.require(0 <= self.threshold <= 1 and self.k > 0, "threshold must be from 0 to 1, and k positive")
        self.require(self.folds > 1, "it needs at least two folds")

    def _judge(self, ratings: Ratings) -> Opinion:
        given = ratings.matrix.data
        predicted = np.empty_like(given)
        for held in held_out(ratings, self.folds, self.seed):
            predicted[held] = neighbor_predictions(ratings.keep(~held), ratings.keep(held), self.k)
        distance = np.abs(given - predicted) / 4
        dropped = distance > self.threshold
        return Opinion(1 - distance, np.where(dropped, predicted, given), (~dropped).astype(np.float32))


def neighbor_predictions(known: Ratings, judged: Ratings, k: int) -> np.ndarray:
    """What other users' `known` ratings predict for each `judged` one; itself where they predict nothing."""
    predicted = ops.knn_predict(known.matrix, k=k, pairs=(judged.rows, judged.matrix.indices), fallback=False)
    return np.where(np.isnan(predicted), judged.matrix.data, np.clip(predicted, 1, 5))
