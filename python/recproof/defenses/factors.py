"""Weighted alternating least squares that sets its own penalties, and can leave each rating out of its prediction."""

import numpy as np

from recproof import ops
from recproof.data import Ratings
from recproof.data.blocks import blocks
from recproof.ops import symmetric

_BIAS_VARIANCE, _FACTOR_VARIANCE, _NOISE_VARIANCE = 0.15, 0.1, 0.7  # Where learning them starts.
_LEAST_NOISE = 0.1
_RIDGE = 50.0  # On the regression from features to the prior mean.


class _Side:
    """The users or the items: a normal posterior of (bias, factors) for each, and the prior that they share."""

    def __init__(self, counts: np.ndarray, features: np.ndarray | None, rank: int, rng: np.random.Generator) -> None:
        start = rng.standard_normal((len(counts), rank))
        if features is None:
            features = np.empty((len(counts), 0))
        else:
            leading = features[:, 1:-1][:, :rank]
            start[:, : leading.shape[1]] = leading + 0.1 * start[:, : leading.shape[1]]
        self.rated = counts > 0
        self.features = np.column_stack([np.ones(len(counts)), features]).astype(np.float32)
        known = self.features * self.rated[:, None]
        gram = known.T @ known + _RIDGE * np.eye(known.shape[1])
        self.regression = np.linalg.inv(gram).astype(np.float32) @ known.T
        self.mean = np.column_stack([np.zeros(len(counts)), start * _FACTOR_VARIANCE**0.5]).astype(np.float32)
        self.first, self.second = np.triu_indices(rank + 1)  # The cells that a row of `covariance` holds.
        self.covariance = np.zeros((len(counts), len(self.first)), np.float32)
        self.prior_mean = np.zeros_like(self.mean)
        self.prior_variance = np.array([_BIAS_VARIANCE] + [_FACTOR_VARIANCE] * rank, np.float32)

    def inputs(self) -> np.ndarray:
        """What the other side's (bias, factors) multiply: (1, factors)."""
        inputs = self.mean.copy()
        inputs[:, 0] = 1
        return inputs

    def moments(self) -> np.ndarray:
        """The expected products of the inputs with each other (the upper triangle), then with the bias."""
        inputs, width = self.inputs(), self.mean.shape[1]
        products, with_bias = symmetric.outer(inputs), inputs * self.mean[:, :1]
        products[:, width:] += self.covariance[:, width:]
        with_bias[:, 1:] += self.covariance[:, 1:width]
        return np.hstack([products, with_bias])

    def update(self, moments: np.ndarray, targets: np.ndarray) -> None:
        """Solve each row's normal equations, given its sums of the other side's `moments`, then refit the prior."""
        self.covariance = symmetric.inverse(moments, 1 / self.prior_variance)
        pull = targets - moments[:, len(self.first) :]

        def solve() -> np.ndarray:
            return symmetric.product(self.covariance, pull + self.prior_mean / self.prior_variance)

        self.prior_mean = self.features @ (self.regression @ solve())
        self.mean = solve()
        spread = np.square(self.mean - self.prior_mean) + self.covariance.compress(self.first == self.second, 1)
        self.prior_variance = spread[self.rated].mean(axis=0)


class Factors:
    """rating = mean + b_u + b_i + p_u . q_i + noise, by variational Bayes (Lim and Teh, 2007).

    Each sweep solves for all users and then all items, and costs O(ratings x rank^2). Penalties are the inverse prior
    variances, which it learns. With `features` of the users and the items, the prior means are linear in them.
    """

    def __init__(
        self,
        ratings: Ratings,
        cells: ops.CSR,
        rank: int,
        rng: np.random.Generator,
        features: tuple[np.ndarray, np.ndarray] | tuple[None, None] = (None, None),
    ) -> None:
        self.cells = cells
        self.users = _Side(ratings.user_counts, features[0], rank, rng)
        self.items = _Side(ratings.item_counts, features[1], rank, rng)
        self.mean = float(ratings.matrix.data.mean(dtype=np.float64))
        self.noise = _NOISE_VARIANCE

    @staticmethod
    def memory(users: int, items: int, rank: int) -> int:
        return (users + items) * (16 * (rank + 1) ** 2 + 600)

    def sweep(self, values: np.ndarray, weights: np.ndarray) -> None:
        self.values, self.precision = values, weights / self.noise
        precision = self.cells.with_values(self.precision)
        centered = values - self.mean
        targets = self.cells.with_values(np.multiply(centered, self.precision, out=centered))
        for side, other, transpose in (self.users, self.items, False), (self.items, self.users, True):
            moments = ops.spmm(precision, other.moments(), transpose=transpose)
            side.update(moments, ops.spmm(targets, other.inputs(), transpose=transpose))

    def fitted(self) -> np.ndarray:
        """The prediction of each stored rating."""
        bias = self.items.mean[:, 0] + self.mean
        return ops.sampled_linear(self.users.mean, self.items.inputs(), bias, self.cells)

    def left_out(self) -> tuple[np.ndarray, np.ndarray]:
        """Each rating's prediction without it, and that prediction's variance in units of the noise's.

        Taking one rating out of its user's and its item's normal equations is a rank-one downdate, so nothing is
        refitted.
        """
        twice = np.where(self.users.first == self.users.second, 1, 2).astype(np.float32)
        variance = np.zeros_like(self.values)
        for side, other in (self.users, self.items), (self.items, self.users):
            pair = side.covariance * twice, symmetric.outer(other.inputs())
            by_user, by_item = pair if side is self.users else pair[::-1]
            own = ops.sampled_linear(by_user, by_item, None, self.cells)
            for part in blocks(len(own)):
                variance[part] += own[part] / np.maximum(1 - own[part] * self.precision[part], 0.01)
        predicted = self.fitted()
        for part in blocks(len(predicted)):
            errors = (self.values[part] - predicted[part]) * (1 + variance[part] * self.precision[part])
            predicted[part] = self.values[part] - errors
        variance /= self.noise
        return predicted, variance

    def learn_noise(self) -> None:
        """Set the noise's variance, for later sweeps, from the errors of `left_out`."""
        predicted, variance = self.left_out()
        if self.precision.any():
            squares = np.square(self.values - predicted) / (1 + variance)
            self.noise = max(float(np.average(squares, weights=self.precision)), _LEAST_NOISE)
