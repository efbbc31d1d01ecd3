"""A primitive takes its outputs and a little scratch, never the users x items array that it stands in for."""

import re
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse as sp
import torch

from recproof import ops
from tests.ops.samples import normal

USERS, ITEMS, WIDTH, PER_USER = 2000, 50_000, 16, 200  # 400 MB when dense
SCRATCH = 16 << 20


def backward(loss):
    loss.backward()
    return loss


CALLS = {
    "mixture_noise": lambda m, h, w: backward(ops.mixture_noise(USERS * 2000, w[0, :4]).sum()),
    "masked_loss": lambda m, h, w: backward(
        ops.masked_loss(w.new_zeros(100, ITEMS).requires_grad_(), m, rows=range(100), unobserved_weight=1)
    ),
    "masked_linear_loss": lambda m, h, w: backward(ops.masked_linear_loss(h, w, None, m)),
    "sampled_linear": lambda m, h, w: backward(ops.sampled_linear(h, w, None, m).sum()),
    "spmm": lambda m, h, w: backward(ops.spmm(m, w).sum()),
    "top_k": lambda m, h, w: ops.top_k(h.detach(), w.detach(), 10, exclude=m),
    "dst_confidence": lambda m, h, w: ops.dst_confidence(m),
}
# What those calls must hold beyond a few MB: the noise and its gradient; the prediction and its gradient.
OUTPUTS = {"mixture_noise": 2 * 4 * USERS * 2000, "masked_loss": 2 * 4 * 100 * ITEMS}


def peak_growth(device, call):
    if device == "cuda":
        torch.cuda.reset_peak_memory_stats()
        before = torch.cuda.memory_allocated()
        call()
        return torch.cuda.max_memory_allocated() - before

    def high_water_mark():
        return 1024 * int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1])

    Path("/proc/self/clear_refs").write_text("5")  # resets the mark
    before = high_water_mark()
    call()
    return high_water_mark() - before


def test_the_measure_sees_a_dense_array(device):
    assert peak_growth(device, lambda: torch.ones(500, ITEMS, device=device)) > 4 * SCRATCH


@pytest.mark.parametrize("name", CALLS)
def test_peak_memory(device, name):
    indices = np.arange(PER_USER) * (ITEMS // PER_USER) + np.arange(USERS)[:, None] % (ITEMS // PER_USER)
    matrix = sp.csr_array((normal(indices.size), indices.ravel(), np.arange(USERS + 1) * PER_USER), (USERS, ITEMS))
    layer = [torch.tensor(normal(rows, WIDTH), device=device, requires_grad=True) for rows in (USERS, ITEMS)]
    backward(layer[0].sum())  # starts autograd, whose own memory does not count
    csr = ops.CSR(matrix, device)
    assert peak_growth(device, lambda: CALLS[name](csr, *layer)) < OUTPUTS.get(name, 0) + SCRATCH
