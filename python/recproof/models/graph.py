"""The graph of users and the items that they rated, for the models that pass messages over it."""

from typing import Any

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor

from recproof import ops
from recproof.data import Ratings
from recproof.models.sampled import SampledModel


def adjacency(ratings: Ratings) -> sp.csr_array:
    """D^(-1/2) A D^(-1/2), over the users and then the items, where A has a 1 for each rating in both directions."""
    degrees = ratings.user_counts[ratings.rows] * ratings.item_counts[ratings.matrix.indices]
    edges: Any = ratings.with_values(1 / np.sqrt(degrees, dtype=np.float32)).matrix
    empty: list[Any] = [sp.csr_array((size, size), dtype=np.float32) for size in ratings.shape]
    return sp.block_array([[empty[0], edges], [edges.T.tocsr(), empty[1]]], format="csr")


class _SymmetricProduct(torch.autograd.Function):
    """`ops.spmm` for a matrix that is its own transpose, so that the backward pass walks its rows too."""

    @staticmethod
    def forward(ctx: Any, matrix: ops.CSR, dense: Tensor) -> Tensor:
        ctx.matrix = matrix
        return ops.spmm(matrix, dense)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[None, Tensor]:
        return None, _SymmetricProduct.apply(ctx.matrix, grad)


class GraphModel(SampledModel):
    """A subclass's `_vectors` takes the embeddings `layers` steps along the graph, with `_propagate`."""

    layers: int = 2

    def __post_init__(self) -> None:
        super().__post_init__()
        self.require_positive("layers")

    def memory(self, users: int, items: int, ratings: int) -> int:
        return super().memory(users, items, ratings) + 64 * (users + items) * self.rank * self.layers + 64 * ratings

    def _load(self, ratings: Ratings) -> None:
        super()._load(ratings)
        self.graph = ops.CSR(adjacency(ratings), device=self.device)

    def _propagate(self, vectors: Tensor) -> Tensor:
        return _SymmetricProduct.apply(self.graph, vectors)
