"""Mixed rating levels on the targets, and targets split among the fakes."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array

import recproof as rp
from recproof.attacks import ATTACKS
from recproof.attacks.budget import profile_lengths
from recproof.data import Scale
from recproof.errors import InputError
from recproof.experiments.grid import describe
from recproof.foreign import adapt
from recproof.protocols import Attack
from tests.attacks.test_awkward_data import SCALES, TRAIN

TARGETS = np.array([11, 3, 7])
OTHERS = np.delete(np.arange(20), TARGETS)
LENGTHS = profile_lengths(TRAIN, 12, TARGETS)


def fakes(name="average", train=TRAIN, lengths=LENGTHS, **settings):
    return ATTACKS.tiny(name, **settings).fit(train).generate(TARGETS, lengths, 0)


@pytest.mark.parametrize("intent", ["push", "nuke"])
@pytest.mark.parametrize("scale", ["stars", "around zero", "halves", "continuous"])
def test_mixed_takes_the_two_outermost_steps(scale, intent):
    train = SCALES[scale]
    low, high = train.scale.low, train.scale.high
    step = {"halves": 0.5, "continuous": (high - low) / 4}.get(scale, 1)
    made = fakes(train=train, intent=intent, mixed=True)
    levels = np.unique(made.data[np.isin(made.indices, TARGETS)])
    assert_allclose(levels, [high - step, high] if intent == "push" else [low, low + step], atol=1e-6)
    assert_array_equal(np.diff(made.indptr), LENGTHS + 3)


def test_mixed_levels_are_far_enough_apart_on_a_fine_scale():
    profiles = csr_array(np.full((20, 1), 100, np.float32))
    assert set(Attack(mixed=True).vary_targets(profiles, [0], Scale(0, 100, 1), 0).data) == {75, 100}


def test_split_deals_the_targets_in_turn_and_keeps_ratings_of_zero():
    train = SCALES["around zero"]
    made = fakes(train=train, split=True)
    assert_array_equal(made[:, TARGETS].toarray(), np.tile(2 * np.eye(3), (4, 1)))
    assert_array_equal(np.diff(made.indptr), LENGTHS + 1)
    assert made.has_canonical_format
    assert (made.data == 0).any()


@pytest.mark.parametrize("name", ["bandwagon", "copy", "targets-only", "gsagen-loose-average", "aush"])
def test_the_options_rewrite_the_plain_fakes_targets_alone(name):
    plain, varied, option = fakes(name), fakes(name, mixed=True, split=True), Attack(mixed=True, split=True)
    assert_array_equal(varied[:, OTHERS].toarray(), plain[:, OTHERS].toarray())
    assert_array_equal(option.vary_targets(plain, TARGETS, TRAIN.scale, 0).toarray(), varied.toarray())
    assert_array_equal(option.vary_targets(plain[:5], TARGETS, TRAIN.scale, 0).toarray(), varied[:5].toarray())
    assert (plain[:, TARGETS].toarray() == 5).all()


def test_criteria_repeat_a_mixed_target_rating():
    attack = ATTACKS.create("gsagen-loose-average", mixed=True).fit(TRAIN)
    made = attack.generate(TARGETS, LENGTHS, 0)
    on_target = np.isin(made.indices, TARGETS)
    criteria = attack.criteria(made, TARGETS, 0)
    assert len(criteria) == 2
    for values in criteria.values():
        assert_array_equal(values[on_target], made.data[on_target])


def test_implicit_feedback_refuses_mixed_but_can_be_split():
    with pytest.raises(InputError, match="two rating levels"):
        fakes(train=SCALES["implicit"], mixed=True)
    with pytest.raises(InputError, match="two rating levels"):
        rp.audit(SCALES["implicit"], attacks="average(mixed=True)")
    assert fakes(train=SCALES["implicit"], split=True)[:, TARGETS].nnz == 12


class Own:
    def fit(self, train):
        self.inner = ATTACKS.create("average").fit(train)

    def generate(self, targets, lengths, seed):
        return self.inner.generate(targets, lengths, seed)


def test_a_users_own_attack_takes_the_options_and_never_shares_a_cell_with_its_plain_form():
    plain, varied = adapt(Own(), Attack), adapt(Own(), Attack)
    varied.mixed = varied.split = True
    assert describe(plain) != describe(varied)
    made = varied.fit(TRAIN).generate(TARGETS, LENGTHS, 0)
    assert_array_equal(made.toarray(), fakes(mixed=True, split=True).toarray())
