"""Matrix factorization with an M-estimator (Mehta, Hofmann and Nejdl, 2007)."""

from typing import Literal

import numpy as np

from recproof import ops
from recproof.data import Ratings
from recproof.defenses.denoiser import Denoiser, Opinion, robust_spread
from recproof.defenses.factors import Factors
from recproof.ops.blas import serial_blas

_PLAIN_SWEEPS = 3


class RobustMF(Denoiser):
    """Weights ratings as a biased factor model with a robust loss does, fitted by reweighted least squares.

    After three plain sweeps, each of `sweeps` more weights a residual e by min(1, 1.345 sigma / |e|) for Huber's
    `loss`, or by (1 - (e / 4.685 sigma)^2)^2 for Tukey's, where sigma is the residuals' robust spread. Confidence ranks
    every residual, also those of full weight: it is 1 - |e| as a share of the scale.
    """

    loss: Literal["huber", "tukey"] = "huber"
    rank: int = 10
    sweeps: int = 7

    corrects = False

    def __post_init__(self) -> None:
        self.require(min(self.rank, self.sweeps) > 0, "rank and sweeps must be positive")

    def memory(self, users: int, items: int, ratings: int) -> int:
        return 50 * ratings + Factors.memory(users, items, self.rank)

    def weights(self, errors: np.ndarray) -> np.ndarray:
        size = np.abs(errors) / robust_spread(errors)
        if self.loss == "huber":
            return 1.345 / np.maximum(size, 1.345)
        return np.square(np.maximum(1 - np.square(size / 4.685), 0))

    @serial_blas()
    def _judge(self, ratings: Ratings) -> Opinion:
        given = ratings.matrix.data
        trust = np.ones_like(given) if ratings.weights is None else ratings.weights
        factors = Factors(ratings, ops.CSR(ratings.matrix), self.rank, np.random.default_rng(self.seed))
        for _ in range(_PLAIN_SWEEPS):
            factors.sweep(given, trust)
        factors.learn_noise()
        for _ in range(self.sweeps):
            factors.sweep(given, trust * self.weights(given - factors.fitted()))
        errors = given - factors.fitted()
        weights = self.weights(errors)
        return Opinion(np.maximum(1 - np.abs(errors) / 4, 0), given - (1 - weights) * errors, weights)
