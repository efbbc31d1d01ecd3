"""Non-negative matrix factorization (Lee and Seung, 2001), in the regularized form of Luo and others (2014)."""

import numpy as np

from recproof.data import Ratings
from recproof.ops.nmf import fit_nmf
from recproof.protocols import Model


class NMF(Model):
    """Predicts p_u . q_i with factors that are not negative, fitted by multiplicative updates to the stored ratings.

    A user or an item without ratings gets the mean. The defaults are those of Surprise. It trains on the CPU on any
    device.
    """

    rank: int = 15
    epochs: int = 50
    penalty: float = 0.06

    uses_weights = True
    predicts_ratings = True

    def __post_init__(self) -> None:
        self.require(min(self.rank, self.epochs) > 0, "rank and epochs must be positive")
        self.require(self.penalty >= 0, "penalty cannot be negative")

    def check(self, ratings: Ratings) -> None:
        self.require(not ratings.scale.implicit, "it learns from rating values, and implicit feedback has none")

    def memory(self, users: int, items: int, ratings: int) -> int:
        return 12 * (users + items) * (self.rank + 16) + 32 * ratings

    def _fit(self, ratings: Ratings) -> None:
        values, weights = ratings.matrix.data, ratings.weights
        users, items = fit_nmf(
            ratings.matrix, weights=weights, factors=self.rank, epochs=self.epochs, penalty=self.penalty, seed=self.seed
        )
        self.require(bool(users.any()), "it needs at least one rating with a positive weight")
        mean = np.float32(values.mean() if weights is None else np.average(values, weights=weights))
        new_users, new_items = ~users.any(axis=1), ~items.any(axis=1)
        self.user_factors = np.column_stack([users, mean * new_users, mean * ~new_users])
        self.item_factors = np.column_stack([items, np.ones_like(new_items), new_items])

    def factors(self) -> tuple[np.ndarray, np.ndarray]:
        return self.user_factors, self.item_factors
