from collections import Counter
from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from scipy import stats

from recproof.attacks.gsagen import GSAGen, deal
from recproof.data import demo
from recproof.errors import InputError
from tests.doubles import from_dense, rescaled

TRAIN = demo(120, 60, criteria=2)
TARGETS = np.array([4, 17, 30])
quick = settings(max_examples=60, deadline=None, derandomize=True, database=None)


def walk_one_item_at_a_time(rng, count, items, length, strict):
    chosen, groups, holders = [], [], {}
    for fake in range(count):
        walk, group = rng.permutation(items).tolist(), groups[-1] if groups else 0
        taken, shared = [], Counter()
        for item in walk:
            others = holders.get(item, [])
            if len(taken) < length and (not others or (not strict and len(others) == 1 and shared[others[0]] < 2)):
                taken.append(item)
                shared.update(others)
        if len(taken) < length:
            taken, group, holders = walk[:length], group + 1, {}
        for item in taken:
            holders.setdefault(item, []).append(fake)
        chosen.append(taken)
        groups.append(group)
    return chosen, groups


def fillers_of(profiles):
    dense = profiles.toarray()
    dense[:, TARGETS] = 0
    return dense


@quick
@given(st.integers(1, 40), st.integers(1, 12), st.integers(0, 80), st.booleans(), st.integers(0, 2**31))
def test_dealing_equals_the_plain_walk(count, length, spare, strict, seed):
    ours, plain = (
        method(np.random.default_rng(seed), count, length + spare, length, strict)
        for method in (deal, walk_one_item_at_a_time)
    )
    assert ours[1].tolist() == plain[1]
    if strict:  # Its draws differ, and its rule is that a group has no item twice.
        assert len(np.unique(ours[0] + (length + spare) * ours[1][:, None])) == count * length
    else:
        assert ours[0].tolist() == plain[0]


def test_strict_fakes_take_every_item_alike():
    chosen = deal(np.random.default_rng(0), 9000, 11, 3, True)[0]
    for member in range(3):
        assert stats.chisquare(np.bincount(chosen[member::3].ravel(), minlength=11)).pvalue > 0.001


@quick
@given(
    count=st.integers(1, 50),
    length=st.integers(2, 55),
    kind=st.sampled_from([{"strict": True}, {}, {"opposed": True}]),
    fillers=st.sampled_from(["random", "average"]),
    noise=st.sampled_from([0, 1]),
    seed=st.integers(0, 2**31),
)
def test_each_attack_group_keeps_the_constraints(count, length, kind, fillers, noise, seed):
    attack = GSAGen(fillers=fillers, noise=noise, **kind).fit(TRAIN)
    profiles = attack.generate(TARGETS, np.full(count, length), seed)
    assert (profiles[:, TARGETS].toarray() == 5).all()
    assert set(profiles.data) <= {1, 2, 3, 4, 5}
    values = fillers_of(profiles)
    assert ((values > 0).sum(axis=1) == length).all()
    assert len(np.unique(values, axis=0)) == count
    assert attack.diagnostics() == {"attack_groups": len(set(attack.groups))}
    for group in set(attack.groups):
        members = values[attack.groups == group]
        assert (members > 0).sum(axis=0).max() <= (1 if attack.strict else 2)
        for a, b in combinations(members, 2):
            shared = (a > 0) & (b > 0)
            assert shared.sum() <= 2
            if attack.opposed and shared.sum() == 2:
                assert np.corrcoef(a[shared], b[shared])[0, 1] == pytest.approx(-1)


@pytest.mark.parametrize(
    ("count", "items", "length", "strict", "largest", "groups"),
    [
        (183, 1461, 15, True, 97, 2),
        (183, 1461, 74, True, 19, 10),
        (43, 481, 5, True, 43, 1),
        (43, 481, 25, True, 19, 3),
        (183, 1461, 15, False, 194, 1),
        (183, 1461, 74, False, 39, 5),
        (43, 481, 25, False, 38, 2),
    ],
)
def test_groups_open_only_when_the_papers_catalogs_run_out(count, items, length, strict, largest, groups):
    sizes = np.bincount(deal(np.random.default_rng(0), count, items, length, strict)[1])
    assert len(sizes) == groups
    assert sizes.max() == largest if strict else sizes.max() <= largest


def test_every_fake_gets_the_mean_budget():
    assert np.diff(GSAGen().fit(TRAIN).generate(TARGETS, [5, 6, 16], 0).indptr).tolist() == [12] * 3


def test_without_noise_a_filler_is_its_mean_with_halves_rounded_up():
    train = from_dense([[2, 4, 1, 5, 1], [3, 5, 1, 0, 1]])
    assert GSAGen(noise=0).fit(train).generate([4], [4], 0).toarray().tolist() == [[3, 5, 1, 3, 5]]
    assert GSAGen(noise=0, fillers="random").fit(train).generate([4], [4], 0).toarray().tolist() == [[3, 3, 3, 3, 5]]


def test_average_fillers_follow_their_items_and_random_ones_do_not():
    means = TRAIN.matrix.sum(axis=0) / TRAIN.item_counts
    made = {kind: GSAGen(fillers=kind).fit(TRAIN).generate(TARGETS, [20] * 400, 0) for kind in ("average", "random")}
    assert_array_equal(made["average"].indices, made["random"].indices)
    for kind, (low, high) in {"average": (0.9, 1), "random": (-0.4, 0.4)}.items():
        values = fillers_of(made[kind])
        rows, columns = values.nonzero()
        assert values[rows, columns].mean() == pytest.approx(TRAIN.matrix.data.mean(), abs=0.2)
        used = np.unique(columns)
        assert low < np.corrcoef(means[used], values.sum(axis=0)[used] / (values > 0).sum(axis=0)[used])[0, 1] < high


def test_criteria_share_the_fillers_and_follow_their_own_statistics():
    train = rescaled(TRAIN, 0, 100)
    levels = {"low": 25, "high": 75, "empty": np.nan}
    train = replace(train, criteria={name: np.full(train.nnz, level, np.float32) for name, level in levels.items()})
    attack = GSAGen().fit(train)
    profiles = attack.generate(TARGETS, [8] * 5, 0)
    criteria, on_target = attack.criteria(profiles, TARGETS, 0), np.isin(profiles.indices, TARGETS)
    assert list(criteria) == ["low", "high"]
    for name, values in criteria.items():
        assert_array_equal(values, np.where(on_target, 100, levels[name]))


def test_impossible_requests_are_refused():
    with pytest.raises(InputError, match="lengths must be from 0 to 57"):
        GSAGen().fit(TRAIN).generate(TARGETS, [58], 0)
    with pytest.raises(InputError, match="share no fillers"):
        GSAGen(strict=True, opposed=True)
