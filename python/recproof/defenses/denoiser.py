"""Defenses that judge each rating."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from recproof.data import Ratings, fold_labels
from recproof.data.blocks import blocks
from recproof.protocols import Defense


class Opinion(NamedTuple):
    """A denoiser's view of each stored rating, in CSR order, on 1..5."""

    confidence: np.ndarray  # From 0 to 1.
    denoised: np.ndarray  # Its best estimate of the true rating.
    weights: np.ndarray | None = None  # What a model should make of it; None is full weight.


class Judgment(NamedTuple):
    """Each stored rating's confidence and denoised value, on the data's scale, and the ratings that a model gets."""

    confidence: np.ndarray
    denoised: np.ndarray
    defended: Ratings


class Denoiser(Defense):
    """A defense that gives every rating a confidence and a denoised value. Write `_judge`."""

    @property
    def corrects(self) -> bool:
        """Whether a model trains on the denoised values, and not on the given ones."""
        return True

    def check(self, ratings: Ratings) -> None:
        self.require(not ratings.scale.implicit, "it judges rating values, and implicit feedback has none")

    def judge(self, ratings: Ratings) -> Judgment:
        self.check(ratings)
        given, scale = ratings.matrix.data, ratings.scale
        if not ratings.nnz:
            return Judgment(given, given, ratings)
        confidence, estimate, weights = self._judge(ratings.standard)
        denoised, standard = given.copy(), ratings.standard.matrix.data
        for part in blocks(ratings.nnz) if estimate is not standard else ():
            mapped = scale.from_standard(estimate[part], rounded=False).clip(scale.low, scale.high)
            denoised[part] = np.where(estimate[part] == standard[part], given[part], mapped)
        defended = ratings.with_values(denoised) if self.corrects else ratings
        if weights is not None:
            defended = defended.with_weights(weights if ratings.weights is None else weights * ratings.weights)
        return Judgment(confidence.astype(np.float32, copy=False), denoised, defended)

    def apply(self, ratings: Ratings) -> Ratings:
        return self.judge(ratings).defended

    def _judge(self, ratings: Ratings) -> Opinion:
        raise NotImplementedError


def judge(defense: Defense, ratings: Ratings) -> Judgment:
    """Any defense's judgment. For one that is no `Denoiser`, its weights stand for confidence; dropped is 0."""
    if isinstance(defense, Denoiser):
        return defense.judge(ratings)
    defended = defense.apply(ratings)
    cells, kept = (part.rows * np.int64(ratings.shape[1]) + part.matrix.indices for part in (ratings, defended))
    within = defended.shape == ratings.shape and bool(np.isin(kept, cells).all())
    defense.require(within, "to be judged, it must keep the users and the items, and add no ratings")
    confidence, denoised = np.zeros(ratings.nnz, np.float32), ratings.matrix.data.copy()
    places = np.searchsorted(cells, kept)
    confidence[places], denoised[places] = 1 if defended.weights is None else defended.weights, defended.matrix.data
    return Judgment(confidence, denoised, defended)


def held_out(ratings: Ratings, folds: int, seed: int) -> Iterator[np.ndarray]:
    """A mask for each fold of the ratings, or for each rating if those are fewer."""
    labels = fold_labels(max(ratings.nnz, folds), folds, seed=seed)[: ratings.nnz]
    return (held for fold in range(folds) if (held := labels == fold).any())


def median(values: np.ndarray) -> np.floating:
    """`np.median` of finite values, several times as fast: NumPy vectorizes a partition at one place only."""
    middle = len(values) // 2
    parted = np.partition(values, middle)
    return parted[middle] if len(values) % 2 else (parted[:middle].max() + parted[middle]) / 2


def robust_spread(errors: np.ndarray) -> float:
    """The standard deviation that the median absolute deviation implies for normal errors, and at least 0.1."""
    return max(1.4826 * float(median(np.abs(errors - median(errors)))), 0.1)
