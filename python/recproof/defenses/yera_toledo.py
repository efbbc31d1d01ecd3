"""Correcting ratings that contradict both their user and their item (Yera Toledo, Caballero and Martinez, 2015)."""

from typing import Literal

import numpy as np

from recproof.data import Ratings
from recproof.defenses.denoiser import Denoiser, Opinion
from recproof.defenses.omahony import neighbor_predictions

_VARIABLE = -1


class YeraToledo(Denoiser):
    """Replaces a suspect rating by its prediction from `k` Pearson neighbors, if they differ by over `tolerance`.

    On 1..5 a rating is weak below 2, strong from 4, and else average; with `bounds="own"` the bounds are the mean
    -/+ the standard deviation of the user, or of the item when classing items. A user or item has the one class that
    holds at least half its ratings. A rating is suspect when its user and its item share a class that it lacks.
    Confidence is 1, less a replaced rating's distance from its prediction as a share of the scale.
    """

    bounds: Literal["global", "own"] = "global"
    tolerance: float = 1.0
    k: int = 60

    def __post_init__(self) -> None:
        self.require(self.tolerance >= 0 and self.k > 0, "tolerance cannot be negative, and k must be positive")

    def suspects(self, ratings: Ratings) -> np.ndarray:
        """Which ratings are suspect."""
        given = ratings.standard.matrix.data
        (rating, user), (_, item) = (self._classes(given, owner) for owner in (ratings.rows, ratings.matrix.indices))
        return (user == item) & (user != _VARIABLE) & (rating != user)

    def _judge(self, ratings: Ratings) -> Opinion:
        given, suspects = ratings.matrix.data, self.suspects(ratings)
        predicted = neighbor_predictions(ratings, ratings.keep(suspects), self.k)
        far = np.abs(predicted - given[suspects]) > self.tolerance
        denoised = given.copy()
        denoised[suspects] = np.where(far, predicted, given[suspects])
        return Opinion(1 - np.abs(denoised - given) / 4, denoised)

    def _classes(self, given: np.ndarray, owner: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each rating's class (0 weak, 1 average, 2 strong), and that of its user or item."""
        counts = np.maximum(np.bincount(owner), 1)
        if self.bounds == "own":
            mean = (np.bincount(owner, given) / counts)[owner]
            spread = np.sqrt(np.bincount(owner, np.square(given - mean)) / counts)[owner]
            classes = (given >= mean - spread).astype(np.int64) + (given >= mean + spread)
        else:
            classes = (given >= 2).astype(np.int64) + (given >= 4)
        tally = np.bincount(3 * owner.astype(np.int64) + classes, minlength=3 * len(counts)).reshape(-1, 3)
        holds = 2 * tally >= counts[:, None]
        return classes, np.where(holds.sum(axis=1) == 1, holds.argmax(axis=1), _VARIABLE)[owner]
