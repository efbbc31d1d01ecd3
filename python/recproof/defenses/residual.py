"""Evidence from the size of a rating's residual under user and item biases."""

import numpy as np

from recproof import ops
from recproof.data import Ratings
from recproof.defenses.denoiser import Denoiser, Opinion, held_out, robust_spread
from recproof.detectors.fusion import Fusion

_PASSES, _USER_SHRINKAGE, _ITEM_SHRINKAGE = 10, 15, 10
_CONTEXT_MASS = 0.3


class Residual(Denoiser):
    """Weights ratings by Dempster's combination of their residual and, with `context`, the paper's Eq. 7.

    The residual e is against biases fitted on the other `folds`. It puts mass a s on reliable and a (1 - s) on noisy,
    where s = exp(-(e / sigma)^2 / 4.5), and a = 0.9 m_u / (m_u + 5) m_i / (m_i + 5) grows with the counts of ratings.
    With `accounts`, a third source gives 0.3 (1 - g) and 0.9 g, where g is the author's score from the detector
    `evidence`. The denoised value moves toward the prediction by 1 - confidence.
    """

    folds: int = 5
    context: bool = True
    accounts: bool = False

    corrects = False

    def __post_init__(self) -> None:
        self.require(self.folds > 1, "it needs at least two folds")

    def memory(self, users: int, items: int, ratings: int) -> int:
        return 100 * ratings + self.accounts * Fusion().memory(users, items, ratings)

    def _judge(self, ratings: Ratings) -> Opinion:
        given = ratings.matrix.data
        predicted = self._cross_fitted(ratings)
        errors = given - predicted
        support = np.exp(-np.square(errors / robust_spread(errors)) / 4.5)
        users, items = ((n / (n + 5)).astype(np.float32) for n in (ratings.user_counts, ratings.item_counts))
        known = 0.9 * users[ratings.rows] * items[ratings.matrix.indices]
        reliable, noisy = [known * support], [known * (1 - support)]
        if self.context:
            reliable.append(_CONTEXT_MASS * ops.dst_confidence(ratings.matrix))
            noisy.append(np.zeros_like(given))
        if self.accounts:
            suspicion = Fusion(seed=self.seed).fit(ratings).scores().astype(np.float32)[ratings.rows]
            reliable.append(0.3 * (1 - suspicion))
            noisy.append(0.9 * suspicion)
        confidence = ops.combine_evidence(np.stack(reliable), np.stack(noisy)).confidence
        return Opinion(confidence, predicted + confidence * errors, confidence)

    def _cross_fitted(self, ratings: Ratings) -> np.ndarray:
        """mean + b_u + b_i for each rating, from alternating shrunken means of the other folds' ratings."""
        predicted = np.full(ratings.nnz, 3, np.float32)
        if ratings.nnz == 1:
            return predicted
        for held in held_out(ratings, self.folds, self.seed):
            train = ratings.keep(~held)
            mean = train.matrix.data.mean()
            centered = train.with_values(train.matrix.data - mean).matrix
            rated = train.with_values(np.ones(train.nnz)).matrix
            user_sums, item_sums = centered.sum(axis=1), centered.sum(axis=0)
            user_counts = (train.user_counts + _USER_SHRINKAGE).astype(np.float32)
            item_counts = (train.item_counts + _ITEM_SHRINKAGE).astype(np.float32)
            user_bias = np.zeros_like(user_sums)
            for _ in range(_PASSES):
                item_bias = (item_sums - user_bias @ rated) / item_counts
                user_bias = (user_sums - rated @ item_bias) / user_counts
            predicted[held] = mean + user_bias[ratings.rows[held]] + item_bias[ratings.matrix.indices[held]]
        return predicted
