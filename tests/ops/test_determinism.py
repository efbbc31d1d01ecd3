import multiprocessing
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from threadpoolctl import threadpool_limits

from recproof import ops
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


def draw(seed):
    return ops.mixture_noise(100_000, np.ones(4), seed=seed)


@pytest.mark.filterwarnings("ignore:.*fork")
def test_python_threads_and_forked_children():
    with threadpool_limits(2, "openmp"):
        expected = [draw(seed) for seed in range(4)]
        with multiprocessing.get_context("fork").Pool(1) as pool:
            assert np.array_equal(pool.map_async(draw, range(4)).get(timeout=60), expected)
        with ThreadPoolExecutor(4) as threads:
            assert np.array_equal(list(threads.map(draw, range(4))), expected)
