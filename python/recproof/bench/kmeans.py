"""k-means against Lloyd's algorithm on torch's sparse and dense products."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import scipy.sparse as sp
import torch

from recproof import ops
from recproof.bench.setup import Setup, Shape, describe, sparse_bytes
from recproof.bench.timing import Case

STEPS = 10
CLUSTERS = {"tiny": 3, "douban": 13, "amazon": 20, "heavy-user": 7, "heavy-item": 33, "large": 256}


def kmeans(setup: Setup, shape: Shape) -> Iterator[Case]:
    matrix, users = shape.matrix, shape.matrix.shape[0]
    if shape.name in CLUSTERS:
        yield _case(setup, matrix, min(CLUSTERS[shape.name], max(2, users // 8)))
        return
    yield _case(setup, matrix, max(2, users // 100))
    yield _case(setup, matrix, users // 10)
    yield _case(setup, matrix, max(2, users // 100), seeded=True)
    if setup.cuda:
        yield _case(setup, matrix, users // 10, seeded=True)


def random_rows(matrix: sp.csr_array, count: int) -> np.ndarray:
    return matrix[np.random.default_rng(0).choice(matrix.shape[0], count, replace=False)].toarray()


def same_inertia(ours: Any, theirs: Any, tolerance: float = 2e-3) -> None:
    """Rounding breaks a few ties differently, so two clusterings are compared by their inertia."""
    np.testing.assert_allclose(float(ours[2]), float(theirs), rtol=tolerance)


def _case(setup: Setup, matrix: sp.csr_array, k: int, seeded: bool = False) -> Case:
    (rows, cols), values = setup.cells(matrix), setup.tensor(matrix.data)
    norms = torch.zeros(matrix.shape[0], device=setup.device).index_add_(0, rows, values.square())
    start = setup.tensor(random_rows(matrix, k))
    forms = {"torch CSR": setup.torch_csr(matrix)}
    if seeded or (setup.cuda and matrix.shape[0] * matrix.shape[1] < 2e8):
        dense = setup.tensor(matrix.toarray())
        forms |= {"torch dense": dense} if setup.cuda else {}

    def draw(points: torch.Tensor) -> torch.Tensor:
        centers, weights = torch.empty_like(start), torch.ones_like(norms)
        generator = torch.Generator(setup.device).manual_seed(0)
        for c in range(k):
            row = (weights / torch.empty_like(norms).exponential_(generator=generator)).argmax(0, keepdim=True)
            centers[c : c + 1] = dense[row]
            distances = torch.addmv(norms + norms[row], points, centers[c], alpha=-2)
            weights = torch.minimum(weights, distances) if c else distances
        return centers

    def update(labels: torch.Tensor, centers: torch.Tensor) -> torch.Tensor:
        sums = centers.new_zeros(centers.numel()).index_add_(0, cols * k + labels[rows], values)
        sizes = centers.new_zeros(k).index_add_(0, labels, torch.ones_like(norms))
        return torch.where(sizes > 0, sums.view(-1, k) / sizes, centers)

    def lloyd(points: torch.Tensor, update: Callable[..., torch.Tensor]) -> torch.Tensor:
        centers, before = (draw(points) if seeded else start).T.contiguous(), None
        for step in range(STEPS + 1):
            scores, labels = torch.addmm(centers.square().sum(0), points, centers, alpha=-2).min(1)
            if step == STEPS or (before is not None and torch.equal(labels, before)):
                break
            centers, before = update(labels, centers), labels
        return (scores + norms).sum()

    peers: dict[str, Callable[[], Any]] = {}
    for name, points in forms.items():
        peers |= setup.in_torch(name, update, partial(lloyd, points))
    init = "k-means++" if seeded else start
    ours = partial(ops.kmeans, ops.CSR(matrix, setup.device), k, init=init, max_iter=STEPS, seed=0)
    name = f"{describe(matrix)}, {k} clusters, {'k-means++ and ' * seeded}{STEPS} steps"
    check = partial(same_inertia, tolerance=0.2) if seeded else same_inertia  # the two sides draw different starts
    return Case(name, ours, peers, sparse_bytes(matrix) + start.nbytes, check)
