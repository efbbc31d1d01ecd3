"""EASE (Steck, 2019): a linear item-to-item model in closed form."""

from typing import Any

import numpy as np
import scipy.sparse as sp
from scipy.linalg import lapack

from recproof import ops
from recproof.data import Ratings, split
from recproof.errors import InputError
from recproof.metrics import Ranker, ranking_accuracy
from recproof.models.implicit import interactions
from recproof.protocols import SCORE_BATCH_CELLS, Model

PANEL = 256


def row_products(x: sp.csr_array) -> np.ndarray:
    """The upper triangle of X X^T; what lies below it is not to be read."""
    cells, rows = ops.CSR(x), np.arange(x.shape[0])
    gram = np.zeros((len(rows), len(rows)), np.float32)
    for start in range(0, len(rows), PANEL):
        stop = start + PANEL
        gram[:stop, start:stop] = ops.spmm(cells, x[start:stop].toarray(order="F").T, rows=rows[:stop])
    return gram


def ridge_inverse(gram: np.ndarray, penalty: float) -> np.ndarray:
    """(G + penalty I)^-1 from G's upper triangle, by Cholesky in float64."""
    system = gram.astype(np.float64).T  # Column-major, as LAPACK wants it: the triangle is now the lower one.
    system[np.diag_indices_from(system)] += penalty
    factor, failed = lapack.dpotrf(system, lower=True, overwrite_a=True)
    if failed:
        raise InputError(f"EASE: the penalty {penalty} is too small for these ratings")
    inverse = lapack.dpotri(factor, lower=True, overwrite_c=True)[0].T.astype(np.float32)
    for start in range(0, len(inverse), PANEL):
        inverse[start:, start : start + PANEL] += np.triu(inverse[start : start + PANEL, start:], 1).T
    return inverse


class EASE(Model):
    """Scores X B for the binary matrix X, with P = (X^T X + penalty I)^-1, B_ij = -P_ij / P_jj and B_jj = 0.

    With fewer users than items it inverts X X^T instead, which gives the same scores, so its memory is the square
    of the smaller side. Given several penalties, it takes the best by NDCG@10 on an eighth of its ratings.
    It runs on the CPU on any device.
    """

    penalty: float | tuple[float, ...] = 500.0

    uses_values = False

    def __post_init__(self) -> None:
        self.require(np.size(self.penalty) > 0 and np.min(self.penalty) > 0, "penalty must be positive")

    def memory(self, users: int, items: int, ratings: int) -> int:
        return 20 * min(users, items) ** 2 + 8 * PANEL * max(users, items) + 32 * ratings

    def diagnostics(self) -> dict[str, Any]:
        return {"penalty": self.chosen}

    def _fit(self, ratings: Ratings) -> None:
        penalties = np.atleast_1d(self.penalty).tolist()
        self.chosen = self._choose(ratings, penalties) if len(penalties) > 1 else penalties[0]
        self._solve(self._load(ratings), self.chosen)

    def _choose(self, ratings: Ratings, penalties: list[float]) -> float:
        train, validation = split(ratings, 1 / 8, per_user=True, seed=self.seed)
        gram, ranker = self._load(train), Ranker(train, self.seed)

        def quality(penalty: float) -> float:
            self._solve(gram, penalty)
            return ranking_accuracy(ranker.top(self, 10), validation)["ndcg"]

        return max(penalties, key=quality)

    def _load(self, ratings: Ratings) -> np.ndarray:
        """Keep the interactions, and return the Gram matrix of the smaller side."""
        self.by_user, self.by_item = interactions(ratings), interactions(ratings, transpose=True)
        self.dual = self.shape[0] < self.shape[1]
        return row_products(self.by_user if self.dual else self.by_item)

    def _solve(self, gram: np.ndarray, penalty: float) -> None:
        self.inverse = inverse = ridge_inverse(gram, penalty)
        if not self.dual:
            self.diagonal = inverse.diagonal().copy()
            return
        # With K the inverse on the users' side, X P = K X and P_jj = (1 - x_j . K x_j) / penalty.
        step = max(1, SCORE_BATCH_CELLS // len(inverse))
        blocks = (self.by_item[start : start + step] for start in range(0, self.shape[1], step))
        leverage = np.concatenate([block.multiply(ops.spmm(block, inverse)).sum(axis=1) for block in blocks])
        self.diagonal = (1 - leverage) / np.float32(penalty)

    def _score(self, users: np.ndarray) -> np.ndarray:
        rated = self.by_user[users]
        scores = ops.spmm(self.by_item, self.inverse[users].T).T if self.dual else ops.spmm(rated, self.inverse)
        scores = np.divide(scores, -self.diagonal, order="C")
        scores[rated.nonzero()] += 1
        return scores
