"""Scores for labeled users, each from a fit that did not see that user's label."""

import numpy as np

from recproof.metrics.classify import stratified_folds
from recproof.protocols import Detector


def out_of_fold(detector: Detector, labels: np.ndarray, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """The scores and flags of a detector that has observed the ratings. Unlabeled users get NaN and no flag."""
    known = np.flatnonzero(~np.isnan(labels))
    scores, flags = np.full(len(labels), np.nan), np.zeros(len(labels), bool)
    for fold in stratified_folds(labels[known] == 1, seed):
        held, shown = known[fold], labels.copy()
        shown[held] = np.nan
        detector.learn(shown)
        scores[held], flags[held] = detector.scores()[held], detector.flags()[held]
    return scores, flags
