import dataclasses

import numpy as np
import pytest
from scipy.sparse import csr_array

import recproof as rp
from recproof.attacks import ATTACKS
from recproof.attacks.budget import profile_lengths
from recproof.detectors.signals.bursts import Timeline
from recproof.experiments.trial import Protocol, Trial
from tests.detectors.campaigns import CLEAN

DAY = 86_400
TIMES = np.random.default_rng(0).uniform(0, 365 * DAY, CLEAN.nnz)
SHARES = (CLEAN.matrix == 5).sum(axis=0) / np.maximum(CLEAN.item_counts, 1)
ITEM = np.flatnonzero((CLEAN.item_counts > 150) & (SHARES > 0.1) & (SHARES < 0.3))[0]


def with_crowd(values, day, days=1):
    """Copies of real users, who all rate one popular item so within some days, and their rows."""
    profiles = ATTACKS.create("copy").fit(CLEAN).generate([ITEM], profile_lengths(CLEAN, len(values), [ITEM]), 0)
    profiles.data[profiles.indices == ITEM] = values
    ratings, _, crowd = CLEAN.inject(csr_array(profiles))
    theirs, times = np.isin(ratings.rows, crowd), np.empty(ratings.nnz)
    times[~theirs], times[theirs] = TIMES, np.random.default_rng(1).uniform(day, day + days, theirs.sum()) * DAY
    return dataclasses.replace(ratings, timestamps=times), crowd


def bursts(ratings):
    timeline = Timeline(ratings, ratings.timestamps)
    groups = [group for top in (True, False) for wide in (False, True) for group in timeline.bursts(top, wide)]
    return [group for group in groups if group.surprise > 1]


@pytest.mark.parametrize("value", [5, 1])
@pytest.mark.parametrize("unit", [1, 1000, None], ids=["seconds", "milliseconds", "dates"])
def test_time_exposes_a_campaign_that_nothing_else_does(value, unit):
    ratings, fake = with_crowd(np.full(20, value), day=200)
    assert not rp.scan(dataclasses.replace(ratings, timestamps=None))["flagged"].any()
    timed = dataclasses.replace(ratings, timestamps=ratings.timestamps * unit if unit else ratings.timestamps // DAY)
    flagged = rp.scan(timed).query("flagged")
    assert set(ratings.users[fake]) <= set(flagged["user"])
    assert len(flagged) <= 21
    assert flagged["reason"].str.contains(f"item {ratings.items[ITEM]} in one burst").all()
    assert (rp.denoise(timed, "evidence")["confidence"][np.isin(ratings.rows, fake)] < 0.1).all()


@pytest.mark.parametrize(
    ("odds", "day"),
    [([0, 0, 0, 0, 1], -1), ([0.05, 0.1, 0.3, 0.35, 0.2], 200), ([0.02, 0.03, 0.1, 0.15, 0.7], 200)],
    ids=["adoring fans at the release", "an ordinary rush", "a keen rush"],
)
@pytest.mark.parametrize("size", [40, 400])
def test_a_real_rush_is_no_burst(odds, day, size):
    assert not bursts(with_crowd(np.random.default_rng(0).choice(np.arange(1, 6), size, p=odds), day)[0])


def test_sittings_equal_times_and_missing_times_are_no_burst():
    ratings = with_crowd(np.full(20, 5), day=200)[0]
    sittings = np.random.default_rng(0).uniform(0, 365 * DAY, ratings.shape[0])[ratings.rows] + np.arange(ratings.nnz)
    partly = np.where(ratings.matrix.indices == ITEM, np.nan, ratings.timestamps)
    for times in sittings, np.zeros(ratings.nnz), np.full(ratings.nnz, np.nan), partly:
        assert not bursts(dataclasses.replace(ratings, timestamps=times))


def test_an_audit_never_sees_the_times():
    assert Trial(with_crowd(np.full(20, 5), day=200)[0], Protocol(), 0, "cpu").train.timestamps is None


def test_real_timestamps_hold_no_burst(real_data):
    assert not bursts(rp.load(real_data / "ml-100k/u.data"))
