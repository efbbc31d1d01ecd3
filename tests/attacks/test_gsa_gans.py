import numpy as np
import pytest
import torch

from recproof.attacks.gsa_gans import GSAGANs, Simulator
from recproof.data import demo
from recproof.models.svd import SVD

TRAIN, TARGETS = demo(50, 40), np.array([5, 9])
MODEL = SVD(rank=6).fit(TRAIN)


def ridge(features, values):
    return np.linalg.solve(features.T @ features + 0.1 * np.eye(8), features.T @ values)


def reference(rows, length, nudge=0.0):
    """The advantage with every kept rating moved by `nudge` after rounding."""
    (users, items), real = (factors.astype(float) for factors in MODEL.factors()), TRAIN.matrix.toarray()
    others, fakes = np.setdiff1d(range(40), TARGETS), []
    for row in rows:
        kept = others[np.argsort(-row[others])[:length]]
        fakes.append(ridge(items[[*kept, *TARGETS]], np.r_[np.round(5 * row[kept]).clip(1, 5) + nudge, 5, 5]))
    moved = [ridge(np.r_[users[real[:, t] > 0], fakes], np.r_[real[real[:, t] > 0, t], [5] * 4]) for t in TARGETS]
    return np.mean(users @ np.transpose(moved)) - np.mean(users @ items[others].T)


@pytest.mark.parametrize("replayed", [False, True])
def test_the_advantage_and_its_gradient_against_plain_ridge_regressions(replayed):
    rows = torch.rand(4, 40, generator=torch.Generator().manual_seed(0), requires_grad=True)
    simulator = Simulator(TRAIN, MODEL, TARGETS, 5.0, 4, "cpu")
    below, at, above = (reference(rows.detach().numpy(), simulator.length, nudge) for nudge in (-1e-4, 0, 1e-4))
    advantage = simulator.advantage(rows, replayed)
    advantage.backward()
    assert advantage.item() == pytest.approx(at, abs=1e-3)
    assert rows.grad.sum().item() / 5 == pytest.approx((above - below) / 2e-4, rel=0.01)
    assert (rows.grad != 0).sum(1).tolist() == [simulator.length] * 4


def test_the_recommender_term_reaches_the_generator():
    attacks = [GSAGANs(iterations=1, effect=effect).fit(TRAIN) for effect in (0.0, 1.0)]
    for attack in attacks:
        attack.generate(TARGETS, np.full(3, 10), 0)
    assert not any(map(torch.equal, *(attack.generator.parameters() for attack in attacks)))


@pytest.mark.parametrize(("effect", "reused"), [(0.0, True), (1.0, False)])
def test_only_the_released_form_ignores_the_targets(effect, reused):
    attack = GSAGANs(iterations=2, effect=effect).fit(TRAIN)
    attack.generate(TARGETS, np.full(3, 10), 0)
    generator = attack.generator
    attack.generate(TARGETS + 1, np.full(3, 10), 0)
    assert (attack.generator is generator) == reused
