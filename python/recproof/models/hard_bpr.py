"""Pairwise ranking factorization against hard negatives: AACF's pretraining, and the ranker behind WGANRS."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import pad, softplus

from recproof import nn, ops
from recproof.data import Ratings
from recproof.models.implicit import interactions
from recproof.models.neural import NeuralModel


class Factors(torch.nn.Module):
    """Scores p_u . q_i + b_i. The last column of `items` is the bias."""

    def __init__(self, users: int, items: int, rank: int) -> None:
        super().__init__()
        self.users = torch.nn.Parameter(torch.empty(users, rank).uniform_(-0.05, 0.05))
        self.items = torch.nn.Parameter(pad(torch.empty(items, rank).uniform_(-0.05, 0.05), (0, 1)))

    def vectors(self, rows: Tensor) -> Tensor:
        """These users' factors, with a 1 to meet the bias."""
        return pad(self.users.index_select(0, rows), (0, 1), value=1.0)

    def forward(self, rows: Tensor) -> Tensor:
        return self.vectors(rows) @ self.items.T


class Pairs(NamedTuple):
    """The rated cells of a batch of users: each one's position in the batch, its item, and its place in their rows."""

    owners: Tensor
    items: Tensor
    cells: Tensor
    shares: Tensor | None = None  # Each one's weight in a mean, where some are padding.

    @classmethod
    def of(cls, x: ops.CSR, rows: Tensor, room: int | None = None) -> "Pairs":
        """With `room`, no less than their number, the cells repeat up to that length, and nothing waits for a GPU."""
        if room is None:
            batch, shares = x.take(rows), None
            owners = torch.repeat_interleave(batch.indptr.diff(), output_size=batch.nnz).long()
            items = batch.indices.long()
        else:
            starts, ends = x.indptr[torch.stack([rows, rows + 1])]
            through, places = (ends - starts).cumsum(0), torch.arange(room, device=rows.device)
            shares, places = (places < through[-1]) / through[-1], places % through[-1]
            owners = torch.searchsorted(through, places, right=True)
            items = x.sorted_indices[places + (ends - through)[owners]].long()
        return cls(owners, items, owners * x.shape[1] + items, shares)

    def beside(self, items: Tensor) -> Tensor:
        """The places of other items in the same users' rows, given some for each cell."""
        return items + (self.cells - self.items)[:, None]

    def mean(self, values: Tensor) -> Tensor:
        return values.sum() / max(len(self.cells), 1) if self.shares is None else (values * self.shares).sum()


def _rounded_up(count: int) -> int:
    """To three binary digits."""
    unit = 1 << max(count.bit_length() - 3, 0)
    return -(-count // unit) * unit


class HardBPR(NeuralModel):
    """Minimizes -log sigmoid(s_ui - s_uj) for each rated item i, where j is the best scored of `candidates` random
    items that u has not rated. `penalty` weighs half the squares of each triple's parameters. A batch counts users.
    """

    rank: int = 16
    candidates: int = 15
    penalty: float = 0.02
    rate: float = 0.01

    uses_values = False

    def __post_init__(self) -> None:
        super().__post_init__()
        self.require_positive("rank", "candidates")
        self.require(self.penalty >= 0, "penalty cannot be negative")

    def memory(self, users: int, items: int, ratings: int) -> int:
        batch = min(self.batch_size, users)
        pairs = 4 * batch * ratings // users
        return 48 * (users + items) * self.rank + 24 * batch * items + 32 * pairs * self.candidates + 64 * ratings

    def _build(self, users: int, items: int) -> list[torch.nn.Module]:
        self.ranker = Factors(users, items, self.rank).to(self.device)
        self.optimizer = nn.adam(self.ranker.parameters(), self.rate)
        return [self.ranker]

    def _load(self, ratings: Ratings) -> None:
        self.x = ops.CSR(interactions(ratings), device=self.device)

    def _epoch(self) -> Tensor:
        return self._pass(self.optimizer, self._loss)

    def _pass(self, optimizer: torch.optim.Optimizer, loss: Callable[[Tensor, int | None], Tensor]) -> Tensor:
        """A step for each batch of users. For graphs, the numbers of their ratings are rounded up to a few sizes."""
        batches = nn.minibatches(self.shape[0], self.batch_size, self.device)
        rooms: list[int | None] = [None] * len(batches)
        if self.replay.active:
            counts = self.x.indptr.diff()[torch.cat(batches)].cpu()
            rooms = [_rounded_up(int(part.sum())) for part in counts.split(self.batch_size)]
        losses = [self.replay.descend(optimizer, loss, *batch) for batch in zip(batches, rooms, strict=True)]
        return torch.stack(losses).mean()

    def _loss(self, rows: Tensor, room: int | None = None) -> Tensor:
        pairs, scores = Pairs.of(self.x, rows, room), self.ranker(rows).flatten()
        with torch.no_grad():
            drawn = torch.randint(self.shape[1], (len(pairs.cells), self.candidates), device=self.device)
            hardest, choice = scores.index_fill(0, pairs.cells, -torch.inf).take(pairs.beside(drawn)).max(1)
            negatives = drawn.gather(1, choice[:, None]).squeeze(1)
        margins = nn.pick(scores, pairs.cells - pairs.items + negatives) - nn.pick(scores, pairs.cells)
        users, items = self.ranker.users.index_select(0, rows).square().sum(1), self.ranker.items.square().sum(1)
        squares = nn.pick(users, pairs.owners) + nn.pick(items, pairs.items) + nn.pick(items, negatives)
        return pairs.mean((softplus(margins) + self.penalty / 2 * squares) * hardest.isfinite())

    def factors(self) -> tuple[Tensor, Tensor]:
        return pad(self.ranker.users.detach(), (0, 1), value=1.0), self.ranker.items.detach()
