"""What BPR, LightGCN, NGCF and NeuMF share: an embedding per user and item, trained against sampled negatives."""

import copy
import math
from typing import Any, Self

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor
from torch.nn.functional import softplus

from recproof import nn, ops
from recproof.data import Ratings
from recproof.models.implicit import interactions
from recproof.models.neural import NeuralModel

LEAST_STEPS = 60  # The ranking first stalls at the items' popularity; on small data that outlasts the patience.


class Embeddings(torch.nn.Module):
    """`table` has a row for each user, then one for each item."""

    def __init__(self, count: int, width: int, std: float) -> None:
        super().__init__()
        self.table = torch.nn.Parameter(torch.empty(count, width).normal_(std=std))


class SampledModel(NeuralModel):
    """Learns which items a user rates. With `threshold` it sees only the ratings of at least that, on 1..5.

    An epoch pairs every rating with `negatives` random items that its user has not rated. A batch has `batch_size`
    ratings, or more where an epoch would take over `most_steps` steps, since each step passes over all embeddings. The
    loss is the mean of -log sigmoid(s_ui - s_uj), for rated i and sampled j, plus `penalty` times half the expected
    squares of those three embeddings.

    Scores come from a running mean of the weights, which lets Adam take long steps: step t moves it 1 / (1 +
    `averaging` t) of the way to the trained weights, so 0 turns it off.

    A subclass writes `_network` if it has more than embeddings, and `_vectors` or `_loss`.
    """

    rank: int = 64
    penalty: float = 0.0
    negatives: int = 1
    threshold: float | None = None
    batch_size: int = 32768
    most_steps: int | None = 16
    patience: int | None = 5
    betas: tuple[float, float] = (0.5, 0.99)
    averaging: float = 0.2
    init_std: float = 0.1

    def __post_init__(self) -> None:
        super().__post_init__()
        self.require_positive("rank", "negatives", "init_std")
        self.require(self.penalty >= 0, "penalty cannot be negative")
        self.require(self.threshold is None or 1 < self.threshold <= 5, "threshold must be above 1 and at most 5")
        self.require(self.most_steps is None or self.most_steps > 0, "most_steps must be positive, or None")
        self.require(all(0 <= x < 1 for x in (*self.betas, self.averaging)), "betas and averaging must be in [0, 1)")

    @property
    def uses_values(self) -> bool:
        return self.threshold is not None

    def check(self, ratings: Ratings) -> None:
        self._contrasted(self._liked(ratings.standard))

    def memory(self, users: int, items: int, ratings: int) -> int:
        return 48 * (users + items) * self.rank + (64 + 32 * self.negatives) * ratings

    def fit_validated(self, train: Ratings, validation: Ratings) -> Self:
        """Fit to `train` alone, and keep the weights that rank `validation` best."""
        self.require(validation.shape == train.shape and validation.nnz > 0, "validation must split train's matrix")
        self.scale, self.shape, self.history = train.scale, train.shape, []
        self.device = ops.resolve_device(self.device)
        self._stop_early(self._liked(train.standard), self._liked(validation.standard), self.patience or self.epochs)
        self._factors: tuple[Tensor, Tensor] | None = None
        return self

    def factors(self) -> tuple[Tensor, Tensor] | None:
        if self._factors is None:
            users, items = torch.cat(self._vectors(self.averaged), 1).split(self.shape)
            self._factors = users, items
        return self._factors

    def _fit(self, ratings: Ratings) -> None:
        super()._fit(self._liked(ratings))

    def _liked(self, ratings: Ratings) -> Ratings:
        if self.threshold is None:
            return ratings
        # A denoiser leaves a 4 at 3.99 as often as at 4.01, so a rating counts as its nearest step.
        return ratings.keep(ratings.scale.round(ratings.matrix.data) >= self.threshold - 1e-5)

    def _contrasted(self, ratings: Ratings) -> sp.csr_array:
        """The interactions of the users who have an item left to sample."""
        full = ratings.user_counts == ratings.shape[1]
        matrix = interactions(ratings.keep(~full[ratings.rows]) if full.any() else ratings)
        liked = "rated" if self.threshold is None else f"given at least {self.threshold:g} of 5 to"
        self.require(matrix.nnz > 0, f"it needs a user who has {liked} some items but not all")
        return matrix

    def _steps(self, ratings: int) -> int:
        return min(math.ceil(ratings / self.batch_size), self.most_steps or ratings)

    def _least_epochs(self, train: Ratings) -> float:
        return LEAST_STEPS / self._steps(train.nnz)

    def _build(self, users: int, items: int) -> list[torch.nn.Module]:
        self.network = self._network(users + items).to(self.device)
        self.optimizer = nn.adam(self.network.parameters(), self.rate, betas=self.betas)
        self.averaged, self.taken = copy.deepcopy(self.network).requires_grad_(False).eval(), 0
        return [self.averaged]

    def _load(self, ratings: Ratings) -> None:
        matrix = self._contrasted(ratings)
        self.x = ops.CSR(matrix, device=self.device)
        counts = np.diff(matrix.indptr)
        odds = counts / (matrix.shape[1] - counts)  # How often a user draws each unrated item, in an epoch.
        draws = np.concatenate([counts, (1 - odds) @ matrix + odds.sum()])
        self.decay = torch.tensor(self.penalty / matrix.nnz * draws[:, None], dtype=torch.float32, device=self.device)
        self._factors = None

    def _epoch(self) -> Tensor:
        self._factors = None
        rows, cols = ops.sample_pairs(self.x, batches=self._steps(self.x.nnz), negatives=self.negatives)
        return torch.stack([self._step(users, items) for users, items in zip(rows, cols, strict=True)]).mean()

    def _step(self, users: Tensor, items: Tensor) -> Tensor:
        loss = self.replay(self._descend, users, items)
        self.taken += 1
        with torch.no_grad():
            torch._foreach_lerp_(
                [*self.averaged.parameters()], [*self.network.parameters()], 1 / (1 + self.averaging * self.taken)
            )
        return loss

    def _descend(self, users: Tensor, items: Tensor) -> Tensor:
        self.optimizer.zero_grad()
        loss, table = self._loss(users, items), self.network.table
        loss.backward()
        assert table.grad is not None
        table.grad.addcmul_(table.detach(), self.decay)
        self.optimizer.step()
        return loss.detach()

    def _loss(self, users: Tensor, items: Tensor) -> Tensor:
        """For a batch shaped (1 + negatives) x size, with the rated items first; without the penalty."""
        halves = (part.split(self.shape) for part in self._vectors(self.network))
        first, *others = (ops.pair_dots(of_users, of_items, users, items) for of_users, of_items in halves)
        rated, sampled = sum(others, first).split([1, self.negatives])
        return softplus(sampled - rated).mean()

    def _network(self, nodes: int) -> Embeddings:
        """All the weights, for this many users and items together."""
        return Embeddings(nodes, self.rank, self.init_std)

    def _vectors(self, network: Any) -> list[Tensor]:
        """Blocks of columns with a row for each user, then for each item. A score is the product of two whole rows."""
        return [network.table]
