"""Weighted alternating least squares that sets its own penalties, and can leave each rating out of its prediction."""

import numpy as np
from threadpoolctl import ThreadpoolController

from recproof import ops
from recproof.data import Ratings
from recproof.data.blocks import blocks

_BIAS_VARIANCE, _FACTOR_VARIANCE, _NOISE_VARIANCE = 0.15, 0.1, 0.7  # Where learning them starts.
_LEAST_NOISE = 0.1
_RIDGE = 50.0  # On the regression from features to the prior mean.

# The dense products here are small, and BLAS threads that wait for the next one take cores from the sparse kernels.
serial_blas = ThreadpoolController().wrap(limits=1, user_api="blas")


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
        self.covariance = np.zeros((len(counts), rank + 1, rank + 1), np.float32)
        self.prior_mean = np.zeros_like(self.mean)
        self.prior_variance = np.array([_BIAS_VARIANCE] + [_FACTOR_VARIANCE] * rank, np.float32)

    def inputs(self) -> np.ndarray:
        """What the other side's (bias, factors) multiply: (1, factors)."""
        inputs = self.mean.copy()
        inputs[:, 0] = 1
        return inputs

    def moments(self) -> np.ndarray:
        """The expected products of the inputs with each other (the upper triangle), then with the bias."""
        inputs = self.inputs()
        first, second = np.triu_indices(inputs.shape[1])
        products = inputs[:, first] * inputs[:, second] + self.covariance[:, first, second] * (first > 0)
        with_bias = inputs * self.mean[:, :1]
        with_bias[:, 1:] += self.covariance[:, 0, 1:]
        return np.hstack([products, with_bias])

    def update(self, moments: np.ndarray, targets: np.ndarray) -> None:
        """Solve each row's normal equations, given its sums of the other side's `moments`, then refit the prior."""
        width = self.mean.shape[1]
        first, second = np.triu_indices(width)
        place = np.empty((width, width), np.intp)
        place[first, second] = place[second, first] = np.arange(len(first))
        self.covariance = np.linalg.inv(moments[:, place] + np.diag(1 / self.prior_variance))

        def solve() -> np.ndarray:
            pull = targets - moments[:, len(first) :] + self.prior_mean / self.prior_variance
            return np.einsum("nij,nj->ni", self.covariance, pull)

        self.prior_mean = self.features @ (self.regression @ solve())
        self.mean = solve()
        spread = np.square(self.mean - self.prior_mean) + np.einsum("nii->ni", self.covariance)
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
        return (users + items) * (40 * (rank + 1) ** 2 + 1000)

    def sweep(self, values: np.ndarray, weights: np.ndarray) -> None:
        self.values, self.precision = values, weights / self.noise
        precision = self.cells.with_values(self.precision)
        targets = self.cells.with_values(self.precision * (values - self.mean))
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
        first, second = np.triu_indices(self.users.mean.shape[1])
        twice = np.where(first == second, 1, 2).astype(np.float32)
        variance = np.zeros_like(self.values)
        for side, other in (self.users, self.items), (self.items, self.users):
            inputs = other.inputs()
            pair = side.covariance[:, first, second] * twice, inputs[:, first] * inputs[:, second]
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
