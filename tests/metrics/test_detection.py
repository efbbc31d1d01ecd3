import numpy as np
import pytest
from sklearn.metrics import accuracy_score, average_precision_score, precision_recall_fscore_support, roc_auc_score

from recproof.metrics.detection import confusion, detection, operating_points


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


def test_a_sample_of_the_negatives_stands_for_them_all():
    rng = np.random.default_rng(0)
    scores = rng.integers(20, size=400)
    positive, flags = rng.random(400) < scores / 40, scores > 12
    weights = {"sample_weight": np.where(positive, 1, 2.5)}
    precision, recall, f1, _ = precision_recall_fscore_support(positive, flags, average="binary", **weights)
    expected = {"precision": precision, "recall": recall, "f1": f1, "false_alarms": flags[~positive].mean()}
    assert confusion(flags, positive, 2.5) == pytest.approx(
        expected | {"accuracy": accuracy_score(positive, flags, **weights)}
    )
    found = detection(scores, positive, 2.5)["average_precision"]
    assert found == pytest.approx(average_precision_score(positive, scores, **weights))


@pytest.mark.parametrize(
    ("fakes", "expected"),
    [([500, 400, 300, 200.5], (1, 1)), ([500, 198.5, 197.5, 0], (0.5, 0.5)), ([-1, -2, -3, -4], (0, 0))],
)
def test_operating_points(fakes, expected):
    scores, positive = np.r_[1:201, fakes], np.arange(204) >= 200
    assert tuple(operating_points(scores, positive).values()) == expected


def test_a_constant_score_gets_chance_at_every_cut():
    found = operating_points(np.zeros(1000), np.arange(1000) < 50)
    assert found == pytest.approx({"recall_at_1pct": 0.01, "oracle_recall": 0.05})
