"""Fraudulent action propagation (Zhang et al. 2015)."""

import numpy as np

from recproof import ops
from recproof.data import Ratings
from recproof.data.blocks import blocks
from recproof.detectors.averages import item_means, user_means
from recproof.detectors.top_share import top_share
from recproof.ops.sums import column_sums, row_sums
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
        self.cells, values = ops.CSR(ratings.matrix), ratings.matrix.data
        overall, self.weights = np.float32(values.sum(dtype=float) / max(len(values), 1)), np.empty_like(values)
        by_user, by_item = (means(ratings, values).astype(np.float32) for means in (user_means, item_means))
        by_user, columns = by_user.repeat(ratings.user_counts), ratings.matrix.indices
        for part in blocks(len(values)):
            means = by_user[part], by_item.take(columns[part]), overall
            self.weights[part] = 1 + sum(np.abs(values[part] / mean - 1) for mean in means)

    def _learn(self, labels: np.ndarray) -> None:
        seeds, suspicion, cells, weights = labels == 1, np.zeros(len(labels)), self.cells, self.weights
        item_totals, user_totals = (np.maximum(sums(cells, None, weights), 1) for sums in (column_sums, row_sums))
        for _ in range(self.rounds):
            suspicion[seeds] = 1
            suspicion = row_sums(cells, column_sums(cells, suspicion, weights) / item_totals, weights) / user_totals
        self.suspicion = np.where(seeds, np.nan, suspicion)
