"""AACF, attentive adversarial collaborative filtering (Sun et al.)."""

import torch
from torch import Tensor
from torch.nn.functional import embedding_bag, softplus

from recproof import nn
from recproof.data import Ratings
from recproof.models.hard_bpr import Factors, HardBPR, Pairs


class AACF(HardBPR):
    """A generator g, pretrained as `hard-bpr`, plays against a second factor model f. It ranks by g.

    For each rated item i, `draws` items come from softmax(g / `temperature`) over the user's best `pool`. Their mix
    under the attention softmax(g) is the virtual item v. The critic minimizes -log sigmoid(f(u, i) - f(u, v)) plus
    its penalty, and the generator maximizes that loss through the attention. A round is a pass for each.
    """

    rounds: int = 10
    pool: int = 400
    draws: int = 10
    temperature: float = 0.4
    adversarial_rate: float = 3e-4
    critic_rate: float = 0.01
    critic_penalty: float = 3.2  # Per rating: the published 0.05 is summed over a batch of 64, whose loss is a mean.

    def __post_init__(self) -> None:
        super().__post_init__()
        self.require_positive("rounds", "pool", "draws", "temperature", "adversarial_rate", "critic_rate")
        self.require(self.critic_penalty >= 0, "critic_penalty cannot be negative")

    def _fit(self, ratings: Ratings) -> None:
        super()._fit(ratings)
        with nn.seeded(self.seed + 1, self.device), self.replay:
            self.judge = Factors(*self.shape, self.rank).to(self.device)
            players = [
                (nn.adam(self.judge.parameters(), self.critic_rate), self._critic_loss, self.ranker),
                (nn.adam(self.ranker.parameters(), self.adversarial_rate), self._generator_loss, self.judge),
            ]
            for _ in range(self.rounds):
                for optimizer, loss, opponent in players:
                    with nn.frozen(opponent):
                        nn.check_finite(self._pass(optimizer, loss), "AACF")

    def _virtual_items(self, rows: Tensor, pairs: Pairs) -> tuple[Tensor, Tensor]:
        """The items drawn for each rated cell, and the generator's attention over them."""
        scores = self.ranker(rows)
        with torch.no_grad():
            best, items = scores.topk(min(self.pool, self.shape[1]))
            # Row r's cumulative chances run from r to r + 1, so that one search serves the whole batch.
            bounds = (best / self.temperature).softmax(1).cumsum(1, dtype=torch.float64)
            bounds = bounds / bounds[:, -1:] + torch.arange(len(rows), device=self.device)[:, None]
            points = torch.rand(len(pairs.cells), self.draws, device=self.device).double() + pairs.owners[:, None]
            # Scores that have diverged send the search past the end; the loss then shows it.
            drawn = items.take(torch.searchsorted(bounds.flatten(), points, right=True).clamp_(max=items.numel() - 1))
        return drawn, nn.pick(scores.flatten(), pairs.beside(drawn)).softmax(1)

    def _critic_loss(self, rows: Tensor, room: int | None = None) -> Tensor:
        pairs = Pairs.of(self.x, rows, room)
        drawn, attention = self._virtual_items(rows, pairs)
        users = nn.pick(self.judge.vectors(rows), pairs.owners)
        rated = nn.pick(self.judge.items, pairs.items)
        virtual = embedding_bag(drawn, self.judge.items, per_sample_weights=attention, mode="sum")
        squares = 2 * users[:, :-1].square().sum(1) + (rated.square() + virtual.square()).sum(1)
        return pairs.mean(softplus((users * (virtual - rated)).sum(1)) + self.critic_penalty / 2 * squares)

    def _generator_loss(self, rows: Tensor, room: int | None = None) -> Tensor:
        pairs, scores = Pairs.of(self.x, rows, room), self.judge(rows)
        drawn, attention = self._virtual_items(rows, pairs)
        virtual = (attention * scores.take(pairs.beside(drawn))).sum(1)
        return -pairs.mean(softplus(virtual - scores.take(pairs.cells)))
