import numpy as np
import pytest

from recproof.metrics.classify import stratified_folds, tree_scores


@pytest.mark.parametrize(("count", "positives"), [(103, 12), (30, 3), (3, 1)])
def test_the_folds_part_both_classes_evenly(count, positives):
    positive = np.arange(count) >= count - positives
    folds = np.array(stratified_folds(positive, seed=0))
    assert (folds.sum(0) == 1).all()
    assert all(np.ptp(folds[:, side].sum(1)) <= 1 for side in (positive, ~positive))


@pytest.mark.parametrize("unit", [1, 1e-12])
def test_the_score_is_the_leafs_share_at_any_magnitude(unit):
    known, positive = np.repeat([[1.0], [2.0]], 10, axis=0) * unit, np.arange(20) >= 13
    assert tree_scores(known, positive, known[[0, -1]], seed=0).tolist() == [0, 0.7]
