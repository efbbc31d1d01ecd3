import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from recproof.detectors.signals.evidence import Marks, binomial_surprise, poisson_surprise
from recproof.detectors.signals.excess import _fit, _tail_surprise, excess
from recproof.detectors.signals.lockstep import PAIRED, _rarest, lockstep
from recproof.detectors.signals.profiles import company, disagreement, obscurity, residuals
from recproof.detectors.signals.unusual_raters import unusual_raters
from tests.detectors.campaigns import CLEAN, RARE, attacked
from tests.doubles import from_dense


def strongest(groups):
    return max(groups, key=lambda group: group.surprise)


def test_surprises_against_scipy():
    hits, counts, rates = np.array([0, 3, 9, 40]), np.array([5, 9, 9, 50]), np.array([0.3, 0.5, 0.2, 0.4])
    assert_allclose(binomial_surprise(hits, counts, rates), -np.log10(stats.binom.sf(hits - 1, counts, rates)))
    tail = stats.betabinom.sf(hits - 1, counts, 9 * rates, 9 * (1 - rates))
    assert_allclose(_tail_surprise(hits, counts, rates, 0.1), -np.log10(tail), atol=1e-9)
    shortfall = -np.log10(stats.poisson.sf(hits - 1, 2)) - poisson_surprise(hits, 2)
    assert ((shortfall >= 0) & (shortfall < 1.3)).all()


def test_habits_and_residuals_leave_each_rating_out():
    ratings = from_dense([[5, 5, 2], [3, 0, 0]])
    beside_mark, beside_other = Marks(ratings, top=True).habits
    assert_allclose([beside_mark[0], *beside_other], [2 / 4, 3 / 4, 1 / 2])
    assert_allclose(company(ratings, np.array([1.0, 5.0])), [((5 + 3) / 2 + 3 + 3) / 3, (1 + 3) / 2])
    assert_allclose(residuals(ratings), [5 - 6.75 / 2, 5 - 3.75, 2 - 3.75, 3 - 8.75 / 2])


def test_the_spread_between_items_is_recovered():
    rng = np.random.default_rng(0)
    features, counts = np.c_[np.ones(3000), rng.normal(size=3000)], rng.integers(5, 200, 3000)
    truth = 1 / (1 + np.exp(1 - features[:, 1] / 2))
    rates, spread = _fit(features, rng.binomial(counts, rng.beta(9 * truth, 9 * (1 - truth))), counts)
    assert_allclose(rates, truth, atol=0.02)
    assert spread == pytest.approx(0.1, abs=0.015)


def test_lockstep_finds_copies_by_their_targets_alone():
    (ratings, _, fake), targets = attacked()
    users, items, surprise, _ = strongest(lockstep(Marks(ratings, top=True)))
    assert (set(users), set(items)) == (set(fake), set(targets))
    assert surprise > 10


@pytest.mark.parametrize(("frayed", "found"), [(0, True), (45, False)])
def test_a_series_with_a_frayed_audience_is_no_lockstep(frayed, found):
    dense = CLEAN.matrix.toarray()
    dense[: 25 + frayed, RARE[:3]] = 5
    dense[np.arange(25, 25 + frayed), RARE[np.arange(frayed) % 3]] = 4
    ratings = from_dense(dense)
    assert any(group.surprise >= 4 for group in lockstep(Marks(ratings, top=True))) == found


def test_only_an_accounts_rarest_marks_are_paired():
    dense = 5 * (np.random.default_rng(0).random((40, 400)) < np.linspace(0.05, 0.6, 400))
    marks = Marks(from_dense(dense), top=True)
    order = np.argsort(marks.item_counts, kind="stable")
    expected = (dense[:, order] > 0) & ((dense[:, order] > 0).cumsum(axis=1) <= PAIRED)
    assert expected.sum() < marks.by_user.nnz
    assert_array_equal(_rarest(marks).toarray().T[:, order], expected)


def test_a_set_grows_to_items_that_were_not_paired(monkeypatch):
    monkeypatch.setattr("recproof.detectors.signals.lockstep.PAIRED", 3)
    (ratings, _, fake), targets = attacked()
    users, items, _, _ = strongest(lockstep(Marks(ratings, top=True)))
    assert (set(users), set(items)) == (set(fake), set(targets))


@pytest.mark.parametrize("top", [True, False])
def test_excess_finds_one_item_and_its_share_of_fakes(top):
    (ratings, _, fake), targets = attacked("copy" if top else "copy(intent=nuke)", 1, 60)
    *others, (users, items, surprise, chances) = sorted(excess(Marks(ratings, top)), key=lambda group: group.surprise)
    assert_array_equal(items, targets)
    assert surprise > 4 > max((group.surprise for group in others), default=0)
    assert set(users) >= set(fake)
    assert chances.sum() == pytest.approx(60, rel=0.1)


def test_a_suspected_item_needs_fewer_marks():
    (ratings, _, _), (target,) = attacked("copy", 1, 8)
    marks = Marks(ratings, top=True)
    found = [target in [group.items[0] for group in excess(marks, known)] for known in ([], [target])]
    assert found == [False, True]


@pytest.mark.parametrize(("attack", "trait"), [("random", obscurity), ("love-hate", disagreement)])
def test_unusual_raters_agree_on_the_target(attack, trait):
    (ratings, real, fake), targets = attacked(attack, 1)
    unusual = trait(ratings) > 2
    assert unusual[fake].mean() > 0.9
    assert unusual[real].mean() < 0.1
    users, items, surprise, _ = strongest(unusual_raters(Marks(ratings, top=True), unusual))
    assert_array_equal(items, targets)
    assert np.isin(users, fake).mean() > 0.9
    assert surprise > 4


@pytest.mark.parametrize(("misses", "found"), [(10, True), (150, False)])
def test_a_crowd_that_loves_two_items_must_be_all_but_whole(misses, found):
    dense = 5 * (np.random.default_rng(0).random((8000, 100)) < 0.02) + 3 * (np.arange(100) >= 90)
    dense[:1000, :2] = 5
    dense[:misses, 0] = 4
    groups = lockstep(Marks(from_dense(dense.clip(max=5)), top=True))
    assert any(group.surprise >= 4 for group in groups) == found


def test_tails_that_take_several_blocks():
    rng = np.random.default_rng(0)
    counts, rates = rng.integers(1, 3000, 80), rng.uniform(0.05, 0.6, 80)
    hits = rng.binomial(counts, rates + 0.2)
    terms = stats.betabinom.pmf(np.arange(3000)[:, None], counts, 49 * rates, 49 * (1 - rates))
    tails = terms.sum(axis=0, where=np.arange(3000)[:, None] >= hits)
    assert_allclose(_tail_surprise(hits, counts, rates, 0.02), -np.log10(tails), atol=1e-7)
