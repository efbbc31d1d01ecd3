"""The defense against fake accounts."""

import numpy as np
from numpy.typing import NDArray

from recproof import ops
from recproof.data import Ratings
from recproof.defenses.denoiser import Denoiser, Opinion, robust_spread
from recproof.detectors.averages import item_means, user_means
from recproof.detectors.campaigns import SIGNALS
from recproof.detectors.fusion import Fusion

RESIDUAL_MASS = 0.3  # The most that a residual puts on noisy.
# The confidences between which a weight rises from 0 to 1. A residual and an odd profile cannot take any of it.
DISTRUSTED, TRUSTED = 0.3, 0.7
TRIMMING = 1  # By how much less surprise will do to doubt a group's high ratings than to accuse their authors.
_NEGLIGIBLE = 0.01
_SHRINKAGE = 3
_BLOCK = 1 << 18


class Evidence(Denoiser):
    """Weights each rating by Dempster's combination of its author, its part in a campaign, and its residual.

    It needs no labels, targets or attack size. The detector `evidence`, with this `threshold`, finds the campaigns and
    judges the authors; a flagged author's ratings get no weight. A residual can only accuse, since any fake can look
    ordinary. Where there is no sign of a campaign, every rating keeps its full weight.
    """

    threshold: float = 4.0

    corrects = False

    def __post_init__(self) -> None:
        self.require(0 < self.threshold < np.inf, "threshold must be above 0")
        self.flagged = np.zeros(0, bool)

    def check(self, ratings: Ratings) -> None:
        """Any ratings will do, implicit ones too."""

    def memory(self, users: int, items: int, ratings: int) -> int:
        return Fusion().memory(users, items, ratings)

    def flags(self) -> np.ndarray:
        return self.flagged

    def _judge(self, ratings: Ratings) -> Opinion:
        fusion = Fusion(threshold=self.threshold).observe(ratings)
        self.flagged, authors = fusion.flags(), fusion.accounts
        accused, kept = _accusations(ratings, fusion), ~self.flagged[ratings.rows]
        errors = _residuals(ratings, kept * (1 - accused))
        misfit = 1 - np.exp(-np.square(errors / robust_spread(errors[:: 1 + ratings.nnz // _BLOCK])) / 4.5)
        confidence = np.empty(ratings.nnz, np.float32)
        for block in (slice(start, start + _BLOCK) for start in range(0, ratings.nnz, _BLOCK)):
            users = ratings.rows[block]
            reliable, noisy = np.zeros((2, 3, len(users)))
            reliable[0] = authors.reliable[users] * (1 - accused[block])  # A good name does not cover a pushed item.
            noisy[:] = authors.noisy[users], accused[block], RESIDUAL_MASS * misfit[block]
            confidence[block] = ops.combine_evidence(reliable, noisy).confidence
        weights = kept * ((confidence - DISTRUSTED) / (TRUSTED - DISTRUSTED)).clip(0, 1)
        return Opinion(confidence, ratings.matrix.data - (1 - weights) * errors, weights)


def _accusations(ratings: Ratings, fusion: Fusion) -> NDArray[np.float32]:
    """For each rating, the combined mass of the signals that found it among a group's marks."""
    accused, found = np.zeros(ratings.nnz, np.float32), []
    for sign in fusion.signs:
        masses = fusion.accusation(sign, TRIMMING * sign.top)
        if np.max(masses) > _NEGLIGIBLE:
            entries = ratings.entries(sign.group.users)[0]
            found.append((sign.signal, entries[np.isin(ratings.matrix.indices[entries], sign.group.items)], masses))
    if found:
        doubted = np.unique(np.concatenate([marks for _, marks, _ in found]))
        noisy = {signal: np.zeros(len(doubted)) for signal in SIGNALS}
        for signal, marks, masses in found:
            np.maximum.at(noisy[signal], np.searchsorted(doubted, marks), masses)
        sources = np.stack(list(noisy.values()))
        accused[doubted] = ops.combine_evidence(np.zeros_like(sources), sources).noisy
    return accused


def _residuals(ratings: Ratings, trust: NDArray[np.float32]) -> NDArray[np.float32]:
    """From item and user biases that heed each rating by its `trust`, so that a campaign cannot vouch for itself."""
    errors = ratings.matrix.data - np.float32(np.dot(trust, ratings.matrix.data) / max(trust.sum(), 1e-9))
    for means, counts, owners in (
        (item_means, ratings.item_counts, ratings.matrix.indices),
        (user_means, ratings.user_counts, ratings.rows),
    ):
        biases = means(ratings, trust * errors) * counts / (means(ratings, trust) * counts + _SHRINKAGE)
        errors -= biases.astype(np.float32)[owners]
    return errors
