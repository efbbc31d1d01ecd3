"""Fraudulent action propagation (Zhang et al. 2015)."""

import numpy as np
from scipy.sparse import csr_array

from recproof.data import Ratings
from recproof.data.blocks import blocks
from recproof.detectors.averages import item_means, user_means
from recproof.detectors.top_share import top_share
from recproof.protocols import Detector, far_out


class FAP(Detector):
    """Suspicion spreads from known fakes to their items and on to those items' raters, for `rounds` rounds.

    Each step is a mean, in which a rating r weighs 1 + the sum of |r - m| / m over three means m: its user's, its
    item's and the overall one. It flags the top `share`, as published; None flags only far outliers. An evaluation
    tells it `revealed` of the fakes, and leaves those out of every measure.
    """

    rounds: int = 10
    share: float | None = 0.1
    revealed: float = 0.1

    def __post_init__(self) -> None:
        self.require(self.rounds >= 1, "rounds must be at least 1")
        self.require(0 <= (self.share or 0) <= 1 and 0 < self.revealed < 1, "share and revealed must be from 0 to 1")

    @property
    def needs_labels(self) -> bool:
        return True

    @property
    def seed_share(self) -> float:
        return self.revealed

    def scores(self) -> np.ndarray:
        return self.suspicion

    def flags(self) -> np.ndarray:
        return far_out(self.suspicion) if self.share is None else top_share(self.suspicion, self.share)

    def _fit(self, ratings: Ratings) -> None:
        values = ratings.matrix.data.astype(float)
        by_user, by_item = user_means(ratings, values), item_means(ratings, values)
        overall, columns = values.sum() / max(len(values), 1), ratings.matrix.indices
        for part in blocks(len(values)):  # Each rating becomes its weight.
            means = by_user.take(ratings.rows[part]), by_item.take(columns[part]), overall
            values[part] = 1 + sum(np.abs(values[part] - mean) / mean for mean in means)
        self.weights = csr_array((values, columns, ratings.matrix.indptr), ratings.shape)

    def _learn(self, labels: np.ndarray) -> None:
        seeds, suspicion = labels == 1, np.zeros(len(labels))
        item_totals, user_totals = (np.maximum(self.weights.sum(axis), 1) for axis in (0, 1))
        for _ in range(self.rounds):
            suspicion[seeds] = 1
            suspicion = self.weights @ (suspicion @ self.weights / item_totals) / user_totals
        self.suspicion = np.where(seeds, np.nan, suspicion)
