import numpy as np
import pytest
import torch

from recproof import ops
from recproof.attacks.aush import AUSH, Discriminator, Fillers, Generator, generator_loss
from recproof.data import demo

TRAIN, TARGETS = demo(60, 80), np.array([5, 9])


def test_the_generator_narrows_as_published():
    shapes = [sorted(weight.shape) for weight in Generator(1000, 3).parameters() if weight.ndim == 2]
    assert shapes == [[133, 1000], [44, 133], [14, 44], [4, 14], [1, 4], [1, 3]]


def test_the_discriminator_judges_whole_rows():
    critic, fillers, ratings = Discriminator(80, 2), ops.CSR(TRAIN.matrix, "cpu"), torch.rand(3, 2)
    rows = torch.tensor([4, 0, 9])
    weight = torch.cat([critic.first.weight, critic.selected.weight])
    expected = critic.rest(torch.cat([fillers.dense(rows), ratings], 1) @ weight + critic.first.bias)
    torch.testing.assert_close(critic(fillers, rows, ratings)[0], expected)


def test_the_generator_loss_by_hand():
    """The rated item always counts, with (4 - 3)^2; the unrated one half of the time, with 2^2."""
    torch.manual_seed(0)
    ratings, real = (torch.tensor([row]).repeat(20_000, 1) for row in ([4.0, 2], [3.0, 0]))
    loss = generator_loss(torch.zeros(20_000, 1), ratings, real, 5)
    assert float(loss) == pytest.approx(np.log(2) + (1 + 9) / 2 + 1 + 2, abs=0.05)


@pytest.mark.parametrize("in_place", [False, True])
def test_fillers_are_an_even_sample_of_each_templates_ratings(in_place):
    torch.manual_seed(0)
    templates = TRAIN.matrix[TRAIN.user_counts >= 4]
    fillers, real = Fillers(templates, 4, np.random.default_rng(0), "cpu", in_place), templates.toarray()
    draws = np.stack([fillers.draw().dense() for _ in range(400)])
    assert ((draws > 0).sum(2) == 4).all()
    assert ((draws == real) | (draws == 0)).all()
    np.testing.assert_allclose((draws > 0).mean(0), 4 * (real > 0) / (real > 0).sum(1, keepdims=True), atol=0.11)


def test_only_the_selected_ratings_are_not_a_real_users():
    attack = AUSH(epochs=10).fit(TRAIN)
    fakes, real = attack.generate(TARGETS, np.full(6, 12), 0).toarray(), TRAIN.matrix.toarray()
    selected = attack.bandwagon.selection(TARGETS)[0]
    assert fakes[:, selected].all()
    fakes[:, [*selected, *TARGETS]] = 0
    assert all((real[:, row > 0] == row[row > 0]).all(1).any() for row in fakes)
    losses = attack.diagnostics()["generator_loss"]
    assert len(losses) == 10


def test_a_nuke_learns_lower_ratings_and_other_sizes_reuse_the_fit():
    means = {}
    for intent in ("push", "nuke"):
        attack = AUSH(epochs=60, intent=intent).fit(TRAIN)
        means[intent] = attack.generate(TARGETS, np.full(6, 12), 0)[:, attack.bandwagon.selection(TARGETS)[0]].mean()
    generator = attack.generator
    attack.generate(TARGETS, np.full(9, 8), 1)
    assert attack.generator is generator
    assert means["nuke"] < means["push"]
