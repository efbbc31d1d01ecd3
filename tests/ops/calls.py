"""One call of each primitive, for the tests that every primitive must pass. A new primitive adds a line here."""

import numpy as np
import torch

from recproof import ops
from tests.ops.samples import normal, sparse


class Inputs:
    def __init__(self, device, users=12, items=20, width=8):
        def leaf(*shape):
            return torch.tensor(normal(*shape, seed=sum(shape)), device=device, requires_grad=True)

        self.matrix = ops.CSR(sparse(users, items), device=device)
        self.groups = ops.CSR(sparse(5, users, 0.4), device=device)
        self.rows = torch.tensor(np.random.default_rng(0).integers(users, size=users), device=device)
        cells = np.random.default_rng(0).integers([[users], [items]], size=(2, self.matrix.nnz))
        self.pairs = torch.tensor(cells, device=device).unbind()
        self.hidden, self.weight, self.bias = leaf(users, width), leaf(items, width), leaf(items)
        self.scores, self.mix, self.values = leaf(users, items), leaf(4), leaf(self.matrix.nnz)
        self.leaves = self.hidden, self.weight, self.bias, self.scores, self.mix, self.values


CALLS = {
    "aggregate": lambda x: ops.aggregate(x.scores, x.groups, "average"),
    "aggregate-borda": lambda x: ops.aggregate(x.scores, x.groups, "borda"),
    "aggregate-most-respected": lambda x: ops.aggregate(x.scores, x.groups, "most-respected"),
    "kmeans": lambda x: ops.kmeans(x.matrix, min(100, x.matrix.shape[0] // 3), max_iter=8, seed=3),
    "combine_evidence": lambda x: ops.combine_evidence(x.weight.T.sigmoid() / 2, x.weight.T.cos() ** 2 / 2).confidence,
    "dst_confidence": lambda x: (ops.dst_confidence(x.matrix), ops.dst_confidence(x.matrix, rows=x.rows)),
    "dense": lambda x: x.matrix.dense(x.rows),
    "mixture_noise": lambda x: ops.mixture_noise(x.scores.shape, x.mix, seed=3),
    "masked_loss": lambda x: ops.masked_loss(x.scores, x.matrix, unobserved_weight=0.2, rows=x.rows),
    "masked_linear_loss": lambda x: ops.masked_linear_loss(x.hidden, x.weight, x.bias, x.matrix, rows=x.rows),
    "pair_dots": lambda x: ops.pair_dots(x.hidden, x.weight, *x.pairs),
    "pair_spmm": lambda x: ops.pair_spmm(x.values, x.weight, *x.pairs, x.matrix.shape[0]),
    "sample_pairs": lambda x: ops.sample_pairs(x.matrix, batches=3, negatives=2, seed=3),
    "neighbors": lambda x: ops.neighbors(x.matrix, 5),
    "knn_predict": lambda x: ops.knn_predict(x.matrix, x.rows, k=3),
    "sampled_linear": lambda x: ops.sampled_linear(x.hidden, x.weight, x.bias, x.matrix),
    "spmm": lambda x: ops.spmm(x.matrix.with_values(x.values), x.weight),
    "spmm-rows": lambda x: ops.spmm(x.matrix, x.weight, rows=x.rows),
    "top_k": lambda x: ops.top_k(x.hidden.detach(), x.weight.detach(), 5, exclude=x.matrix),
    "top_k_scores": lambda x: ops.top_k_scores(x.scores.detach(), 5, exclude=x.matrix),
}


def outcome(call, inputs):
    """A call's outputs, then its gradients."""
    outputs = call(inputs)
    outputs = list(outputs) if isinstance(outputs, tuple) else [outputs]
    if outputs[0].requires_grad:
        grads = torch.autograd.grad(outputs[0], inputs.leaves, outputs[0].detach().cos(), allow_unused=True)
        outputs += [grad for grad in grads if grad is not None]
    return [output.detach() for output in outputs]


def same(first, second):
    return all(torch.equal(a, b) for a, b in zip(first, second, strict=True))


if __name__ == "__main__":  # what `make gpu-check` runs under compute-sanitizer
    for shape in [(12, 20, 8), (70, 1300, 37), (2100, 40, 64)]:
        for call in CALLS.values():
            outcome(call, Inputs("cuda", *shape))
    torch.cuda.synchronize()
