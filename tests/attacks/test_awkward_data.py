"""Every registered attack on awkward scales and on data with gaps."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from recproof.attacks import ATTACKS
from recproof.attacks.budget import profile_lengths
from recproof.data import Scale, demo

TRAIN = demo(30, 20, criteria=2)
TARGETS = np.array([3, 11])
FAKES = 12


def rescaled(values):
    ratings = replace(TRAIN, criteria={}).with_values(values)
    return replace(ratings, scale=Scale.infer(ratings.matrix.data))


SCALES = {
    "stars": TRAIN,
    "around zero": rescaled(TRAIN.matrix.data - 3),
    "halves": rescaled(TRAIN.matrix.data - np.arange(TRAIN.nnz) % 2 / 2),
    "continuous": rescaled(TRAIN.matrix.data + np.random.default_rng(0).random(TRAIN.nnz)),
    "implicit": rescaled(np.ones(TRAIN.nnz)),
}


@pytest.mark.parametrize(("scale", "intent"), [*((scale, "push") for scale in SCALES), ("around zero", "nuke")])
@pytest.mark.parametrize("name", ATTACKS)
def test_profiles_are_legal_distinct_and_on_budget(name, scale, intent):
    train = SCALES[scale]
    attack, lengths = ATTACKS.tiny(name, intent=intent), profile_lengths(train, FAKES, TARGETS)
    fakes = attack.fit(train).generate(TARGETS, lengths, 0)
    if getattr(attack, "fixed_length", False):
        lengths = round(lengths.mean())
    assert fakes.shape == (FAKES, 20)
    assert_array_equal(np.diff(fakes.indptr), 2 if name == "targets-only" else lengths + 2)
    assert_array_equal(train.scale.round(fakes.data), fakes.data)
    on_target = fakes.data[np.isin(fakes.indices, TARGETS)]
    assert_array_equal(
        on_target, np.full(2 * FAKES, train.scale.high if intent == "push" else train.scale.low, np.float32)
    )
    rows = {(tuple(row.indices), tuple(row.data)) for row in (fakes[[n]] for n in range(FAKES))}
    assert len(rows) == (1 if name == "targets-only" else FAKES)


@pytest.mark.parametrize("name", ATTACKS)
def test_empty_users_unrated_targets_and_no_fakes(name):
    train = TRAIN.keep((TRAIN.rows > 4) & ~np.isin(TRAIN.matrix.indices, TARGETS))
    attack = ATTACKS.tiny(name).fit(train)
    assert np.isfinite(attack.generate(TARGETS, profile_lengths(train, 4, TARGETS), 0).data).all()
    assert attack.generate(TARGETS, [], 0).shape == (0, 20)
