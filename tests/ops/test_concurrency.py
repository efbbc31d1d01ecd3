"""Every primitive, from several Python threads at once and in forked children."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from threadpoolctl import threadpool_limits

from tests.ops.calls import EVERY_CALL, NUMPY_CALLS, Inputs, outcome, same

SHAPE = 300, 400, 40  # large enough for several tasks


@pytest.mark.parametrize("name", EVERY_CALL)
def test_threads_share_their_inputs(name):
    inputs = Inputs(None if name in NUMPY_CALLS else "cpu", *SHAPE)

    def work(_):
        with threadpool_limits(2, "openmp"):
            return outcome(EVERY_CALL[name], inputs)

    expected = outcome(EVERY_CALL[name], inputs)
    with ThreadPoolExecutor(3) as threads:
        assert all(same(found, expected) for found in threads.map(work, range(3)))


# A child that hangs is ended by its alarm.
FORK = """
import os, signal, sys

def in_a_child(check):
    if not (child := os.fork()):
        signal.alarm(120)
        check()
        os._exit(0)
    assert os.waitpid(child, 0)[1] == 0
"""
EVERY = f"""
from tests.ops.calls import CALLS, EVERY_CALL, Inputs, outcome, same

def outcomes():
    cases = [(EVERY_CALL, None), (CALLS, "cpu")] if with_torch else [(EVERY_CALL, None)]
    return [
        output
        for calls, inputs in ((calls, Inputs(device, *{SHAPE})) for calls, device in cases)
        for name, call in calls.items()
        if with_torch or name != "adam_factors"
        for output in outcome(call, inputs)
    ]

def check():
    assert same(outcomes(), expected)

expected = outcomes()
in_a_child(check)
check()
assert ("torch" in sys.modules) == with_torch
"""
LATE = """
import torch

def check():
    from recproof import ops
    assert ops.mixture_noise(10**6, [1, 1, 1, 1]).std() > 1

torch.ones(10**6).exp()
in_a_child(check)
"""


@pytest.mark.parametrize(
    "code",
    [
        pytest.param(f"with_torch = False{EVERY}", id="without torch"),
        pytest.param(f"with_torch = True{EVERY}", id="with torch"),
        pytest.param(LATE, id="imported in the child after torch started threads"),
    ],
)
def test_a_forked_child(code):
    variables, root = os.environ | {"OMP_NUM_THREADS": "2", "MKL_NUM_THREADS": "2"}, Path(__file__).parents[2]
    done = subprocess.run([sys.executable, "-c", FORK + code], env=variables, cwd=root, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
