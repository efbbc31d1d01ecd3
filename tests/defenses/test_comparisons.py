"""The denoisers that the default is compared with, each against a worked example or a plain reference."""

import numpy as np
import pytest

from recproof import ops
from recproof.attacks import ATTACKS
from recproof.data import demo, fold_labels
from recproof.data.noise import corrupt
from recproof.defenses import DEFENSES
from recproof.defenses.majority import Majority
from recproof.defenses.omahony import OMahony
from recproof.defenses.residual import Residual
from recproof.defenses.robust_mf import RobustMF
from recproof.defenses.yera_toledo import YeraToledo
from tests.doubles import from_dense

RATINGS = demo(30, 20)


def at(ratings, user, item):
    return np.flatnonzero((ratings.rows == user) & (ratings.matrix.indices == item))[0]


@pytest.mark.parametrize("context", [False, True])
def test_residual_matches_a_dense_reference(context):
    given, users, items = RATINGS.matrix.data.astype(float), RATINGS.rows, RATINGS.matrix.indices
    errors, labels = np.empty(RATINGS.nnz), fold_labels(RATINGS.nnz, 5)
    for fold in range(5):
        known = np.full(RATINGS.shape, np.nan)
        known[users[labels != fold], items[labels != fold]] = given[labels != fold]
        mean, rated, by_user = np.nanmean(known), ~np.isnan(known), np.zeros(30)
        for _ in range(10):
            by_item = np.nansum(known - mean - by_user[:, None], 0) / (rated.sum(0) + 10)
            by_user = np.nansum(known - mean - by_item, 1) / (rated.sum(1) + 15)
        errors[labels == fold] = (given - mean - by_user[users] - by_item[items])[labels == fold]
    support = np.exp(-((errors / (1.4826 * np.median(abs(errors - np.median(errors))))) ** 2) / 4.5)
    alpha = 0.9 / (1 + 5 / RATINGS.user_counts[users]) / (1 + 5 / RATINGS.item_counts[items])
    second = 0.3 * context * ops.dst_confidence(RATINGS.matrix)
    reliable, either = alpha * support + (1 - alpha) * second, (1 - alpha) * (1 - second)
    expected = (reliable + either / 2) / (1 - alpha * (1 - support) * second)
    np.testing.assert_allclose(Residual(context=context).apply(RATINGS).weights, expected, atol=1e-5)


def test_majority_is_the_papers_formula_and_keeps_half_the_ratings_whole():
    confidence, denoised, defended = Majority().judge(RATINGS)
    np.testing.assert_array_equal(confidence, ops.dst_confidence(RATINGS.matrix))
    np.testing.assert_array_equal(denoised, RATINGS.matrix.data)
    assert (defended.weights == 1).mean() == pytest.approx(0.5, abs=0.02)


def test_omahony_drops_a_contradicted_rating_and_keeps_an_unpredictable_one():
    agreed = [5, 5, 5, 1, 1, 1, 5, 1, 5]
    ratings = from_dense([[*agreed, 0]] * 4 + [[*agreed[:-1], 1, 0], [5, 5, 5, 5, 5, 5, 5, 5, 5, 1]])
    odd, lonely = at(ratings, 4, 8), at(ratings, 5, 9)
    confidence, denoised, defended = OMahony().judge(ratings)
    assert (defended.weights[odd], defended.weights[lonely], confidence[lonely]) == (0, 1, 1)
    assert denoised[odd] > 4
    assert defended.weights[ratings.rows < 4].all()
    assert OMahony(threshold=1).apply(ratings).weights.all()


def test_yera_toledo_corrects_only_where_user_and_item_agree():
    ratings = from_dense(
        [
            [5, 4, 5, 2, 5, 1],  # A strong user: weak on a strong item, and average on an average one.
            [5, 4, 5, 2, 5, 5],
            [5, 4, 5, 2, 4, 5],
            [4, 4, 1, 1, 0, 0],  # Half strong and half weak, so variable.
            [5, 3, 5, 2, 5, 4],  # Average on a strong item, but near the prediction.
        ]
    )
    method = YeraToledo(tolerance=1.5)
    assert np.flatnonzero(method.suspects(ratings)).tolist() == [at(ratings, 0, 5), at(ratings, 4, 1)]
    denoised = method.apply(ratings).matrix.data
    assert np.flatnonzero(denoised != ratings.matrix.data).tolist() == [at(ratings, 0, 5)]
    assert denoised[at(ratings, 0, 5)] > 3.5


def test_yera_toledos_own_bounds_follow_the_mean_and_the_deviation():
    ratings = from_dense([[3, 3, 3, 5], [3, 2, 4, 3], [2, 4, 2, 3], [4, 3, 3, 3]])
    own, fixed = (YeraToledo(bounds=bounds).suspects(ratings) for bounds in ("own", "global"))
    assert own[at(ratings, 0, 3)]
    assert own[at(ratings, 1, 1)]
    assert not fixed[at(ratings, 1, 1)]


def test_robust_weights_follow_huber_and_tukey():
    errors = np.array([-1, -1, 0, 0, 0, 1, 1, 4, -8]) / 1.4826  # Their spread is 1.
    np.testing.assert_allclose(RobustMF().weights(errors)[[2, 5, 7]], [1, 1, 1.345 * 1.4826 / 4])
    np.testing.assert_allclose(RobustMF(loss="tukey").weights(errors)[[2, 7, 8]], [1, 0.44673, 0], atol=1e-4)


@pytest.mark.parametrize("loss", ["huber", "tukey"])
def test_robust_mf_takes_weight_from_flips(loss):
    noise = corrupt(demo(300, 200), "flip", 0.1)
    weights = RobustMF(loss=loss).apply(noise.ratings).weights
    assert weights[noise.mask].mean() < weights[~noise.mask].mean() - 0.25


def test_the_gans_output_depends_on_its_confidence():
    outputs = [
        DEFENSES.tiny("dst-gan", confidence=name).apply(RATINGS).matrix.data for name in ("majority", "learned", "none")
    ]
    assert len({output.tobytes() for output in [*outputs, RATINGS.matrix.data]}) == 4


def test_the_detector_source_lowers_a_campaigns_ordinary_ratings():
    train, targets = demo(300, 200), np.arange(5)
    poisoned = train.inject(ATTACKS.create("average").fit(train).generate(targets, np.full(15, 30), 0))
    fake = np.isin(poisoned.ratings.rows, poisoned.fake)
    plain, fused = (Residual(accounts=accounts).apply(poisoned.ratings).weights for accounts in (False, True))
    assert (fused[fake] < plain[fake]).all()
    assert fused[~fake].mean() > plain[~fake].mean()
