"""The non-personal baseline."""

import numpy as np

from recproof.data import Ratings
from recproof.ops.sums import column_sums
from recproof.protocols import Model


class Popularity(Model):
    """Scores each item by its number of ratings, or by the sum of their weights."""

    uses_values = False
    uses_weights = True

    def _fit(self, ratings: Ratings) -> None:
        self.counts = column_sums(ratings, None, ratings.weights).astype(np.float32)

    def factors(self) -> tuple[np.ndarray, np.ndarray]:
        return np.ones((self.shape[0], 1), np.float32), self.counts[:, None]

    def _predict(self, users: np.ndarray, items: np.ndarray) -> np.ndarray:
        return self.counts[items]
