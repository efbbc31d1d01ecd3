"""The emulator must notice a missing barrier. These tests take each one out of the shipped kernels in turn."""

import pytest

from tests.ops.calls import CALLS, Inputs, outcome, same


@pytest.mark.parametrize(
    ("name", "file"),
    [("masked_loss", "reduce.cuh"), ("mixture_noise", "reduce.cuh"), ("spmm", "spmm.cu"), ("top_k", "tiles.cuh")],
)
def test_a_removed_barrier_changes_the_result(emulator, name, file):
    inputs = Inputs("cpu", 20, 600, 32)
    emulator.configure(False, "")
    expected = outcome(CALLS[name], inputs)
    barriers = [site for site in emulator.barriers() if site.startswith(file)]
    assert barriers

    def agrees(reverse, removed):
        emulator.configure(reverse, removed)
        return same(outcome(CALLS[name], inputs), expected)

    assert agrees(True, "")
    for barrier in barriers:
        assert not (agrees(False, barrier) and agrees(True, barrier)), barrier
