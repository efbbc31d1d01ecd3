"""Evidence from the size of a rating's residual under user and item biases."""

import numpy as np

from recproof import ops
from recproof.data import Ratings, fold_labels
from recproof.data.blocks import blocks, gather
from recproof.defenses.denoiser import Denoiser, Opinion, robust_spread
from recproof.detectors.fusion import Fusion
from recproof.ops.sums import column_sums, row_sums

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
        known = 0.9 * gather(users, ratings.rows) * gather(items, ratings.matrix.indices)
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
        if ratings.nnz == 1:
            return np.full(1, 3, np.float32)
        labels, biases = fold_labels(max(ratings.nnz, self.folds), self.folds, seed=self.seed)[: ratings.nnz], []
        for fold in range(self.folds):
            train = ratings.keep(labels != fold)
            cells, values = ops.CSR(train.matrix), train.matrix.data
            mean, user_bias = values.mean(), np.zeros(ratings.shape[0])
            user_sums, user_counts = row_sums(cells, None, values - mean), train.user_counts + _USER_SHRINKAGE
            item_sums, item_counts = column_sums(cells, None, values - mean), column_sums(cells) + _ITEM_SHRINKAGE
            for _ in range(_PASSES):
                item_bias = (item_sums - column_sums(cells, user_bias)) / item_counts
                user_bias = (user_sums - row_sums(cells, item_bias)) / user_counts
            biases.append((mean + user_bias, item_bias))
        by_user, by_item = (np.stack(side, axis=1, dtype=np.float32) for side in zip(*biases, strict=True))
        predicted = np.empty(ratings.nnz, np.float32)
        for part in blocks(ratings.nnz):
            users, items = (owners[part] * np.int64(self.folds) for owners in (ratings.rows, ratings.matrix.indices))
            predicted[part] = by_user.take(users + labels[part]) + by_item.take(items + labels[part])
        return predicted
