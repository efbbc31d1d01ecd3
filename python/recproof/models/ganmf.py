"""GANMF (Dervishaj and Cremonesi, 2022): matrix factorization trained against an autoencoder's energy."""

from typing import Literal

import torch
from torch import Tensor

from recproof import nn, ops
from recproof.data import Ratings
from recproof.models.implicit import interactions
from recproof.models.neural import NeuralModel


def mean_square(x: Tensor) -> Tensor:
    flat = x.flatten()
    return flat.dot(flat) / len(flat)


class GANMF(NeuralModel):
    """Generates row u of the binary matrix as y = V e_u. The discriminator is a linear autoencoder with `code` units.

    With E its mean squared error, it minimizes E(x) + max(0, `margin` E(x) - E(y)). The generator minimizes
    (1 - `matching`) E(y) + `matching` MSE(code(x), code(y)). An epoch is a pass for each. Rows are users or items.
    """

    rows: Literal["users", "items"] = "users"
    rank: int = 128
    code: int = 256
    margin: float = 10.0
    matching: float = 0.05
    critic_rate: float = 5e-4
    critic_penalty: float = 1e-4

    uses_values = False

    def __post_init__(self) -> None:
        super().__post_init__()
        self.require_positive("rank", "code", "margin", "critic_rate")
        self.require(0 <= self.matching <= 1, "matching must be from 0 to 1")
        self.require(self.critic_penalty >= 0, "critic_penalty cannot be negative")

    def memory(self, users: int, items: int, ratings: int) -> int:
        length = items if self.rows == "users" else users
        return 24 * (users + items) * self.rank + 48 * length * (self.code + self.batch_size) + 64 * ratings

    def _build(self, users: int, items: int) -> list[torch.nn.Module]:
        count, length = (users, items) if self.rows == "users" else (items, users)
        generator = torch.nn.ParameterList(torch.empty(size, self.rank) for size in (count, length))
        self.generator = nn.glorot(generator).to(self.device)
        self.encoder, self.decoder = nn.SparseLinear(length, self.code), nn.WideLinear(self.code, length)
        self.judge = nn.glorot(torch.nn.ModuleList([self.encoder, self.decoder])).to(self.device)
        self.generator_optimizer = nn.adam(self.generator.parameters(), self.rate)
        self.critic_optimizer = nn.adam(self.judge.parameters(), self.critic_rate, penalty=self.critic_penalty)
        return [self.generator, self.judge]

    def _load(self, ratings: Ratings) -> None:
        self.x = ops.CSR(interactions(ratings, transpose=self.rows == "items"), device=self.device)

    def _epoch(self) -> Tensor:
        count = self.x.shape[0]
        with nn.frozen(self.generator):
            for rows in nn.minibatches(count, self.batch_size, self.device):
                self.replay.descend(self.critic_optimizer, self._critic_loss, rows)
        with nn.frozen(self.judge):
            batches = nn.minibatches(count, self.batch_size, self.device)
            losses = [self.replay.descend(self.generator_optimizer, self._generator_loss, rows) for rows in batches]
        return torch.stack(losses).mean()

    def _generate(self, rows: Tensor) -> tuple[Tensor, Tensor]:
        """The code of the generated rows, and their energy."""
        fake = nn.matmul(self.generator[0].index_select(0, rows), self.generator[1].T)
        code = self.encoder(fake)
        return code, mean_square(self.decoder(code) - fake)

    def _critic_loss(self, rows: Tensor) -> Tensor:
        real = ops.masked_loss(self.decoder(self.encoder(self.x, rows)), self.x, unobserved_weight=1.0, rows=rows)
        return real + torch.relu(self.margin * real - self._generate(rows)[1])

    def _generator_loss(self, rows: Tensor) -> Tensor:
        code, energy = self._generate(rows)
        return (1 - self.matching) * energy + self.matching * mean_square(code - self.encoder(self.x, rows))

    def factors(self) -> tuple[Tensor, Tensor]:
        rows, columns = (part.detach() for part in self.generator)
        return (rows, columns) if self.rows == "users" else (columns, rows)
