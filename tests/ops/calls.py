"""One call of each primitive, for the tests that every primitive must pass. A new primitive adds a line here.

A line takes its arguments from the attributes of `Inputs`, which test_arguments.py replaces with awkward ones.
"""

import numpy as np

from recproof import ops
from recproof.ops import symmetric
from recproof.ops.cofactors import fit_cofactors
from recproof.ops.count_ranks import count_ranks, count_ranks_scores
from recproof.ops.densest_block import densest_block
from recproof.ops.nmf import fit_nmf
from recproof.ops.overlaps import overlap_totals, overlaps
from recproof.ops.sort_cells import sort_cells
from recproof.ops.sums import column_sums, row_sums
from recproof.ops.svd import fit_svd
from recproof.ops.transpose import transpose
from tests.ops.samples import host, normal, sparse


class Inputs:
    """Tensors on `device`, or NumPy arrays if that is None, and then torch is not imported."""

    def __init__(self, device, users=12, items=20, width=8, matrix=None):
        rng, self.device, self.leaves = np.random.default_rng(0), device, []

        def leaf(array):
            self.leaves.append(self.put(array).requires_grad_() if device else array)
            return self.leaves[-1]

        def numbers(limit, count):
            return self.put(rng.integers(max(limit, 1), size=count if limit else 0))

        self.matrix = self.csr = ops.CSR(sparse(users, items) if matrix is None else matrix, device)
        self.groups, nnz = ops.CSR(sparse(5, users, 0.4), device), self.matrix.nnz
        self.rows, self.columns, self.labels = numbers(users, users), numbers(items, 7), numbers(3, users)
        self.pair_rows, self.pair_columns = numbers(users, nnz), numbers(items, nnz)
        self.hidden, self.weight, self.bias, self.scores, self.mix, self.values = (
            leaf(normal(*shape, seed=sum(shape)))
            for shape in [(users, width), (items, width), (items,), (users, items), (4,), (nnz,)]
        )
        self.reliable, self.noisy = (leaf(rng.random((width, items), np.float32) / 2) for _ in range(2))
        self.entry_weights, self.user_weights, self.item_weights, self.criteria, self.centers, self.table = (
            self.put(rng.random(shape, np.float32))
            for shape in [nnz, users, items, (2, nnz), (3, items), (users + items, width)]
        )
        self.shape, self.users, self.clusters = (users, items), users, min(100, max(1, users // 3))
        self.k, self.steps, self.seed, self.share = 5, 3, 3, 0.02
        self.strategy, self.metric, self.kind, self.rule = "average", "pearson", "mse", "dempster"

    def put(self, array):
        if self.device is None:
            return array
        import torch

        return torch.tensor(array, device=self.device)


DISTANCE = ops.Similarity("euclidean", min_overlap=1)
CALLS = {
    "aggregate": lambda x: ops.aggregate(x.scores, x.groups, x.strategy),
    "aggregate-approval": lambda x: ops.aggregate(x.scores, x.groups, "approval", threshold=x.share),
    "aggregate-borda": lambda x: ops.aggregate(x.scores, x.groups, "borda"),
    "aggregate-copeland": lambda x: ops.aggregate(x.scores, x.groups, "copeland", candidates=x.columns),
    "aggregate-most-respected": lambda x: ops.aggregate(x.scores, x.groups, "most-respected"),
    "aggregate-simple-count": lambda x: ops.aggregate(x.scores, x.groups, "simple-count", rated=x.matrix),
    "kmeans": lambda x: ops.kmeans(x.matrix, x.clusters, max_iter=8, seed=x.seed),
    "kmeans-init": lambda x: ops.kmeans(x.matrix, 3, init=x.centers, max_iter=x.steps),
    "combine_evidence": lambda x: ops.combine_evidence(x.reliable, x.noisy, rule=x.rule).confidence,
    "dst_confidence": lambda x: (ops.dst_confidence(x.matrix), ops.dst_confidence(x.matrix, rows=x.rows)),
    "count_ranks": lambda x: count_ranks(x.hidden, x.weight, x.columns, x.k, exclude=x.matrix),
    "count_ranks_scores": lambda x: count_ranks_scores(x.scores, x.columns, exclude=x.matrix),
    "dense": lambda x: x.csr.dense(x.rows),
    "mixture_noise": lambda x: ops.mixture_noise(x.shape, x.mix, std=x.share, seed=x.seed),
    "masked_loss": lambda x: ops.masked_loss(x.scores, x.matrix, kind=x.kind, unobserved_weight=x.share, rows=x.rows),
    "masked_linear_loss": lambda x: ops.masked_linear_loss(
        x.hidden, x.weight, x.bias, x.matrix, kind=x.kind, weights=x.entry_weights, rows=x.rows
    ),
    "pair_dots": lambda x: ops.pair_dots(x.hidden, x.weight, x.pair_rows, x.pair_columns),
    "pair_spmm": lambda x: ops.pair_spmm(x.values, x.weight, x.pair_rows, x.pair_columns, x.users),
    "sample_pairs": lambda x: ops.sample_pairs(x.matrix, batches=x.steps, negatives=2, seed=x.seed),
    "neighbors": lambda x: ops.neighbors(x.matrix, x.k, metric=x.metric),
    "neighbors-criteria": lambda x: ops.neighbors(x.matrix, x.k, metric=DISTANCE, criteria=x.criteria),
    "knn_predict": lambda x: ops.knn_predict(x.matrix, x.rows, k=x.k, metric=x.metric),
    "knn_predict-pairs": lambda x: ops.knn_predict(
        x.matrix, pairs=(x.pair_rows, x.pair_columns), criteria=x.criteria, per_criterion=True
    ),
    "sampled_linear": lambda x: ops.sampled_linear(x.hidden, x.weight, x.bias, x.matrix),
    "spmm": lambda x: ops.spmm(x.csr.with_values(x.values), x.weight),
    "spmm-rows": lambda x: ops.spmm(x.matrix, x.weight, rows=x.rows),
    "spmm-transposed": lambda x: ops.spmm(x.matrix, x.hidden, transpose=True),
    "top_k": lambda x: ops.top_k(x.hidden, x.weight, x.k, exclude=x.matrix),
    "top_k_scores": lambda x: ops.top_k_scores(x.scores, x.k, exclude=x.matrix),
}


def _adam_factors(x):
    from recproof.ops.adam_factors import adam_factors  # imports torch

    return adam_factors(x.matrix, x.table, 1, x.rows, rate=x.share, decay=0, betas=(0.9, 0.99), epsilon=1e-8)


# These take NumPy arrays, and are no operators of torch's.
NUMPY_CALLS = {
    "adam_factors": _adam_factors,
    "aggregate-labels": lambda x: ops.aggregate(x.scores, x.labels, x.strategy, candidates=x.columns),
    "densest_block": lambda x: densest_block(x.matrix, x.item_weights),
    "fit_cofactors": lambda x: fit_cofactors(x.matrix, x.csr, factors=x.k, epochs=x.steps, rate=x.share, seed=x.seed),
    "fit_nmf": lambda x: fit_nmf(
        x.matrix, weights=x.entry_weights, factors=x.k, epochs=x.steps, penalty=x.share, seed=x.seed
    ),
    "fit_svd": lambda x: fit_svd(
        x.matrix, weights=x.entry_weights, factors=x.k, epochs=x.steps, rate=x.share, seed=x.seed
    ),
    "overlaps": lambda x: (overlaps(x.matrix, x.steps, x.user_weights).toarray(), overlap_totals(x.matrix)),
    "sort_cells": lambda x: sort_cells(x.pair_rows, x.pair_columns, x.shape),
    "sums": lambda x: (row_sums(x.matrix, x.item_weights), column_sums(x.matrix, x.user_weights, x.entry_weights)),
    "symmetric": lambda x: symmetric.product(symmetric.outer(x.hidden), x.hidden),
    "take": lambda x: x.csr.take(x.rows).dense(),
    "transpose": lambda x: transpose(x.matrix).toarray(),
}
EVERY_CALL = CALLS | NUMPY_CALLS


def outcome(call, inputs):
    """A call's outputs, then its gradients."""
    outputs = call(inputs)
    outputs = list(outputs) if isinstance(outputs, tuple) else [outputs]
    if getattr(last := outputs[-1], "requires_grad", False):
        import torch

        grads = torch.autograd.grad(last, inputs.leaves, last.detach().nan_to_num(0, 0, 0).cos(), allow_unused=True)
        outputs += [grad for grad in grads if grad is not None]
    return [output.detach() if hasattr(output, "detach") else np.asarray(output) for output in outputs]


def same(first, second):
    return all(np.array_equal(host(a), host(b)) for a, b in zip(first, second, strict=True))


if __name__ == "__main__":  # what `make gpu-check` runs under compute-sanitizer
    for shape in [(12, 20, 8), (70, 1300, 37), (2100, 40, 64)]:
        for call in CALLS.values():
            host(outcome(call, Inputs("cuda", *shape))[-1])
