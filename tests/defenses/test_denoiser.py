from unittest import mock

import numpy as np
import pytest

from recproof import ops
from recproof.data import Scale, demo
from recproof.data.noise import corrupt
from recproof.defenses import DEFENSES
from recproof.defenses.denoiser import Denoiser, judge, median, robust_spread
from recproof.errors import InputError
from recproof.metrics.detection import detection
from recproof.protocols import Defense, Verdict
from tests.doubles import from_dense, rescaled

DENOISERS = [name for name in DEFENSES if isinstance(DEFENSES.create(name), Denoiser)]
RATINGS = demo(30, 20)
AWKWARD = {
    "one rating": from_dense([[4]]),
    "one user": from_dense([[1, 5, 3, 3]]),
    "one item": from_dense([[1], [5], [3]]),
    "constant": from_dense(np.full((6, 5), 5)),
    "empty rows and columns": from_dense([[0, 0, 0], [2, 0, 4], [5, 0, 1], [0, 0, 0]]),
    "no overlap": from_dense(np.diag([1, 2, 3, 4, 5])),
    "no ratings": from_dense(np.zeros((3, 2))),
    "no weight": RATINGS.with_weights(np.zeros(RATINGS.nnz)),
}


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("name", DENOISERS)
@pytest.mark.parametrize("case", AWKWARD)
def test_awkward_ratings_get_legal_values(name, case):
    ratings = AWKWARD[case]
    confidence, denoised, defended = DEFENSES.tiny(name).judge(ratings)
    assert len(confidence) == len(denoised) == defended.nnz == ratings.nnz
    assert ((confidence >= 0) & (confidence <= 1) & (denoised >= 1) & (denoised <= 5)).all()
    assert defended.weights is None or ((defended.weights >= 0) & (defended.weights <= 1)).all()


@pytest.mark.parametrize("name", DENOISERS)
def test_judgments_are_on_the_datas_scale(name):
    ours, moved = (DEFENSES.tiny(name).judge(ratings) for ratings in (RATINGS, rescaled(RATINGS, -10, 10)))
    np.testing.assert_array_equal(moved.confidence, ours.confidence)
    np.testing.assert_allclose(moved.denoised, 5 * ours.denoised - 15, atol=1e-5)


@pytest.mark.parametrize("name", [name for name in DENOISERS if name != "evidence"])
def test_implicit_feedback_is_refused(name):
    with pytest.raises(InputError, match="implicit feedback"):
        DEFENSES.tiny(name).apply(from_dense([[1, 0], [1, 1]], Scale(1, 1, None)))


@pytest.mark.parametrize(
    ("name", "low", "high"),
    [
        ("residual", 0.8, 1),
        ("robust-mf", 0.8, 1),
        ("omahony", 0.8, 1),
        ("yera-toledo", 0.55, 1),
        ("majority", 0.4, 0.6),
    ],
)
def test_all_but_the_papers_formula_find_flips(name, low, high):
    noise = corrupt(demo(300, 200), "flip", 0.1)
    assert low < detection(-DEFENSES.create(name).judge(noise.ratings).confidence, noise.mask)["auc"] < high


@pytest.mark.parametrize(
    ("name", "primitive"),
    [
        ("confidence", "combine_evidence"),
        ("evidence", "combine_evidence"),
        ("residual", "combine_evidence"),
        ("majority", "dst_confidence"),
        ("omahony", "knn_predict"),
        ("yera-toledo", "knn_predict"),
        ("robust-mf", "spmm"),
    ],
)
def test_each_calls_its_primitive(name, primitive):
    with mock.patch.object(ops, primitive, wraps=getattr(ops, primitive)) as called:
        DEFENSES.tiny(name).apply(RATINGS)
    assert called.called


def test_given_weights_are_multiplied_not_replaced():
    plain, halved = (DEFENSES.create("residual").apply(RATINGS.with_weights(np.full(RATINGS.nnz, w))) for w in (1, 0.5))
    np.testing.assert_allclose(halved.weights, plain.weights / 2)


def test_any_defense_is_judged_by_its_weights():
    class DoubtsOnes(Defense):
        def _apply(self, ratings):
            return Verdict(np.where(ratings.matrix.data == 1, 0.25, 1))

    confidence, denoised, _ = judge(DoubtsOnes(), from_dense([[1, 4]]))
    assert (confidence.tolist(), denoised.tolist()) == ([0.25, 1], [1, 4])


def test_a_rating_that_a_defense_drops_has_no_confidence():
    class DropsOnes(Defense):
        def apply(self, ratings):
            return ratings.keep(ratings.matrix.data > 1)

    confidence, denoised, _ = judge(DropsOnes(), from_dense([[3, 1], [1, 4]]))
    assert (confidence.tolist(), denoised.tolist()) == ([1, 0, 0, 1], [3, 1, 1, 4])


def test_a_defense_that_removes_users_cannot_be_judged():
    class DropsUsers(Defense):
        def apply(self, ratings):
            return ratings.select_users([0])

    with pytest.raises(InputError, match="keep the users"):
        judge(DropsUsers(), RATINGS)


def test_the_spread_ignores_outliers_and_has_a_floor():
    assert robust_spread(np.array([-1, 0, 1, 2, 100])) == pytest.approx(1.4826)
    assert robust_spread(np.zeros(5)) == 0.1


@pytest.mark.parametrize("count", [1, 2, 7, 1000])
def test_the_median_is_numpys(count):
    values = np.random.default_rng(count).normal(size=count).astype(np.float32)
    assert median(values) == np.median(values)
