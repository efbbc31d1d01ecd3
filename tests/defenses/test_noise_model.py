import numpy as np
import pytest

from recproof.defenses.noise_model import AFFINITY_BINS, CHANGES, NoiseModel
from recproof.ops.causes import Batch


def sample(count, rng):
    """Levels from an ordinal logit, by users without habits."""
    signal = rng.normal(0, 0.7, count).astype(np.float32)
    level = np.searchsorted([-3.5, -2, -0.2, 1.8], 2.4 * signal + rng.logistic(size=count))
    return Batch(level, signal, rng.integers(AFFINITY_BINS, size=count), np.full(count // 50, 50))


@pytest.mark.parametrize("change", CHANGES)
def test_it_recovers_the_kind_and_the_rate(change):
    rng = np.random.default_rng(0)
    batch = sample(40_000, rng)
    other = (batch.level + rng.integers(1, 5, 40_000)) % 5
    new = {"uniform": other, "flip": 4 - batch.level, "to top": 4, "to bottom": 0}[change]
    batch = batch._replace(level=np.where(rng.random(40_000) < 0.2, new, batch.level))
    model = NoiseModel(np.bincount(batch.level))
    for _ in range(6):
        model.fit(batch, np.ones(40_000, np.float32), 1)
    np.testing.assert_allclose(model.rates, [0.2 * (name == change) for name in CHANGES], atol=0.04)
    assert model.slope == pytest.approx(2.4, abs=0.2)


def test_the_scores_are_the_gradient_of_the_likelihood():
    rng = np.random.default_rng(1)
    batch = sample(500, rng)
    model = NoiseModel(np.bincount(batch.level))
    start = model.parameters + 0.05
    arguments = *batch[:3], rng.normal(0, 0.3, (5, 500)), rng.random(500)

    def at(parameters):
        model._set(parameters)
        return model._likelihood(*arguments)

    numeric = [(at(start + step)[0] - at(start - step)[0]) / 4e-3 for step in 2e-3 * np.eye(len(start))]
    np.testing.assert_allclose(at(start)[1].sum(axis=1) - model.cost, numeric, atol=0.03, rtol=2e-3)


def test_the_causes_of_all_levels_sum_to_one_whatever_the_rating_itself_is():
    batch = sample(100, np.random.default_rng(2))
    model = NoiseModel(np.bincount(batch.level))
    model._set(model.parameters + 0.05)
    batch.affinity[0], total, expected = 0, 0, []
    for batch.level[0] in range(5):
        causes = model.explain(batch)
        total += causes.clean[0] + causes.changed[0] + causes.stray[0]
        expected.append(causes.expected[0])
    assert total == pytest.approx(1, abs=1e-5)
    assert np.ptp(expected) < 1e-5
