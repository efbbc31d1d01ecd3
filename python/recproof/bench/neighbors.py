"""Neighbors and their predictions, against matrix products in torch and SciPy."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import scipy.sparse as sp
import torch

from recproof import ops
from recproof.bench.setup import Setup, Shape, describe, sparse_bytes
from recproof.bench.timing import Case, assert_agree, host

K = 50
MIN_OVERLAP = 3
# Where every pair of users shares an item, the work grows with the square of their number.
MOST_ROWS = {"amazon": 20_000, "heavy-item": 4000, "large": 45_000}


def neighbors(setup: Setup, shape: Shape) -> Iterator[Case]:
    whole = setup.cuda and shape.name == "amazon"
    matrix = shape.matrix if whole else shape.matrix[: MOST_ROWS.get(shape.name)]
    yield _neighbors_case(setup, matrix, "cosine", _k(shape))
    if shape.name in ("ml-1m", "douban"):
        yield _neighbors_case(setup, matrix, "pearson", _k(shape))


def knn_predict(setup: Setup, shape: Shape) -> Iterator[Case]:
    if shape.name == "ml-1m":
        yield _predict_case(setup, setup.synthetic(1808, 1471, 50_000), "pearson", K, 1808)
    if shape.name != "large":
        users = (8192 if shape.name == "ml-1m" else 2048) if setup.cuda else 64 if shape.name == "ml-1m" else 16
        yield _predict_case(setup, shape.matrix, "pearson", _k(shape), users)


def _k(shape: Shape) -> int:
    return shape.k if shape.name in ("tiny", "heavy-user") else K


def nearly_all_agree(ours: Any, theirs: Any) -> None:
    """Rounding may swap two raters who nearly tie at the k-th place, which moves that one prediction."""
    share = (np.abs(host(ours) - host(theirs)) < 1e-4).mean()
    if not share >= 0.999:
        raise AssertionError(f"only {share:.2%} of the predictions agree")


class Products:
    """Similarities from matrix products, for a batch of rows at a time. Only the products are timed."""

    def __init__(self, setup: Setup, matrix: sp.csr_array, metric: str, dense: bool) -> None:
        self.rows, self.metric, self.device = matrix.shape[0], metric, setup.device
        self.step = _step(setup, matrix)
        counts = np.diff(matrix.indptr)
        self.means = matrix.sum(axis=1, dtype=float) / np.maximum(counts, 1)
        self.centered = _like(matrix, matrix.data - self.means.repeat(counts))
        parts = [_unit_rows(matrix)]
        if metric == "pearson":
            parts = [self.centered, self.centered.power(2), _like(matrix, np.ones(matrix.nnz))]
        self.queries = [ops.CSR(part, setup.device) for part in parts]
        self.parts = [query.dense() for query in self.queries] if dense else [setup.torch_csr(part) for part in parts]

    def batches(self, count: int) -> Iterator[torch.Tensor]:
        """All rows x a batch of the first `count`, with 0 for a row and itself."""
        for first in range(0, count, self.step):
            rows = torch.arange(first, min(first + self.step, count), device=self.device)
            batch = [query.dense(rows).T.contiguous() for query in self.queries]
            found = self.parts[0] @ batch[0]
            if self.metric == "pearson":
                (_, squares, ones), (_, own_squares, own_ones) = self.parts, batch
                found *= ((squares @ own_ones) * (ones @ own_squares)).rsqrt_()
                found = found.where((ones @ own_ones >= MIN_OVERLAP) & (found.abs() >= 1e-6), 0).clamp_(-1, 1)
            found.diagonal(-first).zero_()
            yield found


def _step(setup: Setup, matrix: sp.csr_array) -> int:
    """The rows in a batch, whose dense form and similarities stay in a CPU's cache or fill a GPU."""
    return max(64, (2**28 if setup.cuda else 2**21) // max(matrix.shape))


def _like(matrix: sp.csr_array, values: np.ndarray) -> sp.csr_array:
    return sp.csr_array((values.astype(np.float32), matrix.indices, matrix.indptr), matrix.shape)


def _unit_rows(matrix: sp.csr_array) -> sp.csr_array:
    norms = np.sqrt(matrix.power(2).sum(axis=1)).clip(1e-30)
    return _like(matrix, matrix.data / norms.repeat(np.diff(matrix.indptr)))


def _torch_peers(
    setup: Setup, matrix: sp.csr_array, metric: str, peer: Callable[[Products], Any]
) -> dict[str, Callable[[], Any]]:
    """Dense products can win only on a GPU, and only where the matrix is small."""
    forms = {"torch, sparse x dense": False}
    if setup.cuda and matrix.shape[0] * matrix.shape[1] < 2**28:
        forms["torch, dense"] = True
    return {name: partial(peer, Products(setup, matrix, metric, dense)) for name, dense in forms.items()}


def _neighbors_case(setup: Setup, matrix: sp.csr_array, metric: str, k: int) -> Case:
    """On the CPU, torch's dense products cost the same for each batch of rows, so they are timed on two batches."""
    rows = matrix.shape[0]
    k, sample = min(k, rows), rows if setup.cuda else min(rows, 2 * _step(setup, matrix))

    def in_torch(products: Products) -> torch.Tensor:
        return torch.cat([batch.T.contiguous().topk(k).values for batch in products.batches(sample)])

    co_ratings = np.square(np.bincount(matrix.indices)).sum()
    if metric == "cosine" and not setup.cuda and co_ratings < 0.004 * rows * (matrix.nnz + 20 * rows):
        peers: dict[str, Callable[[], Any]] = {"SciPy": partial(_sparse_products, _unit_rows(matrix), k)}
        sample = rows
    else:
        peers = _torch_peers(setup, matrix, metric, in_torch)
    return Case(
        f"{describe(matrix)}, {metric}, top {k}",
        partial(ops.neighbors, ops.CSR(matrix, setup.device), k, metric=metric),
        peers,
        sparse_bytes(matrix) + 12 * rows * k,
        # The peers keep zeros, which come before negative similarities.
        lambda ours, theirs: assert_agree(ours[1][:sample].clamp(min=0), theirs.clip(min=0)),
        sample / rows,
    )


def _sparse_products(unit: sp.csr_array, k: int) -> np.ndarray:
    flipped, best = unit.T.tocsr(), np.zeros((unit.shape[0], k + 1), np.float32)
    for first in range(0, unit.shape[0], 256):
        batch = unit[first : first + 256] @ flipped
        for row, values in enumerate(np.split(batch.data, batch.indptr[1:-1]), first):
            top = np.partition(values, -k - 1)[-k - 1 :] if len(values) > k + 1 else values
            best[row, : len(top)] = top
    return np.sort(best)[:, -2::-1].copy()  # the largest is the row itself


def _predict_case(setup: Setup, matrix: sp.csr_array, metric: str, k: int, users: int) -> Case:
    users, flipped = min(users, matrix.shape[0]), matrix.tocsc()
    crowded = np.flatnonzero(np.diff(flipped.indptr) > k)
    raters = setup.tensor(flipped.indices).long()
    spans = [slice(*flipped.indptr[item : item + 2]) for item in crowded]

    def peer(products: Products) -> Callable[[], torch.Tensor]:
        """Two products serve the items with at most k raters. Each of the others takes a topk over its raters."""
        by_item, means = products.centered.T.tocsr(), setup.tensor(products.means).float()
        centered, ones = setup.torch_csr(by_item), setup.torch_csr(_like(by_item, np.ones(matrix.nnz)))
        deviations = centered.values()

        def shifts(batch: torch.Tensor) -> torch.Tensor:
            weights = batch.clamp_(min=0)
            sums, totals, weights = centered @ weights, ones @ weights, weights.T.contiguous()
            # A similarity's bits and the rater's index make one key, so that ties go to the lower index.
            keys = weights.view(torch.int32).long() << 32 | torch.arange(matrix.shape[0], device=setup.device).flip(0)
            for item, span in zip(crowded, spans, strict=True):
                best, places = keys[:, raters[span]].topk(k, sorted=False)
                chosen = (best >> 32).int().view(torch.float32)
                sums[item], totals[item] = (chosen * deviations[span][places]).sum(1), chosen.sum(1)
            return (sums / totals).nan_to_num_(0).T

        return lambda: torch.cat([shifts(batch) for batch in products.batches(users)]).add_(means[:users, None])

    return Case(
        f"{describe(matrix)}, {metric}, k {k}, {users:,} users",
        partial(ops.knn_predict, ops.CSR(matrix, setup.device), setup.tensor(np.arange(users)), k=k, metric=metric),
        {name: make() for name, make in _torch_peers(setup, matrix, metric, peer).items()},
        sparse_bytes(matrix) + 4 * users * matrix.shape[1],
        nearly_all_agree,
    )
