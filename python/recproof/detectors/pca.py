"""PCA-SelectUsers (Mehta and Nejdl 2009)."""

import numpy as np
from scipy.sparse.linalg import LinearOperator, eigsh

from recproof import ops
from recproof.data import Ratings
from recproof.detectors.top_share import top_share
from recproof.ops.blas import serial_blas
from recproof.ops.sums import column_sums, row_sums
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

    @serial_blas()
    def _fit(self, ratings: Ratings) -> None:
        (users, items), cells, given = ratings.shape, ops.CSR(ratings.matrix), ratings.matrix.data
        means, squares = (row_sums(cells, None, part) / items for part in (given, np.square(given, dtype=float)))
        variances = squares - means**2
        scales = np.where(variances > 1e-10, variances, np.inf) ** -0.5
        self.loadings = np.zeros(users)
        if users < 2 or not scales.any():
            return

        def to_items(vector: np.ndarray) -> np.ndarray:
            """Z^T times a vector. The means are taken off the products, so the matrix stays sparse."""
            scaled = scales * vector
            return column_sums(cells, scaled, given) - scaled @ means

        def to_users(vector: np.ndarray) -> np.ndarray:
            return scales * (row_sums(cells, vector, given) - means * vector.sum())

        # Z^T Z has the same eigenvalues, and the iteration's own cost grows with the length of its vectors.
        by_item = self.components < items < users
        size, (first, second) = (items, (to_users, to_items)) if by_item else (users, (to_items, to_users))
        operator = LinearOperator((size, size), lambda vector: second(first(vector)), dtype=float)
        start = np.random.default_rng(self.seed).standard_normal(size)
        values, vectors = eigsh(operator, min(self.components, size - 1), v0=start, tol=1e-8)
        for value, vector in zip(values, vectors.T, strict=True):
            if value > 1e-9 * values.max():
                self.loadings += np.square(to_users(vector)) / value if by_item else np.square(vector)
