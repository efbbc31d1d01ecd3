import dataclasses

import numpy as np
import pytest

import recproof as rp
from recproof.data import Scale, demo
from recproof.defenses import DEFENSES
from recproof.defenses.evidence import RESIDUAL_MASS, TRUSTED
from recproof.detectors import DETECTORS
from recproof.detectors.fusion import PRESUMED, TRAIT_MASS
from recproof.metrics import Ranker
from recproof.models import MODELS
from tests.detectors.campaigns import CLEAN, attacked
from tests.doubles import rescaled


def defend(ratings, name="evidence", **settings):
    defense = DEFENSES.create(name, **settings)
    return defense, defense.apply(ratings)


def assert_only_these_lose_their_weight(defended, fake):
    theirs = np.isin(defended.rows, fake)
    assert not defended.weights[theirs].any()
    np.testing.assert_allclose(defended.weights[~theirs], defend(CLEAN)[1].weights, atol=0.02)


@pytest.mark.parametrize("seed", [0, 2, 3, 7, 13, 17])
def test_real_differences_of_taste_flag_nobody_and_cost_next_to_no_weight(seed):
    ratings = demo(seed=seed)
    defense, defended = defend(ratings)
    assert not defense.flags().any()
    assert defended.weights.mean() > 0.998
    np.testing.assert_array_equal(defended.matrix.data, ratings.matrix.data)


def test_the_oddest_account_and_the_worst_residual_cost_no_weight():
    noisy = 1 - np.array([RESIDUAL_MASS, *[TRAIT_MASS] * 3])
    assert rp.ops.combine_evidence([[PRESUMED], *[[0.0]] * 4], [[0.0], *1 - noisy[:, None]]).confidence[0] > TRUSTED


def test_confidence_falls_with_the_residual():
    frame = rp.denoise(CLEAN, "evidence")
    gaps = (frame["rating"] - frame.groupby("item")["rating"].transform("mean")).abs()
    assert frame["confidence"].corr(gaps, method="spearman") < -0.5


@pytest.mark.parametrize(
    "attack", ["copy", "average", "segment", "copy(mixed=True)", "copy(intent=nuke)", "love-hate(intent=nuke)"]
)
def test_every_rating_of_a_certain_fake_loses_all_weight(attack):
    (ratings, _, fake), _ = attacked(attack)
    defense, defended = defend(rescaled(ratings, -10, 10))
    np.testing.assert_array_equal(np.flatnonzero(defense.flags()), np.sort(fake))
    np.testing.assert_array_equal(defense.flags(), DETECTORS.create("evidence").fit(ratings).flags())
    assert_only_these_lose_their_weight(defended, fake)


def test_implicit_feedback():
    (ratings, _, fake), _ = attacked()
    defended = defend(dataclasses.replace(ratings.with_values(np.ones(ratings.nnz)), scale=Scale(1, 1, None)))[1]
    np.testing.assert_array_equal(defended.weights, ~np.isin(ratings.rows, fake))
    assert (defended.matrix.data == 1).all()


def test_a_small_campaign_is_found_behind_a_large_one():
    (first, _, large), _ = attacked("love-hate", 1, 120)
    other = attacked("copy", 4, 12)[0]
    ratings, rows, small = first.inject(other.ratings.matrix[other.fake], seed=1)
    assert set(np.flatnonzero(defend(ratings)[0].flags())) == {*rows[large], *small}


def test_a_pushed_item_is_trimmed_before_anyone_is_accused():
    (ratings, _, fake), (target,) = attacked("copy", 1)
    surprise = DETECTORS.create("evidence").fit(ratings).surprise[fake].min()
    defense, defended = defend(ratings, threshold=surprise + 0.5)
    pushes = np.isin(ratings.rows, fake) & (ratings.matrix.indices == target)
    assert not defense.flags().any()
    assert defended.weights[pushes].mean() < 0.05
    assert defended.weights[~pushes].mean() > 0.99


@pytest.mark.parametrize("name", ["popularity", "ease"])
def test_a_model_that_ignores_values_never_sees_the_fakes(name):
    (ratings, real, _), _ = attacked()
    poisoned, clean = (DEFENSES.create("evidence").train(MODELS.create(name), data) for data in (ratings, CLEAN))
    np.testing.assert_allclose(poisoned.score(real), clean.score(np.arange(len(real))), rtol=0.01, atol=1e-3)


def test_pca_remove_drops_what_the_detector_flags():
    (ratings, _, fake), _ = attacked("random")
    defense, defended = defend(ratings, "pca-remove")
    assert defense.flags().sum() == 63
    assert defense.flags()[fake].mean() > 0.9
    np.testing.assert_array_equal(defended.weights, ~defense.flags()[ratings.rows])


def test_hide_rare_changes_lists_and_no_prediction():
    plain, hiding = (DEFENSES.create(name).train(MODELS.tiny("svd"), CLEAN) for name in ("none", "hide-rare"))
    before, after = (CLEAN.item_counts[Ranker(CLEAN).top(model, 10)].min() for model in (plain, hiding))
    assert before < 30 <= after
    pairs = CLEAN.rows, CLEAN.matrix.indices
    np.testing.assert_array_equal(hiding.predict(*pairs), plain.predict(*pairs))


def test_it_removes_the_lift_of_real_copies(real_data):
    result = rp.audit(real_data / "ml-100k/u.data", attacks="copy", sizes=0.03, seeds=1, defenses=["none", "evidence"])
    undefended, defended = result.table["lift"]
    assert undefended > 0.05 > abs(defended) / undefended
