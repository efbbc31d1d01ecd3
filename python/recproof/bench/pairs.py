"""sample_pairs, pair_dots and pair_spmm against torch's indexing."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import scipy.sparse as sp
import torch

from recproof import ops
from recproof.bench.setup import Setup, Shape, describe, sparse_bytes
from recproof.bench.timing import Case, host


def sample_pairs(setup: Setup, shape: Shape) -> Iterator[Case]:
    if shape.name == "douban":
        yield _sampling_case(setup, shape.matrix[:500], 4)
    else:
        yield _sampling_case(setup, shape.matrix, 1)


def pair_dots(setup: Setup, shape: Shape) -> Iterator[Case]:
    return (_dots_case(setup, *batch) for batch in _batches(setup, shape))


def pair_spmm(setup: Setup, shape: Shape) -> Iterator[Case]:
    return (_spmm_case(setup, *batch) for batch in _batches(setup, shape))


def _sampling_case(setup: Setup, matrix: sp.csr_array, negatives: int) -> Case:
    (rows, cols), (users, items) = setup.cells(matrix), matrix.shape
    stored = rows * items + cols
    small = users * items < 1e9
    mask = torch.zeros(users * items if small else 0, dtype=torch.bool, device=setup.device)
    if small:
        mask[stored] = True

    def taken(cells: torch.Tensor) -> torch.Tensor:
        return mask[cells] if small else stored[torch.searchsorted(stored, cells).clamp_(max=len(stored) - 1)] == cells

    def by_rejection() -> tuple[torch.Tensor, torch.Tensor]:
        order = torch.randperm(matrix.nnz, device=setup.device)
        owners = rows[order].repeat(negatives)
        drawn = torch.randint_like(owners, items)
        again = taken(owners * items + drawn).nonzero()[:, 0]
        while len(again := again[~full[owners[again]]]):
            drawn[again] = torch.randint_like(again, items)
            again = again[taken(owners[again] * items + drawn[again])]
        return torch.cat([owners[: matrix.nnz], owners]), torch.cat([cols[order], drawn])

    def check(*results: Any) -> None:
        for result in results:
            owners, drawn = (setup.tensor(host(index).reshape(1 + negatives, -1)).long() for index in result)
            cells = owners * items + drawn
            if not torch.equal(cells[0].sort().values, stored) or taken(cells[1:][~full[owners[1:]]]).any():
                raise AssertionError("a sample misses a stored entry, or has one among its negatives")

    full = setup.tensor(np.diff(matrix.indptr) == items)
    ours = partial(ops.sample_pairs, ops.CSR(matrix, setup.device), negatives=negatives)
    peers: dict[str, Callable[[], Any]] = {f"torch rejection, {'dense mask' if small else 'search'}": by_rejection}
    least = sparse_bytes(matrix) // 2 + 8 * (1 + negatives) * matrix.nnz
    return Case(f"{describe(matrix)}, {negatives} per entry", ours, peers, least, check)


def _batches(setup: Setup, shape: Shape) -> Iterator[tuple[torch.Tensor, torch.Tensor, torch.Tensor, torch.Tensor]]:
    """Two tables, and the rows and columns of a training batch on them."""
    matrix, width = shape.matrix, 100 if shape.name == "amazon" else shape.width
    for batches in [200, 16] if shape.name == "ml-1m" else [16]:
        rows, cols = (index[0].flatten() for index in ops.sample_pairs(matrix, batches=batches, seed=0))
        tables = setup.normal(matrix.shape[0], width), setup.normal(matrix.shape[1], width)
        yield *tables, setup.tensor(rows), setup.tensor(cols.clip(0))


def _label(left: torch.Tensor, right: torch.Tensor, rows: torch.Tensor) -> str:
    return f"{len(rows):,} pairs of {len(left):,} x {len(right):,}, width {left.shape[1]}"


def _dots_case(setup: Setup, left: torch.Tensor, right: torch.Tensor, rows: torch.Tensor, cols: torch.Tensor) -> Case:
    peers = setup.in_torch("torch gather", lambda: left.index_select(0, rows).mul_(right.index_select(0, cols)).sum(1))
    least = 12 * len(rows) + 4 * left.shape[1] * (len(rows.unique()) + len(cols.unique()))
    return Case(_label(left, right, rows), partial(ops.pair_dots, left, right, rows, cols), peers, least)


def _spmm_case(setup: Setup, left: torch.Tensor, right: torch.Tensor, rows: torch.Tensor, cols: torch.Tensor) -> Case:
    """The gradient of `right`, whose rows come in no order."""
    values, long_cols = setup.normal(len(rows)), cols.long()

    def index_add() -> torch.Tensor:
        return torch.zeros_like(right).index_add_(0, long_cols, left.index_select(0, rows).mul_(values[:, None]))

    peers = setup.in_torch("torch index_add", index_add)
    if not setup.cuda:
        matrix = sp.coo_array((values.numpy(), (cols.numpy(), rows.numpy())), (len(right), len(left)))
        peers["SciPy COO"] = partial(matrix.__matmul__, left.numpy())
    least = 12 * len(rows) + 4 * left.shape[1] * len(rows.unique()) + right.nbytes
    return Case(_label(left, right, rows), partial(ops.pair_spmm, values, left, cols, rows, len(right)), peers, least)
