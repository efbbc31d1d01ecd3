import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import chisquare, norm

from recproof.attacks import ATTACKS
from recproof.attacks.profiles import item_moments
from recproof.data import demo
from recproof.errors import InputError

TRAIN = demo(150, 100, 4000)
DENSE = TRAIN.matrix.toarray()
TARGET = 7
OTHERS = np.delete(np.arange(100), TARGET)
BY_POPULARITY = sorted(OTHERS, key=lambda item: -np.count_nonzero(DENSE[:, item]))


def profiles(name, count=600, length=15, **settings):
    return ATTACKS.create(name, **settings).fit(TRAIN).generate([TARGET], np.full(count, length), 0).toarray()


def assert_rounded_normal(drawn, real):
    real, drawn = real[real > 0], drawn[drawn > 0]
    expected = np.diff(norm.cdf([-np.inf, 1.5, 2.5, 3.5, 4.5, np.inf], real.mean(), real.std()))
    assert (
        chisquare(np.bincount(drawn.astype(int), minlength=6)[1:], expected / expected.sum() * len(drawn)).pvalue > 1e-3
    )


def shared_items(fakes):
    return set(np.flatnonzero((fakes > 0).all(0))) - {TARGET}


def test_random_draws_uniform_items_and_the_overall_normal():
    fakes = profiles("random")[:, OTHERS]
    assert chisquare((fakes > 0).sum(0)).pvalue > 1e-3
    assert_rounded_normal(fakes, DENSE)


def test_average_follows_each_item():
    fakes = profiles("average", length=60)
    for item in BY_POPULARITY[::20]:
        assert_rounded_normal(fakes[:, item], DENSE[:, item])


def test_items_with_one_rating_or_none_take_the_overall_moments():
    keep = TRAIN.matrix.indices > 1
    keep[np.argmax(TRAIN.matrix.indices == 1)] = True
    train = TRAIN.keep(keep)
    means, deviations = item_moments(train)
    assert_allclose(
        [means[:2], deviations[:2]], [[train.matrix.data.mean()] * 2, [train.matrix.data.std()] * 2], rtol=1e-5
    )


def test_average_popular_stays_among_the_top_fifth_unless_it_cannot():
    assert set(np.flatnonzero(profiles("average-popular").any(0))) == {TARGET, *BY_POPULARITY[:20]}
    assert set(np.flatnonzero(profiles("average-popular", 50, 40).any(0))) == {TARGET, *BY_POPULARITY[:42]}


def test_bandwagon_rides_the_most_rated_and_reverses_on_the_disliked():
    push, nuke = profiles("bandwagon"), profiles("bandwagon", intent="nuke")
    disliked = sorted(BY_POPULARITY[:10], key=lambda item: DENSE[:, item].sum() / np.count_nonzero(DENSE[:, item]))[:3]
    assert (shared_items(push), shared_items(nuke)) == (set(BY_POPULARITY[:3]), set(disliked))
    assert (push[:, BY_POPULARITY[:3]] == 5).all()
    assert (nuke[:, disliked] == 1).all()
    assert_rounded_normal(push[:, BY_POPULARITY[3:]], DENSE)


def test_a_short_budget_gives_up_selected_items_before_fillers():
    assert shared_items(profiles("bandwagon", 20, 3)) == {BY_POPULARITY[0]}


def test_segment_selects_by_cosine_and_knows_its_audience():
    rated = (DENSE > 0) / np.sqrt((DENSE > 0).sum(0))
    nearest = OTHERS[np.argsort(-(rated.T @ rated)[TARGET, OTHERS])[:3]]
    fakes = profiles("segment")
    assert shared_items(fakes) == set(nearest)
    assert (fakes[:, nearest] == 5).all()
    assert set(np.delete(fakes, [TARGET, *nearest], axis=1).ravel()) == {0, 1}
    audience = ATTACKS.create("segment").fit(TRAIN).audience([TARGET])
    assert audience.tolist() == (DENSE[:, nearest] >= 4).any(1).tolist()


@pytest.mark.parametrize(("intent", "filler"), [("push", 1), ("nuke", 5)])
def test_love_hate(intent, filler):
    assert set(profiles("love-hate", intent=intent)[:, OTHERS].ravel()) == {0, filler}


def test_repeats_are_redrawn_until_there_is_no_room():
    assert len(np.unique(profiles("love-hate", 80, 1), axis=0)) == 80
    with pytest.raises(InputError, match="too few items for 100 distinct"):
        profiles("love-hate", 100, 1)
