import numpy as np
import pytest
from sklearn.metrics import average_precision_score, roc_auc_score

from recproof.metrics.detection import detection


@pytest.mark.parametrize("levels", [1, 3, 10_000])
def test_it_matches_scikit_learn_with_ties(levels):
    rng = np.random.default_rng(levels)
    scores = rng.integers(levels, size=500)
    positive = rng.random(500) < 0.1 + 0.5 * scores / levels
    expected = {"auc": roc_auc_score(positive, scores), "average_precision": average_precision_score(positive, scores)}
    assert detection(scores, positive) == pytest.approx(expected)


@pytest.mark.parametrize("label", [False, True])
def test_one_class_has_no_measure(label):
    assert np.isnan(list(detection(np.arange(4), np.full(4, label)).values())).all()
