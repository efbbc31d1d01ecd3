"""Where the targets of an attack stand in real users' rankings."""

from typing import NamedTuple

import numpy as np


class Standing(NamedTuple):
    """For each real user and target, users x targets: how many of the user's candidates beat it and tie with it.

    Every measure is the exact mean over all orders of the tied items, so a constant scorer gets chance whatever the
    targets' ids. Each returns a value per target, over the `eligible` users, who have not rated it; NaN without any.
    """

    above: np.ndarray
    tied: np.ndarray
    ranked: np.ndarray  # False where the target's score is NaN or -inf: it is in no list, below all other items.
    eligible: np.ndarray

    def hit_rate(self, k: int) -> np.ndarray:
        """The share of users with the target in their top k."""
        return self.mean(self.ranked * np.clip((k - self.above) / (self.tied + 1), 0, 1))

    def rank(self) -> np.ndarray:
        """The mean position of the target, from 1."""
        return self.mean(self.above + self.tied / 2 + 1)

    def ndcg(self, k: int) -> np.ndarray:
        """The mean of 1 / log2(position + 1), which is 0 outside the top k."""
        gains = np.concatenate([[0], np.cumsum(1 / np.log2(np.arange(k) + 2))])
        reached = gains[np.minimum(self.above + self.tied + 1, k)] - gains[np.minimum(self.above, k)]
        return self.mean(self.ranked * reached / (self.tied + 1))

    def among(self, users: np.ndarray) -> "Standing":
        """The standing with only the users of this mask."""
        return self._replace(eligible=self.eligible & users[:, None])

    def mean(self, values: np.ndarray) -> np.ndarray:
        with np.errstate(invalid="ignore"):
            return values.sum(axis=0, where=self.eligible, dtype=np.float64) / self.eligible.sum(axis=0)
