"""CFGAN (Chae, Kang, Kim and Lee, 2018): a GAN on whole purchase vectors."""

from typing import Literal

import torch
from torch import Tensor
from torch.nn.functional import softplus

from recproof import nn, ops
from recproof.data import Ratings
from recproof.models.implicit import interactions
from recproof.models.neural import NeuralModel


def draw_cells(like: Tensor, share: float) -> Tensor:
    """A 0/1 matrix shaped as `like`, each cell 1 with the chance `share` (to the nearest 1/256)."""
    words = torch.empty((like.numel() + 7) // 8, dtype=torch.int64, device=like.device).random_(-(2**63), None)
    draws = words.view(torch.uint8)[: like.numel()].view(like.shape).float()
    return (round(256 * share) - draws).clamp_(0, 1)


class Discriminator(torch.nn.Module):
    """One sigmoid layer on [condition ; profile], and a logit."""

    def __init__(self, length: int, width: int) -> None:
        super().__init__()
        self.condition = nn.SparseLinear(length, width)
        self.profile = nn.SparseLinear(length, width, bias=False)
        self.output = torch.nn.Linear(width, 1)

    def forward(self, condition: Tensor, profile: ops.CSR | Tensor, rows: Tensor | None = None) -> Tensor:
        return self.output((condition + self.profile(profile, rows)).sigmoid())


class CFGAN(NeuralModel):
    """A generator maps each binary row x to a dense one, and a discriminator tells x from G(x) masked to x's ones.

    Two random subsets of each row's zeros keep G from answering 1 everywhere. `zero_share` of them are pulled to 0
    with the weight `zero_weight` (ZR), and `mask_share` of them stay visible to the discriminator (PM). Both
    together are the paper's ZP; set either share to 0 for the other variant alone. Rows are items or users.
    """

    rows: Literal["items", "users"] = "items"
    width: int = 400
    critic_width: int = 125
    zero_share: float = 0.7
    mask_share: float = 0.7
    zero_weight: float = 0.03
    penalty: float = 1e-3
    critic_penalty: float = 0.0
    critic_rate: float = 1e-3
    critic_batch_size: int = 256
    passes: int = 2
    critic_passes: int = 2
    epochs: int = 250
    patience: int | None = 20

    uses_values = False

    def __post_init__(self) -> None:
        super().__post_init__()
        self.require_positive("width", "critic_width", "critic_rate", "critic_batch_size", "passes", "critic_passes")
        self.require(0 <= self.zero_share <= 1 and 0 <= self.mask_share <= 1, "the shares must be from 0 to 1")
        self.require(min(self.zero_weight, self.penalty, self.critic_penalty) >= 0, "a weight cannot be negative")

    def memory(self, users: int, items: int, ratings: int) -> int:
        batch = max(self.batch_size, self.critic_batch_size)
        return (users + items) * (48 * (self.width + self.critic_width) + 48 * batch) + 64 * ratings

    def _build(self, users: int, items: int) -> list[torch.nn.Module]:
        length = users if self.rows == "items" else items
        self.encoder, self.decoder = nn.SparseLinear(length, self.width), nn.WideLinear(self.width, length)
        generator = nn.glorot(torch.nn.ModuleList([self.encoder, self.decoder])).to(self.device)
        self.judge = nn.glorot(Discriminator(length, self.critic_width)).to(self.device)
        self.generator_optimizer = nn.adam(generator.parameters(), self.rate, penalty=self.penalty)
        self.critic_optimizer = nn.adam(self.judge.parameters(), self.critic_rate, penalty=self.critic_penalty)
        return [generator, self.judge]

    def _load(self, ratings: Ratings) -> None:
        self.x = ops.CSR(interactions(ratings, transpose=self.rows == "items"), device=self.device)

    def _epoch(self) -> Tensor:
        count = self.x.shape[0]
        for _ in range(self.critic_passes):
            for rows in nn.minibatches(count, self.critic_batch_size, self.device):
                self.replay.descend(self.critic_optimizer, self._critic_loss, rows)
        with nn.frozen(self.judge):
            losses = [
                self.replay.descend(self.generator_optimizer, self._generator_loss, rows)
                for _ in range(self.passes)
                for rows in nn.minibatches(count, self.batch_size, self.device)
            ]
        return torch.stack(losses).mean()

    def _generate(self, rows: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The real rows, the generated ones, and those as the discriminator sees them."""
        real, generated = self.x.dense(rows), self.decoder(self.encoder(self.x, rows).sigmoid())
        return real, generated, generated * torch.maximum(real, draw_cells(real, self.mask_share))

    def _critic_loss(self, rows: Tensor) -> Tensor:
        with torch.no_grad():
            _, _, fake = self._generate(rows)
        condition = self.judge.condition(self.x, rows)
        return (softplus(-self.judge(condition, self.x, rows)) + softplus(self.judge(condition, fake))).mean()

    def _generator_loss(self, rows: Tensor) -> Tensor:
        real, generated, fake = self._generate(rows)
        zeros = (generated * draw_cells(real, self.zero_share).sub_(real).clamp_(min=0)).flatten()
        fooled = softplus(-self.judge(self.judge.condition(self.x, rows), fake)).mean()
        return fooled + self.zero_weight * zeros.dot(zeros) / len(rows)

    @torch.no_grad()
    def factors(self) -> tuple[Tensor, Tensor]:
        hidden = torch.nn.functional.pad(self.encoder(self.x).sigmoid(), (0, 1), value=1.0)
        output = torch.column_stack([self.decoder.weight, self.decoder.bias])
        return (output, hidden) if self.rows == "items" else (hidden, output)
