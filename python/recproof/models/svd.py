"""Biased matrix factorization (Koren, Bell and Volinsky, 2009)."""

import numpy as np

from recproof.data import Ratings
from recproof.ops.svd import fit_svd
from recproof.protocols import Model


class SVD(Model):
    """Predicts mean + b_u + b_i + p_u . q_i, fitted by SGD on the weighted squared error of the stored ratings.

    `rank` is the number of factors. The defaults are those of Surprise. It trains on the CPU on any device.
    """

    rank: int = 100
    epochs: int = 20
    rate: float = 0.005
    penalty: float = 0.02
    init_std: float = 0.1

    uses_weights = True
    predicts_ratings = True

    def __post_init__(self) -> None:
        self.require(min(self.rank, self.epochs, self.rate) > 0, "rank, epochs and rate must be positive")
        self.require(min(self.penalty, self.init_std) >= 0, "penalty and init_std cannot be negative")

    def check(self, ratings: Ratings) -> None:
        self.require(not ratings.scale.implicit, "it learns from rating values, and implicit feedback has none")

    def memory(self, users: int, items: int, ratings: int) -> int:
        return 12 * (users + items) * (self.rank + 2) + 16 * ratings

    def _fit(self, ratings: Ratings) -> None:
        fit = fit_svd(
            ratings.matrix,
            weights=ratings.weights,
            factors=self.rank,
            epochs=self.epochs,
            rate=self.rate,
            penalty=self.penalty,
            init_std=self.init_std,
            seed=self.seed,
        )
        users = fit.user_factors, fit.user_bias + np.float32(fit.mean), np.ones_like(fit.user_bias)
        items = fit.item_factors, np.ones_like(fit.item_bias), fit.item_bias
        self.user_factors, self.item_factors = np.column_stack(users), np.column_stack(items)

    def factors(self) -> tuple[np.ndarray, np.ndarray]:
        return self.user_factors, self.item_factors
