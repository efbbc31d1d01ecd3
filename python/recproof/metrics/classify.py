"""The decision tree and the folds with which accounts are classified."""

import numpy as np
from numpy.typing import NDArray

FOLDS = 5


def stratified_folds(positive: NDArray[np.bool_], seed: int) -> list[NDArray[np.bool_]]:
    """A mask for each fold that is not empty. The positives are dealt out evenly, and so are the others."""
    shuffled = np.random.default_rng(seed).permutation(len(positive))
    fold = np.empty(len(positive), np.int64)
    fold[shuffled[np.argsort(positive[shuffled], kind="stable")]] = np.arange(len(positive)) % FOLDS
    return [fold == number for number in range(min(FOLDS, len(positive)))]


def tree_scores(known: np.ndarray, positive: NDArray[np.bool_], features: np.ndarray, seed: int) -> NDArray[np.float64]:
    """For each row of `features`, the share of positives in its leaf of an entropy tree grown on the rows `known`."""
    from sklearn.tree import DecisionTreeClassifier

    if positive.all() or not positive.any() or not len(features):
        return np.full(len(features), float(positive.any()))
    tree = DecisionTreeClassifier(criterion="entropy", min_samples_leaf=5, random_state=seed % 2**32)
    unit = np.median(np.abs(known), axis=0)  # The tree cannot split values that are closer than 1e-7.
    unit[unit == 0] = 1
    return tree.fit(known / unit, positive).predict_proba(features / unit)[:, 1]
