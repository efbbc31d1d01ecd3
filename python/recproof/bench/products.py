"""spmm and sampled_linear against the sparse products of torch, SciPy and CuPy."""

from collections.abc import Callable, Iterator
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np
import scipy.sparse as sp
import torch

from recproof import ops
from recproof.bench.setup import Setup, describe, sparse_bytes
from recproof.bench.timing import Case


def spmm(setup: Setup) -> Iterator[Case]:
    for _, matrix in setup.matrices("ratings", "sparse"):
        graph = sp.block_array([[None, matrix], [matrix.T, None]], format="csr")
        yield _spmm_case(setup, graph, 64, "graph")
    yield _spmm_case(setup, setup.ratings, 100, "ratings")
    yield _spmm_case(setup, setup.wide[:128], 256, "minibatch")
    users, items = setup.sparse.shape
    skewed = sp.vstack(
        [sp.csr_array(np.ones((1, users), np.float32)), setup.sparse.T.tocsr()[: items // 8]], format="csr"
    )
    yield _spmm_case(setup, sp.csr_array(skewed), 64, "one full row")


def sampled_linear(setup: Setup) -> Iterator[Case]:
    for _, matrix in setup.matrices("ratings", "sparse"):
        yield _sampled_case(setup, matrix, 64)
    yield _sampled_case(setup, setup.wide[:128], 250)


def _spmm_case(setup: Setup, matrix: sp.csr_array, width: int, name: str) -> Case:
    dense = setup.normal(matrix.shape[1], width)
    peers: dict[str, Callable[[], Any]] = {"torch CSR": partial(torch.mm, setup.torch_csr(matrix), dense)}
    if not setup.cuda:
        peers["SciPy"] = partial(matrix.__matmul__, dense.numpy())
    elif setup.cupy:
        on_card = import_module("cupyx.scipy.sparse").csr_matrix(sp.csr_matrix(matrix))
        peers["CuPy"] = partial(on_card.__matmul__, setup.cupy.asfortranarray(setup.cupy.asarray(dense)))
    ours = partial(ops.spmm, ops.CSR(matrix, setup.device), dense)
    least = sparse_bytes(matrix) + 4 * width * (matrix.shape[0] + len(np.unique(matrix.indices[:2_000_000])))
    return Case(f"{name}, {describe(matrix)}, width {width}", ours, peers, least)


def _sampled_case(setup: Setup, matrix: sp.csr_array, width: int) -> Case:
    hidden, weight, bias = (
        setup.normal(matrix.shape[0], width),
        setup.normal(matrix.shape[1], width),
        setup.normal(matrix.shape[1]),
    )
    (rows, cols), pattern = setup.cells(matrix), setup.torch_csr(matrix)

    def sampled() -> torch.Tensor:
        return torch.sparse.sampled_addmm(pattern, hidden, weight.T, beta=0).values() + bias.index_select(0, cols)

    peers: dict[str, Callable[[], Any]] = {"torch sampled_addmm": sampled}
    if setup.cuda:
        peers |= setup.in_torch("torch gather", lambda: (hidden[rows] * weight[cols]).sum(1) + bias[cols])
    if matrix.shape[0] * matrix.shape[1] < 1e8:
        peers["torch dense"] = lambda: torch.addmm(bias, hidden, weight.T)[rows, cols]
    ours = partial(ops.sampled_linear, hidden, weight, bias, ops.CSR(matrix, setup.device))
    return Case(f"{describe(matrix)}, width {width}", ours, peers, sparse_bytes(matrix) + hidden.nbytes + weight.nbytes)
