"""PCA-SelectUsers (Mehta and Nejdl 2009)."""

import numpy as np
from scipy.sparse.linalg import LinearOperator, eigsh

from recproof.data import Ratings
from recproof.detectors.averages import user_means
from recproof.detectors.top_share import top_share
from recproof.protocols import Detector, far_out


class PCA(Detector):
    """Users whose rows have least in common with the rest.

    Z holds each user's row, z-scored over all items with 0 for unrated. With the top `components` eigenvectors e_j of
    Z Z^T, a user's score is -sum_j e_j[u]^2. It flags the top `share`, as published; None flags only far outliers.
    """

    components: int = 3
    share: float | None = 0.1

    def __post_init__(self) -> None:
        self.require(self.components >= 1, "components must be at least 1")
        self.require(self.share is None or 0 <= self.share <= 1, "share must be from 0 to 1")

    def scores(self) -> np.ndarray:
        return -self.loadings

    def flags(self) -> np.ndarray:
        return far_out(-np.log(self.loadings + 1e-300)) if self.share is None else top_share(-self.loadings, self.share)

    def _fit(self, ratings: Ratings) -> None:
        (users, items), matrix = ratings.shape, ratings.matrix.astype(float)
        means, squares = (user_means(ratings, matrix.data**power) * ratings.user_counts / items for power in (1, 2))
        variances = squares - means**2
        scales = np.where(variances > 1e-10, variances, np.inf) ** -0.5
        self.loadings = np.zeros(users)
        if users < 2 or not scales.any():
            return

        def covariance(vector: np.ndarray) -> np.ndarray:
            """Z Z^T times a vector. The means are taken off the products, so the matrix stays sparse."""
            scaled = scales * vector
            by_item = scaled @ matrix - scaled @ means
            return scales * (matrix @ by_item - means * by_item.sum())

        operator = LinearOperator((users, users), covariance, dtype=float)
        start = np.random.default_rng(self.seed).standard_normal(users)
        values, vectors = eigsh(operator, min(self.components, users - 1), v0=start, tol=1e-8)
        self.loadings = np.square(vectors[:, values > 1e-9 * values.max()]).sum(axis=1)
