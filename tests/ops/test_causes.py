import numpy as np
import pytest
from scipy.special import expit

from recproof.errors import InputError
from recproof.ops.causes import Batch, Parameters, explain, habits


def example(levels, counts):
    rng, total = np.random.default_rng(levels), sum(counts)
    batch = Batch(rng.integers(levels, size=total), rng.normal(size=total), rng.integers(7, size=total), counts)
    channel = 0.8 * np.eye(levels) + 0.2 * rng.dirichlet(np.ones(levels), levels)
    return batch, Parameters(np.linspace(-2, 2, levels - 1), channel, rng.random(7) / 5, 1.3, 0.7, 10.0)


def by_definition(batch, model):
    """Each rating's causes and habits, one rating at a time."""
    levels, users = len(model.channel), np.repeat(range(len(batch.counts)), batch.counts)
    prior = np.diff(expit(model.cuts - model.slope * batch.signal[:, None]), prepend=0, append=1) + 1e-6
    posterior = prior * model.channel.T[batch.level]
    posterior /= posterior.sum(axis=1, keepdims=True)
    values, start = np.linspace(1, 5, levels), model.habit_prior / levels
    for n, level in enumerate(batch.level):
        others = (users == users[n]) & (np.arange(len(users)) != n)
        habit = (start + posterior[others].sum(axis=0)) / (start + prior[others].sum(axis=0))
        true, stray = prior[n] * habit**model.power, model.strays[batch.affinity[n]]
        joint = true / true.sum() * model.channel[:, level] * (1 - stray)
        changed = np.where(np.arange(levels) == level, 0, joint)
        means = (np.average(values, weights=weights) for weights in (changed, true))
        yield joint[level], changed.sum(), stray * (level == levels - 1), *means, *np.log(habit)


@pytest.mark.parametrize("levels", [2, 5, 11, 16])
def test_against_the_definition(cpu_level, levels):
    batch, model = example(levels, [1, 0, 16, 17, 3, 70])
    expected = np.array(list(by_definition(batch, model))).T
    np.testing.assert_allclose(explain(batch, model), expected[:5], rtol=1e-4, atol=1e-6)
    np.testing.assert_allclose(habits(batch, model), expected[5:], atol=1e-5)


def test_no_ratings():
    assert np.shape(explain(*example(5, []))) == (5, 0)


@pytest.mark.parametrize(
    "change",
    [{"level": [0, 5, 1]}, {"level": [0, -1, 1]}, {"affinity": [0, 7, 0]}, {"affinity": [0, 256, 0]}, {"level": [0]}]
    + [{"counts": counts} for counts in ([2], [4, -1], [2**63 - 1, 2**63 - 1, 5])],
)
def test_bad_batches_are_refused(cpu_level, change):
    batch, model = example(5, [3])
    with pytest.raises(InputError):
        explain(batch._replace(**change), model)


def test_too_many_levels_are_refused():
    with pytest.raises(InputError, match="from 2 to 16 levels"):
        explain(*example(17, [3]))
