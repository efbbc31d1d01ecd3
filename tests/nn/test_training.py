import time
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

from recproof import nn
from recproof.errors import InputError


def test_seeded_repeats_and_leaves_the_global_state_alone():
    before = torch.get_rng_state()
    draws = []
    for seed in (1, 1, 2):
        with nn.seeded(seed):
            draws.append(torch.rand(4))
    assert torch.equal(draws[0], draws[1])
    assert not torch.equal(draws[0], draws[2])
    assert torch.equal(before, torch.get_rng_state())


def test_seeded_blocks_in_two_threads_do_not_share_their_draws():
    def draws(seed):
        with nn.seeded(seed):
            return [time.sleep(0.002) or torch.rand(()).item() for _ in range(5)]

    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(draws, (1, 2))) == [draws(1), draws(2)]


def test_minibatches_cover_every_row_once():
    batches = nn.minibatches(10, 4)
    assert [len(batch) for batch in batches] == [4, 4, 2]
    assert sorted(torch.cat(batches).tolist()) == list(range(10))
    assert nn.minibatches(0, 4) == ()


def test_descend_touches_only_its_own_parameters():
    mine, other = torch.ones(1, requires_grad=True), torch.ones(1, requires_grad=True)
    loss = nn.descend(nn.adam([mine], 0.1), (mine * other).sum())
    assert (loss.item(), mine.item(), other.grad) == (1.0, pytest.approx(0.9), None)


def test_early_stopping_waits_and_restores_the_best_weights():
    layer = torch.nn.Linear(1, 1)
    stopping = nn.EarlyStopping(layer, patience=2)
    stops = []
    for step, loss in enumerate([3.0, 1.0, 2.0, 1.0]):
        torch.nn.init.constant_(layer.weight, step)
        stops.append(stopping.should_stop(loss))
    stopping.restore()
    assert stops == [False, False, False, True]
    assert (layer.weight.item(), stopping.best_check) == (1.0, 2)


def test_a_diverged_loss_raises():
    assert nn.check_finite(torch.tensor(2.0), "net") == 2.0
    with pytest.raises(InputError, match="net diverged"):
        nn.check_finite(torch.tensor(float("nan")), "net")
