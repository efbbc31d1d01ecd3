"""Replayed training must equal eager training to the bit: on a card, and on the CPU's imitation of its graphs."""

import copy

import numpy as np
import pytest
import torch

from recproof import nn, ops
from recproof.attacks import ATTACKS
from recproof.data import demo
from recproof.models import MODELS
from recproof.nn import replay
from tests.nn.graphs import CpuGraphs, NotCapturableError
from tests.ops.conftest import require_gpu

RATINGS = demo(40, 30)
RATINGS = RATINGS.with_weights(np.random.default_rng(0).random(RATINGS.nnz, np.float32))
EPOCHS = {"epochs": 5, "patience": None}
SCHEDULE = {"epochs": 3, "critic_steps": 2, "generator_steps": 2, "batch": 16}
CASES = {
    **{name: EPOCHS for name in MODELS if "gan" in name or name in ("bpr", "neumf", "ngcf", "lightgcn", "hard-bpr")},
    "dst-gan": {"epochs": 4},  # It stops early and starts again.
    "aacf": EPOCHS | {"rounds": 4},
    "mdm-gan": SCHEDULE,
    **{f"mdm-gansa{end}": SCHEDULE | {"autoencoder_epochs": 4} for end in ("", "-anneal", "-matched")},
    "aush": {"epochs": 5},
    "gsa-gans": {"iterations": 5},
}


@pytest.fixture
def graphs(monkeypatch):
    monkeypatch.setitem(replay.RECORDERS, "cpu", CpuGraphs())
    return replay.RECORDERS["cpu"]


def trained(name, device):
    if name in MODELS:
        return copy.deepcopy(MODELS.tiny(name, **CASES[name]).prepared(1, device).fit(RATINGS)).score(np.arange(40))
    attack = ATTACKS.tiny(name, **CASES[name]).prepared(1, device).fit(RATINGS)
    attack.generate([3], [5] * 4, 0)
    return copy.deepcopy(attack).state()


@pytest.mark.parametrize("name", CASES)
def test_replay_trains_as_eager_steps_do(name, graphs, monkeypatch):
    replayed = trained(name, "cpu")
    assert graphs.replays >= 2
    monkeypatch.setenv("RECPROOF_CUDA_GRAPHS", "0")
    np.testing.assert_equal(replayed, trained(name, "cpu"))


@pytest.mark.parametrize("name", CASES)
def test_cuda_graphs_train_as_eager_steps_do(name, monkeypatch):
    require_gpu()
    replayed = trained(name, "cuda")
    monkeypatch.setenv("RECPROOF_CUDA_GRAPHS", "0")
    np.testing.assert_equal(replayed, trained(name, "cuda"))


@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_each_call_runs_once_on_its_own_input_with_fresh_draws(device, graphs):
    if device == "cuda":
        require_gpu()
    total, traced = torch.zeros((), device=device), []

    def step(batch):
        traced.append(len(batch))
        return torch.stack([total.add_(batch.sum()), torch.rand((), device=device)])

    batches = torch.arange(42.0, device=device).split([4, 3] * 6)
    with nn.Replayer(device) as replayer:
        sums, draws = torch.stack([replayer(step, batch) for batch in batches]).T.tolist()
    assert sums == np.cumsum([float(batch.sum()) for batch in batches]).tolist()
    assert len(set(draws)) == 12
    assert traced == [4, 3] * (replay.WARM_UP + 1)


def test_an_interrupted_fit_frees_its_graphs_while_its_traceback_lives(graphs):
    x, replayer = torch.ones(3), nn.Replayer("cpu")
    for _ in range(replay.WARM_UP + 1):
        replayer(torch.neg, x)
    assert graphs.tapes[0].entries
    with pytest.raises(KeyboardInterrupt), replayer:
        raise KeyboardInterrupt
    assert not graphs.tapes[0].entries


@pytest.mark.parametrize(
    "step",
    [
        lambda x: x * x.sum().item(),
        lambda x: x[x > 0],
        lambda x: x.nonzero(),
        lambda x: x + torch.tensor([1.0]),
        lambda x: x[np.array([0])],
        lambda x: x * x.numpy()[0],
        lambda x: x * x.tolist()[0],
        lambda x, matrix=ops.CSR(RATINGS.matrix, "cpu"): matrix.take(x.long()).values,  # noqa: B008
    ],
)
def test_the_imitation_refuses_what_a_capture_would(step, graphs):
    x = torch.ones(3)
    with pytest.raises(NotCapturableError):
        graphs.capture(lambda: step(x))


def test_the_imitation_misses_a_tensor_that_is_replaced(graphs):
    replayer, state = nn.Replayer("cpu"), {}

    def step():
        return state["x"] + 0

    seen = []
    for value in range(5):
        state["x"] = torch.tensor(value)
        seen.append(int(replayer(step)))
    assert seen == [0, 1, 2, 2, 2]
