import numpy as np
import pytest
import torch

from recproof import ops
from recproof.attacks.leg_up import Generator, LegUP
from recproof.attacks.leg_up_surrogate import Surrogate, attack_loss
from recproof.data import demo

TRAIN, TARGETS = demo(40, 30), np.array([5, 9])
FAKES = TRAIN.matrix[:4]


def test_the_discretizer_follows_its_formula():
    torch.manual_seed(0)
    generator, rows = Generator(30), ops.CSR(TRAIN.matrix, "cpu")
    with torch.no_grad():
        generator.last.weight.mul_(10)
    dense = rows.dense()
    hidden = (dense / dense.norm(dim=1, keepdim=True) @ generator.first.weight + generator.first.bias).relu()
    scores = (2.5 + 2.5 * generator.last(hidden).tanh())[dense > 0]
    margins = scores[:, None] - (torch.arange(1, 5) + 1e-4 * torch.arange(4))

    def step(x):
        return (x > 0) + x.tanh() - x.tanh().detach()

    expected = sum(r * step(margins[:, : r - 1]).prod(1) * step(-margins[:, r - 1 :]).prod(1) for r in range(1, 6))
    found = generator(rows)
    assert set(found.tolist()) == {1, 2, 3, 4, 5}
    torch.testing.assert_close(found, expected)
    torch.testing.assert_close(
        *(torch.autograd.grad(x.sum(), generator.last.bias) for x in (found, expected)), atol=1e-4, rtol=1e-4
    )


def test_the_surrogate_is_plain_adam_unrolled_or_not():
    surrogate, values = Surrogate(TRAIN.matrix, FAKES, 16, 3, "cpu"), torch.tensor(FAKES.data)
    order = np.random.default_rng(3).permutation(44)
    dense = torch.tensor(np.vstack([TRAIN.matrix.toarray(), FAKES.toarray()])[order])
    table, rng = surrogate.start.clone().requires_grad_(), np.random.default_rng(3)
    optimizer = torch.optim.Adam([table], lr=0.01, weight_decay=1e-5)
    for batch in np.concatenate([rng.permutation(3) for _ in range(4)]):
        rows = slice(16 * batch, min(16 * batch + 16, 44))
        optimizer.zero_grad()
        ((table[rows] @ table[44:].T - dense[rows]) * (dense[rows] > 0)).square().sum().backward()
        optimizer.step()
    for plain_epochs in (0, 3):
        surrogate.restart(values, plain_epochs)
        for _ in range(4 - plain_epochs):
            users, items = surrogate.unroll(values)
        torch.testing.assert_close((users, items), (table[np.argsort(order)[:40]], table[44:]), atol=1e-4, rtol=1e-4)


def test_the_gradient_through_the_last_epoch():
    surrogate, values = Surrogate(TRAIN.matrix, FAKES, 16, 3, "cpu"), torch.tensor(FAKES.data).double()

    def outcome(changed):
        surrogate.restart(values, 2)
        users, items = surrogate.unroll(changed)
        return (users @ items[TARGETS].T).sum()

    assert torch.autograd.gradcheck(outcome, values.clone().requires_grad_(), fast_mode=True)


def test_the_attack_loss_against_dense_softmax():
    torch.manual_seed(0)
    factors = [torch.randn(rows, 4, dtype=torch.float64, requires_grad=True) for rows in (70, 9000)]
    weights, scores = torch.rand(70, 2), factors[0] @ factors[1].T
    expected = sum(
        -(weights[:, n] * (scores * (scores >= scores[:, t, None])).log_softmax(1)[:, t]).sum()
        for n, t in enumerate(TARGETS)
    )
    found = attack_loss(*factors, torch.tensor(TARGETS), weights)
    torch.testing.assert_close(found, expected)
    torch.testing.assert_close(*(torch.autograd.grad(loss, factors) for loss in (found, expected)))


@pytest.mark.parametrize("fast", [False, True])
def test_it_learns_ratings_on_a_real_users_items(fast):
    settings = {"rounds": 1, "critic_passes": 1, "surrogate_epochs": 10, "pretraining_epochs": 2, "fast": fast}
    attacks = [LegUP(attack_steps=steps, **settings).fit(TRAIN) for steps in (1, 20)]
    early, late = (attack.generate(TARGETS, np.full(6, 8), 0) for attack in attacks)
    assert np.array_equal(early.indices, late.indices)
    assert not np.array_equal(early.data, late.data)
    if not fast:  # where the surrogate's own progress does not move the loss
        losses = attacks[1].diagnostics()["attack_loss"]
        assert losses[-1] < losses[0]
