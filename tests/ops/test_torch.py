"""How the operators live inside torch: registration, compilation, streams and graphs."""

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from recproof import ops
from recproof.ops._space import OPERATORS
from tests.ops.calls import CALLS, Inputs, outcome, same
from tests.ops.conftest import require_gpu


class Recorder(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.calls = {}

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        if operator.namespace == "recproof":
            self.calls[operator] = args
        return operator(*args, **(kwargs or {}))


def test_opcheck_on_every_operator(device):
    with Recorder() as recorder:
        for call in CALLS.values():
            outcome(call, Inputs(device))
    assert {operator.name() for operator in recorder.calls} == {f"recproof::{f.__name__[1:]}" for _, f in OPERATORS}
    for operator, args in recorder.calls.items():
        torch.library.opcheck(operator, tuple(a.detach() if torch.is_tensor(a) else a for a in args))


@pytest.mark.parametrize("compiler", ["aot_eager", pytest.param("inductor", marks=pytest.mark.slow)])
@pytest.mark.parametrize("name", CALLS)
def test_compiles_as_one_graph(device, name, compiler):
    inputs = Inputs(device)
    compiled = torch.compile(CALLS[name], fullgraph=True, backend=compiler)
    torch.testing.assert_close(outcome(compiled, inputs), outcome(CALLS[name], inputs))


@pytest.mark.parametrize("name", ["masked_linear_loss", "mixture_noise", "pair_spmm", "top_k"])
def test_compiles_with_sizes_left_open(name):
    torch.compiler.reset()
    compiled = torch.compile(CALLS[name], fullgraph=True, backend="aot_eager", dynamic=True)
    for inputs in (Inputs("cpu"), Inputs("cpu", 9, 31, 6)):
        torch.testing.assert_close(outcome(compiled, inputs), outcome(CALLS[name], inputs))


def test_compilation_keeps_two_draws_apart(device):
    @torch.compile(fullgraph=True, backend="aot_eager")
    def difference(weights):
        return ops.mixture_noise((8,), weights) - ops.mixture_noise((8,), weights)

    assert difference(torch.ones(4, device=device, requires_grad=True)).all()


def captured(work):
    """Warm up on a side stream, then capture. A wait for the device, or a launch on another stream, would fail."""
    stream, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        work()
    with torch.cuda.graph(graph, stream=stream):
        outputs = work()
    return graph, outputs


@pytest.mark.parametrize("users", [12, 2100])
@pytest.mark.parametrize("name", CALLS)
def test_replays_as_a_cuda_graph(name, users):
    require_gpu()
    inputs = Inputs("cuda", users)
    graph, outputs = captured(lambda: outcome(CALLS[name], inputs))
    inputs.rows.copy_(inputs.rows.flip(0))
    for leaf in inputs.leaves:
        leaf.detach().mul_(0.5)
    graph.replay()
    assert same(outputs, outcome(CALLS[name], inputs))


def test_each_cuda_replay_draws_fresh_noise():
    require_gpu()
    weights = torch.ones(4, device="cuda")
    graph, noise = captured(lambda: ops.mixture_noise(64, weights))
    graph.replay()
    first = noise.clone()
    graph.replay()
    assert not torch.equal(first, noise)
