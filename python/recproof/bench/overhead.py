"""What a call and a start cost when there is next to nothing to compute."""

import shlex
import statistics
import subprocess
import sys
import time
import timeit
from collections.abc import Callable, Iterator
from functools import partial
from types import SimpleNamespace
from typing import Any

import numpy as np
import scipy.sparse as sp
import torch

from recproof import ops

USERS, ITEMS, PER_USER, WIDTH = 8, 16, 4, 8
# How the arguments are given. All but the last have their matrices in an ops.CSR.
FORMS = {"numpy": "NumPy", "tensors": "tensors", "autograd": "with autograd", "scipy": "NumPy and SciPy"}

CALLS: dict[str, Callable[[Any], Callable[[], Any]]] = {
    "mixture_noise": lambda x: partial(ops.mixture_noise, (USERS, WIDTH), x.mix),
    "masked_loss": lambda x: partial(ops.masked_loss, x.scores, x.matrix),
    "masked_linear_loss": lambda x: partial(ops.masked_linear_loss, x.users, x.items, x.bias, x.matrix),
    "sampled_linear": lambda x: partial(ops.sampled_linear, x.users, x.items, x.bias, x.matrix),
    "spmm": lambda x: partial(ops.spmm, x.matrix, x.items),
    "sample_pairs": lambda x: partial(ops.sample_pairs, x.matrix),
    "pair_dots": lambda x: partial(ops.pair_dots, x.users, x.items, x.rows, x.cols),
    "pair_spmm": lambda x: partial(ops.pair_spmm, x.values, x.items, x.rows, x.cols, USERS),
    "kmeans": lambda x: partial(ops.kmeans, x.matrix, 2, seed=0),
    "aggregate": lambda x: partial(ops.aggregate, x.scores, x.groups, "average"),
    "top_k": lambda x: partial(ops.top_k, x.users, x.items, 3, exclude=x.matrix),
    "top_k_scores": lambda x: partial(ops.top_k_scores, x.scores, 3, exclude=x.matrix),
    "neighbors": lambda x: partial(ops.neighbors, x.matrix, 3, metric="cosine"),
    "knn_predict": lambda x: partial(ops.knn_predict, x.matrix, k=3, metric="cosine"),
    "dst_confidence": lambda x: partial(ops.dst_confidence, x.matrix),
    "combine_evidence": lambda x: partial(ops.combine_evidence, x.masses, x.masses),
}


def calls(seconds: float) -> Iterator[dict[str, Any]]:
    """For each primitive, the median microseconds of a call on the CPU in each form. With autograd, of the forward."""
    inputs = {form: _inputs(form) for form in FORMS}
    for name, prepare in CALLS.items():
        yield {"primitive": name} | {form: _microseconds(prepare(inputs[form]), seconds / len(FORMS)) for form in FORMS}


def starts(rounds: int) -> dict[str, float]:
    """The median seconds of a new interpreter that imports NumPy and SciPy, or the primitives, or prints the help."""
    commands = [["-c", "import numpy, scipy.sparse"], ["-c", "import recproof.ops"], ["-m", "recproof", "--help"]]
    samples: dict[str, list[float]] = {}
    for command in commands * rounds:
        began = time.perf_counter()
        subprocess.run([sys.executable, *command], check=True, stdout=subprocess.DEVNULL)
        samples.setdefault(shlex.join(["python", *command]), []).append(time.perf_counter() - began)
    return {command: statistics.median(taken) for command, taken in samples.items()}


def _microseconds(call: Callable[[], Any], seconds: float, together: int = 20) -> float:
    timer = timeit.Timer(call)
    timer.timeit(1)
    samples = [timer.timeit(together)]
    while sum(samples) < seconds:
        samples.append(timer.timeit(together))
    return 1e6 * statistics.median(samples) / together


def _inputs(form: str) -> SimpleNamespace:
    rng, tensors = np.random.default_rng(0), form in ("tensors", "autograd")
    rated = rng.random((USERS, ITEMS)).argsort() < PER_USER
    matrix, (rows, cols) = sp.csr_array(rated * rng.integers(1, 6, rated.shape), dtype="float32"), rated.nonzero()

    def sparse(given: sp.csr_array) -> Any:
        return given if form == "scipy" else ops.CSR(given, "cpu" if tensors else None)

    def dense(*shape: int) -> Any:
        array = rng.random(shape, np.float32) / 2
        return torch.tensor(array, requires_grad=form == "autograd") if tensors else array

    return SimpleNamespace(
        matrix=sparse(matrix),
        groups=sparse(sp.csr_array(np.tile(np.eye(2, dtype=np.float32), USERS // 2))),
        rows=torch.tensor(rows) if tensors else rows.copy(),
        cols=torch.tensor(cols) if tensors else cols.copy(),
        users=dense(USERS, WIDTH),
        items=dense(ITEMS, WIDTH),
        bias=dense(ITEMS),
        scores=dense(USERS, ITEMS),
        values=dense(len(rows)),
        masses=dense(3, ITEMS),
        mix=dense(4),
    )
