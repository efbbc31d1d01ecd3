"""Neural matrix factorization (He and others, 2017)."""

from itertools import pairwise, starmap
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import softplus

from recproof import nn, ops
from recproof.models.sampled import Embeddings, SampledModel

# How many hidden values scoring holds at once: what stays in a core's cache, or what keeps a GPU busy.
SCORING_CELLS = {"cpu": 1 << 17, "cuda": 1 << 26}


class _PairSums(torch.autograd.Function):
    """`left[rows] + right[cols]`, with gradients that are summed in a fixed order."""

    @staticmethod
    def forward(ctx: Any, left: Tensor, right: Tensor, rows: Tensor, cols: Tensor) -> Tensor:
        ctx.save_for_backward(rows, cols)
        ctx.counts = len(left), len(right)
        return left.index_select(0, rows).add_(right.index_select(0, cols))

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        ones, each = grad.new_ones(len(grad)), torch.arange(len(grad), dtype=torch.int32, device=grad.device)
        sides = zip(ctx.saved_tensors, ctx.counts, strict=True)
        return *(ops.pair_spmm(ones, grad, index, each, count) for index, count in sides), None, None


class Network(Embeddings):
    """The tower's first layer is a sum over its two embeddings, so it runs once per user and item, not per pair."""

    def __init__(self, model: "NeuMF") -> None:
        super().__init__(sum(model.shape), model.rank + model.tower_rank, model.init_std)
        self.shape, self.ranks = model.shape, [model.rank, model.tower_rank]
        self.product_weight = torch.nn.Parameter(torch.ones(model.rank))
        self.from_user = torch.nn.Linear(model.tower_rank, model.widths[0])
        self.from_item = torch.nn.Linear(model.tower_rank, model.widths[0], bias=False)
        self.tower: Any = torch.nn.ModuleList(starmap(torch.nn.Linear, pairwise([*model.widths, 1])))
        self.dropout = nn.Dropout(model.dropout)

    def sides(self) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """The users' and the items' factors, then their shares of the tower's first layer."""
        (p, user_inputs), (q, item_inputs) = (side.split(self.ranks, 1) for side in self.table.split(self.shape))
        return p * self.product_weight, q, self.from_user(user_inputs), self.from_item(item_inputs)

    def climb(self, hidden: Tensor) -> Tensor:
        """The tower above its first activation, on a column per pair: narrow layers run faster that way."""
        for depth, layer in enumerate(self.tower):
            hidden = torch.addmm(layer.bias[:, None], layer.weight, self.dropout(hidden.relu_()) if depth else hidden)
        return hidden

    def forward(self, users: Tensor, items: Tensor) -> Tensor:
        p, q, a, b = self.sides()
        first = self.dropout(_PairSums.apply(a, b, users.flatten(), items.flatten()).relu_())
        return ops.pair_dots(p, q, users, items) + self.climb(first.T).view(users.shape)


class NeuMF(SampledModel):
    """Scores w . [p_u * q_i ; MLP([p'_u ; q'_i])] + b, trained by binary cross-entropy on rated and sampled items.

    p and q have `rank` columns, p' and q' have `tower_rank`, and the MLP has ReLU layers of `widths`.
    """

    tower_rank: int = 16
    widths: tuple[int, ...] = (16, 8)
    dropout: float = 0.0
    negatives: int = 3
    rate: float = 0.03
    penalty: float = 0.02

    validated_cells = 1 << 23

    def __post_init__(self) -> None:
        super().__post_init__()
        self.require(min((self.tower_rank, *self.widths)) > 0 and bool(self.widths), "the tower needs positive widths")
        self.require(0 <= self.dropout < 1, "dropout must be at least 0 and below 1")

    def memory(self, users: int, items: int, ratings: int) -> int:
        pairs = ratings // self._steps(max(ratings, 1)) * (1 + self.negatives)
        tower = 48 * (users + items) * (self.tower_rank + self.widths[0]) + 24 * pairs * sum(self.widths)
        return super().memory(users, items, ratings) + tower

    def factors(self) -> None:
        return None

    def _network(self, nodes: int) -> Network:
        return Network(self)

    def _loss(self, users: Tensor, items: Tensor) -> Tensor:
        logits = self.network(users, items)
        return softplus(logits).mean() - logits[0].sum() / logits.numel()

    def _predict(self, users: np.ndarray, items: np.ndarray) -> Tensor:
        pairs = torch.tensor(np.stack([users, items]), device=self.device)
        return torch.cat([self.averaged(*part) for part in pairs.split(1 << 18, 1)])

    def _score(self, users: np.ndarray) -> Tensor:
        network: Any = self.averaged
        p, q, a, b = network.sides()
        rows = torch.tensor(users, device=self.device)
        scores, by_item = nn.matmul(p[rows], q.T.contiguous()), b.T.contiguous()[:, None]
        step = max(1, SCORING_CELLS[self.device] // b.numel())
        for part, out in zip(a[rows].split(step), scores.split(step), strict=True):
            out += network.climb((part.T.contiguous()[:, :, None] + by_item).relu_().flatten(1)).view(out.shape)
        return scores
