"""Signals reach Python from inside a kernel. Left alone, each of these calls would run for minutes or days."""

import os
import signal
import subprocess
import sys
import threading
import time

import numpy as np
import pytest
import scipy.sparse as sp

from recproof import ops
from recproof.ops.cofactors import fit_cofactors
from recproof.ops.count_ranks import count_ranks
from recproof.ops.nmf import fit_nmf
from recproof.ops.overlaps import overlap_totals
from recproof.ops.svd import fit_svd

FOREVER = 2**31 - 1


def normal(*shape):
    return np.random.default_rng(0).standard_normal(shape, np.float32)


def long_calls():
    tall, small = ops.CSR(sp.csr_array(normal(600_000, 3))), ops.CSR(sp.csr_array(normal(150, 150) ** 2))
    factors, scores = normal(1_500_000, 2), normal(40, 250_000)
    return {
        "fit_svd": lambda: fit_svd(small, epochs=FOREVER),
        "fit_nmf": lambda: fit_nmf(small, epochs=FOREVER),
        "fit_cofactors": lambda: fit_cofactors(small, small, epochs=FOREVER),
        "neighbors": lambda: ops.neighbors(tall, 1),
        "knn_predict": lambda: ops.knn_predict(tall),
        "kmeans": lambda: ops.kmeans(tall, 300_000, init=normal(300_000, 3)),
        "overlaps": lambda: overlap_totals(tall),
        "top_k": lambda: ops.top_k(factors, factors, 1),
        "count_ranks": lambda: count_ranks(factors, factors, [0]),
        "copeland": lambda: ops.aggregate(scores, [0] * 40, "copeland"),
    }


def interrupt_each():
    """Prints the seconds of processor time from each Ctrl-C to its KeyboardInterrupt."""
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background job starts without it
    expected = ops.mixture_noise(100_000, np.ones(4), seed=0)
    for name, call in long_calls().items():
        pressed = time.process_time() + 0.2
        threading.Thread(target=press_ctrl_c, args=(pressed,)).start()
        with pytest.raises(KeyboardInterrupt):
            call()
        print(name, time.process_time() - pressed, flush=True)
        assert np.array_equal(ops.mixture_noise(100_000, np.ones(4), seed=0), expected)


def press_ctrl_c(when):
    while time.process_time() < when:
        time.sleep(0.01)
    os.kill(os.getpid(), signal.SIGINT)


@pytest.mark.parametrize("threads", ["1", "2"])
def test_ctrl_c_stops_a_long_kernel(threads):
    command, variables = [sys.executable, __file__], os.environ | {"OMP_NUM_THREADS": threads}
    done = subprocess.run(command, env=variables, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stdout + done.stderr
    waits = dict(line.split() for line in done.stdout.splitlines())
    assert len(waits) == 10
    assert all(float(wait) < 5 for wait in waits.values()), waits


def test_the_callers_handler_runs_and_may_call_a_kernel():
    """A handler that returns lets the kernel go on, and the exception of one that raises comes through as it is."""
    matrix, callers = sp.csr_array(normal(150, 150)), []

    def handler(number, frame):
        assert ops.top_k_scores([[1, 3, 2]], 1)[0] == 1
        callers.append(frame.f_code.co_name)
        if callers.count("launch_on_cpu") == 3:
            raise TimeoutError("mine")
        signal.setitimer(signal.ITIMER_VIRTUAL, 0.01)

    before = signal.signal(signal.SIGVTALRM, handler)
    signal.setitimer(signal.ITIMER_VIRTUAL, 0.01)
    try:
        with pytest.raises(TimeoutError, match="mine"):
            fit_svd(matrix, epochs=100_000)
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, before)


if __name__ == "__main__":
    interrupt_each()
