"""The Dempster-Shafer primitives against the same formulas in NumPy and torch."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import scipy.sparse as sp
import torch

from recproof import ops
from recproof.bench.setup import Setup, Shape, describe, sparse_bytes
from recproof.bench.timing import Case

# Sources x ratings. Masses have no pattern, so a shape only sets the size.
MASSES = {"tiny": (2, 10), "ml-1m": (3, 1_000_000), "douban": (7, 20_001), "large": (3, 25_000_000)}


def dst_confidence(setup: Setup, shape: Shape) -> Iterator[Case]:
    yield _confidence_case(setup, shape.matrix)


def combine_evidence(setup: Setup, shape: Shape) -> Iterator[Case]:
    if shape.name in MASSES:
        sources, count = MASSES[shape.name]
        yield _combination_case(setup, sources, setup.size(count))


def _min_max(x: Any) -> Any:
    return (x - x.min()) / (x.max() - x.min())


def _item_terms(count: Any, total: Any, squares: Any, users: int) -> tuple[Any, Any]:
    raters = count.clip(1)
    p, v = count / users, _min_max(squares / raters - (total / raters) ** 2)
    return p * v, p + v - 2 * p * v


def _confidence_case(setup: Setup, matrix: sp.csr_array) -> Case:
    (users, items), (rows, cols), values = matrix.shape, setup.cells(matrix), setup.tensor(matrix.data)
    lengths, indices = setup.tensor(np.diff(matrix.indptr)), matrix.indices.astype(np.intp)

    def in_numpy() -> np.ndarray:
        count, total, squares = (
            np.bincount(indices, weights, items) for weights in (None, matrix.data, matrix.data**2)
        )
        base, slope = (term.astype(np.float32) for term in _item_terms(count, total, squares, users))
        counts = np.diff(matrix.indptr)
        return base.take(indices) + slope.take(indices) * np.repeat(_min_max(counts).astype(np.float32), counts)

    def in_torch() -> torch.Tensor:
        count, total, squares = (values.new_zeros(items).index_add_(0, cols, values**power) for power in range(3))
        base, slope = _item_terms(count, total, squares, users)
        return base[cols] + slope[cols] * _min_max(lengths)[rows]

    peers = setup.in_torch("torch", in_torch) | ({} if setup.cuda else {"NumPy": in_numpy})
    ours = partial(ops.dst_confidence, ops.CSR(matrix, setup.device) if setup.cuda else matrix)
    return Case(describe(matrix), ours, peers, sparse_bytes(matrix) + 4 * matrix.nnz)


def _dempster(reliable: Any, noisy: Any) -> tuple[Any, ...]:
    not_noisy = 1 - noisy
    either = (not_noisy - reliable).prod(0)
    for_reliable, for_noisy = not_noisy.prod(0) - either, (1 - reliable).prod(0) - either
    agreed = for_reliable + for_noisy + either
    for_reliable, for_noisy, either = for_reliable / agreed, for_noisy / agreed, either / agreed
    return for_reliable, for_noisy, either, for_reliable + either / 2, 1 - agreed


def _combination_case(setup: Setup, sources: int, count: int) -> Case:
    tensors = tuple(setup.normal(2, sources, count).sigmoid() / 2)
    arrays = tensors if setup.cuda else tuple(masses.numpy() for masses in tensors)
    peers = setup.in_torch("torch", lambda: _dempster(*tensors))
    if not setup.cuda:
        peers["NumPy"] = partial(_dempster, *arrays)
    elif setup.cupy:
        peers["CuPy"] = partial(_dempster, *map(setup.cupy.asarray, tensors))
    return Case(f"{sources} x {count:,}", partial(ops.combine_evidence, *arrays), peers, 4 * count * (2 * sources + 5))
