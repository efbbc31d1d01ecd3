from collections import Counter

import numpy as np
import pytest
import torch
from torch.nn.functional import leaky_relu

from recproof import nn, ops
from recproof.data import demo, split
from recproof.errors import InputError
from recproof.metrics import rating_error
from recproof.models import MODELS
from recproof.models.dst_networks import attend, majority_confidence
from tests.doubles import rescaled
from tests.models.losses import DENSE, RATED, RATINGS, ROWS, assert_same_loss

USERS = np.arange(30)
WEIGHTED = RATINGS.with_weights(np.random.default_rng(0).random(RATINGS.nnz))


def equation_7(invert=False):
    def spread(x):
        return (x - x.min()) / (x.max() - x.min())

    v = spread(torch.tensor([column[column > 0].numpy().var() if column.any() else 0 for column in DENSE.T]).float())
    p, v, a = RATED.mean(0), 1 - v if invert else v, spread(RATED.mean(1))[:, None]
    return p * v + v * a + p * a - 2 * p * v * a


def attention(q, k, v):
    return torch.stack([(torch.outer(*qk) / q.shape[1] ** 0.5).softmax(1) @ w for *qk, w in zip(q, k, v, strict=True)])


def plain_generator(model, x, c):
    net = model.generator
    dense, *from_x = net.ratings.weight.split([8] + [4] * (net.ratings.weight.shape[1] // 4 - 2), 1)
    from_x = [x @ weight for weight in from_x]
    if model.confidence == "none":
        q, k, v = from_x
    elif model.qkv == "equation8":
        q, (k, v) = c @ net.confidence.weight, from_x
    else:
        (q,), (k, v) = from_x, (c @ net.confidence.weight).chunk(2, 1)
    hidden = torch.cat([attention(q, k, v), x], 1) @ torch.cat([net.attended.weight.T, dense]) + net.attended.bias
    return (hidden.relu() @ net.output.weight.T + net.output.bias).sigmoid()


def plain_critic(net, x, c):
    weight, *qkv = net.profiles.weight.split([8, 4, 4, 4] if net.attention else 8, 1)
    if qkv:
        x, weight = torch.cat([attention(*(x @ w for w in qkv)), x], 1), torch.cat([net.attended.weight.T, weight])
    if net.confidence is not None:
        x, weight = torch.cat([x, c], 1), torch.cat([weight, net.confidence.weight])
    return net.tail(leaky_relu(x @ weight + net.bias, 0.2))


def test_the_worked_attention_example():
    z = attend(torch.tensor([[1.0, 0.0]]), torch.tensor([[1.0, -1.0]]), torch.tensor([[2.0, 4.0]]))
    np.testing.assert_allclose(z, [[2.3911, 3.0]], atol=1e-4)


@pytest.mark.parametrize("invert", [False, True])
def test_two_rows_give_the_confidence_of_every_cell(invert):
    left, right = majority_confidence(RATINGS, "cpu", invert_variance=invert)
    assert right.shape == (2, 20)
    torch.testing.assert_close(left @ right, equation_7(invert))


@pytest.mark.parametrize(("mode", "fixed_shapes"), [("rank", False), ("denoise", False), ("denoise", True)])
@pytest.mark.parametrize(
    "variant",
    [{}, {"qkv": "algorithm1"}, {"confidence": "none"}, {"confidence": "weights"}, {"critic_attention": True}],
    ids=str,
)
def test_both_losses_are_the_papers(mode, fixed_shapes, variant, monkeypatch):
    model = MODELS.tiny("dst-gan", mode=mode, reconstruction=0.7, **variant).fit(WEIGHTED)
    model.replay.active, losses = fixed_shapes, []
    monkeypatch.setattr(nn, "descend", lambda optimizer, loss: losses.append(loss))
    with nn.seeded(1):
        model._step(model.x, ROWS)

    x, c, cost = DENSE[ROWS] / 5, equation_7()[ROWS], 1.0
    if model.confidence == "weights":
        weights = torch.tensor(RATINGS.with_values(WEIGHTED.weights).matrix.toarray())
        c, cost = ((2 * weights - 1) * RATED)[ROWS], (weights + 1 - RATED)[ROWS]
    y = plain_generator(model, x, c) * (RATED[ROWS] if mode == "denoise" else 1)
    with nn.seeded(1):
        share = torch.rand(len(ROWS), 1)
    blend = (share * x + (1 - share) * y.detach()).requires_grad_()
    judge = model.judge
    (slope,) = torch.autograd.grad(plain_critic(judge, blend, c).sum(), blend, create_graph=True)
    distance = plain_critic(judge, y.detach(), c).mean() - plain_critic(judge, x, c).mean()
    assert_same_loss(losses[0], distance + 10 * ((slope.norm(dim=1) - 1) ** 2).mean(), judge)
    error = (cost * (y - x) ** 2).sum(1).mean()
    assert_same_loss(losses[1], 0.7 * error - plain_critic(judge, y, c).mean(), model.generator)


@pytest.mark.parametrize(
    ("name", "primitives"),
    [
        ("dst-gan", {"dst_confidence", "spmm", "masked_loss"}),
        ("dst-gan-denoise", {"dst_confidence", "spmm", "masked_linear_loss", "sampled_linear"}),
        ("dst-gan-no-confidence", {"spmm", "masked_loss"}),
    ],
)
def test_it_runs_on_its_primitives(name, primitives, monkeypatch):
    calls = Counter()
    for primitive in ("dst_confidence", "spmm", "masked_loss", "masked_linear_loss", "sampled_linear"):

        def counted(*args, primitive=primitive, call=getattr(ops, primitive), **kwargs):  # noqa: B008
            calls[primitive] += 1
            return call(*args, **kwargs)

        monkeypatch.setattr(ops, primitive, counted)
    MODELS.tiny(name, patience=None).fit(RATINGS)
    assert set(calls) == primitives


@pytest.mark.parametrize("mode", ["rank", "denoise"])
def test_the_confidence_changes_the_trained_generators_output(mode):
    model = MODELS.tiny("dst-gan", mode=mode, patience=None, epochs=10, rate=0.02).fit(RATINGS)
    before = model.score(USERS)
    model.c = torch.tensor(equation_7().numpy())
    np.testing.assert_allclose(model.score(USERS), before, atol=1e-4)
    model.c = 1 - model.c
    assert np.abs(model.score(USERS) - before).max() > 1e-2


def test_without_the_critic_only_the_generator_is_built_and_it_trains_differently():
    full, alone = (MODELS.tiny(name).fit(RATINGS) for name in ("dst-gan", "dst-gan-no-critic"))
    assert list(alone.networks) == [alone.generator]
    assert not np.allclose(full.score(USERS), alone.score(USERS))


def test_denoised_ratings_are_the_clipped_predictions_on_the_datas_scale():
    ratings = rescaled(RATINGS, -10, 10)
    model = MODELS.tiny("dst-gan-denoise").fit(ratings)
    expected = model.predict(ratings.rows, ratings.matrix.indices).clip(-10, 10)
    np.testing.assert_allclose(model.denoised(), expected, atol=1e-4)
    with pytest.raises(InputError, match="only mode"):
        MODELS.tiny("dst-gan").fit(ratings).denoised()


def test_denoising_mode_predicts_held_out_ratings_better_than_their_mean():
    train, test = split(demo(150, 60, ratings=4500), 0.2)
    model = MODELS.tiny("dst-gan-denoise", width=32, epochs=15, rate=0.005, refit=False).fit(train)
    assert rating_error(model, test)["mae"] < 0.95 * np.abs(test.matrix.data - train.matrix.data.mean()).mean()
