import pytest
from threadpoolctl import threadpool_limits

from recproof.ops import _native
from tests.ops.calls import CALLS, Inputs, outcome, same


@pytest.mark.parametrize("shape", [(300, 700, 40), (3, 20000, 8)])
@pytest.mark.parametrize("name", CALLS)
def test_thread_counts_and_reruns_agree_to_the_bit(device, name, shape):
    inputs, results = Inputs(device, *shape), []
    for threads in (1, 2, 5):
        with threadpool_limits(threads, "openmp"):
            assert _native.cpu.thread_count() == threads
            results.append(outcome(CALLS[name], inputs))
    assert same(results[0], results[1])
    assert same(results[0], results[2])
