import numpy as np
import torch

from recproof import nn
from recproof.models import MODELS
from recproof.models.hard_bpr import Pairs
from tests.models.losses import RATINGS, ROWS, assert_same_loss


def test_items_are_drawn_from_the_tempered_softmax_of_the_users_best():
    model = MODELS.tiny("aacf", pool=5, temperature=0.05).fit(RATINGS)
    model.draws, pairs = 5000, Pairs.of(model.x, ROWS)
    with nn.seeded(0):
        drawn, _ = model._virtual_items(ROWS, pairs)
    for position, scores in enumerate(model.ranker(ROWS).detach()):
        chances = (scores / 0.05).masked_fill(scores < scores.topk(5).values[-1], -torch.inf).softmax(0)
        counts = drawn[pairs.owners == position].flatten().bincount(minlength=20)
        assert not counts[chances == 0].any()
        torch.testing.assert_close(counts / counts.sum(), chances, rtol=0, atol=0.02)


def test_both_losses_are_the_papers():
    model = MODELS.tiny("aacf", critic_penalty=0.4).fit(RATINGS)
    pairs, judge = Pairs.of(model.x, ROWS), model.judge
    with nn.seeded(1):
        drawn, _ = model._virtual_items(ROWS, pairs)
    terms, squares = [], []
    for owner, item, rivals in zip(pairs.owners, pairs.items, drawn, strict=True):
        user, rated = judge.users[ROWS[owner]], judge.items[item]
        virtual = model.ranker(ROWS)[owner, rivals].softmax(0) @ judge.items[rivals]
        terms.append(-(user @ (rated - virtual)[:-1] + (rated - virtual)[-1]).sigmoid().log())
        squares.append(torch.cat([user, user, rated, virtual]).square().sum() / 2)
    game = torch.stack(terms).mean()
    with nn.seeded(1):
        assert_same_loss(model._critic_loss(ROWS), game + 0.4 * torch.stack(squares).mean(), judge)
    with nn.seeded(1):
        assert_same_loss(model._generator_loss(ROWS), -game, model.ranker)


def test_the_game_starts_from_hard_bpr_and_moves_it():
    start = MODELS.tiny("hard-bpr").fit(RATINGS).score(range(30))
    still, moved = (MODELS.tiny("aacf", adversarial_rate=r).fit(RATINGS).score(range(30)) for r in (1e-12, 1e-2))
    np.testing.assert_allclose(still, start, atol=1e-6)
    assert np.abs(moved - start).max() > 1e-2
