"""spmm and sampled_linear against the sparse products of torch, SciPy and CuPy."""

from collections.abc import Callable, Iterator
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np
import scipy.sparse as sp
import torch

from recproof import ops
from recproof.bench.setup import Setup, Shape, describe, sparse_bytes
from recproof.bench.timing import Case


def spmm(setup: Setup, shape: Shape) -> Iterator[Case]:
    matrix = shape.matrix
    if shape.name in ("ml-1m", "amazon", "large"):
        graph = sp.block_array([[None, matrix], [matrix.T, None]], format="csr")
        yield _spmm_case(setup, graph, shape.width, "graph")
    if shape.name != "large":
        width = {"ml-1m": 100, "amazon": 17}.get(shape.name, shape.width)
        yield _spmm_case(setup, matrix, width, "ratings")
        yield _transposed_case(setup, matrix, width)
    if shape.name == "douban":
        yield _spmm_case(setup, matrix[:128], 256, "minibatch")


def sampled_linear(setup: Setup, shape: Shape) -> Iterator[Case]:
    yield _sampled_case(setup, shape.matrix, shape.width)
    if shape.name == "douban":
        yield _sampled_case(setup, shape.matrix[:128], 250)


def _used(matrix: sp.csr_array) -> int:
    """How many columns store something."""
    return int(np.count_nonzero(np.bincount(matrix.indices)))


def _transposed_case(setup: Setup, matrix: sp.csr_array, width: int) -> Case:
    """The gradient of a product's dense side. No one gets the transpose ready-made."""
    dense, flipped = setup.normal(matrix.shape[0], width), setup.torch_csr(matrix).t()
    peers: dict[str, Callable[[], Any]] = {"torch CSC": partial(torch.mm, flipped, dense)}
    if not setup.cuda:
        peers["SciPy"] = partial(matrix.T.__matmul__, dense.numpy())
    ours = partial(ops.spmm, ops.CSR(matrix, setup.device), dense, transpose=True)
    least = sparse_bytes(matrix) + 4 * width * sum(matrix.shape)
    return Case(f"transposed, {describe(matrix)}, width {width}", ours, peers, least)


def _spmm_case(setup: Setup, matrix: sp.csr_array, width: int, name: str) -> Case:
    dense = setup.normal(matrix.shape[1], width)
    peers: dict[str, Callable[[], Any]] = {"torch CSR": partial(torch.mm, setup.torch_csr(matrix), dense)}
    if not setup.cuda:
        peers["SciPy"] = partial(matrix.__matmul__, dense.numpy())
    elif setup.cupy:
        on_card = import_module("cupyx.scipy.sparse").csr_matrix(sp.csr_matrix(matrix))
        peers["CuPy"] = partial(on_card.__matmul__, setup.cupy.asfortranarray(setup.cupy.asarray(dense)))
    ours = partial(ops.spmm, ops.CSR(matrix, setup.device), dense)
    least = sparse_bytes(matrix) + 4 * width * (matrix.shape[0] + _used(matrix))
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
    if matrix.shape[0] * matrix.shape[1] < 3e7:
        peers["torch dense"] = lambda: torch.addmm(bias, hidden, weight.T)[rows, cols]
    ours = partial(ops.sampled_linear, hidden, weight, bias, ops.CSR(matrix, setup.device))
    least = sparse_bytes(matrix) + hidden.nbytes + 4 * (width + 1) * _used(matrix)
    return Case(f"{describe(matrix)}, width {width}", ours, peers, least)
