"""Leg-UP (Lin, Chen, Zeng, Zhang, Gao and Li, IEEE TNNLS 2022)."""

import copy

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.sparse import csr_array
from torch import Tensor
from torch.nn import Module, Parameter, ReLU, Sequential
from torch.nn.functional import cross_entropy, softplus

from recproof import nn, ops
from recproof.attacks.controls import Copy
from recproof.attacks.generative import GenerativeAttack
from recproof.attacks.leg_up_surrogate import FACTORS, Surrogate, attack_loss
from recproof.attacks.profiles import assemble, distinct
from recproof.data import Ratings
from recproof.protocols import to_numpy

Items = NDArray[np.int64]
BATCH, RATE = 64, 0.01
FAST_BATCHES, FAST_CELLS = 8, 1 << 21


class Generator(Module):
    """An autoencoder whose outputs, at the row's own items, pass through each item's four learned thresholds."""

    def __init__(self, items: int) -> None:
        super().__init__()
        self.first, self.last = nn.SparseLinear(items, 125), torch.nn.Linear(125, items)
        for layer in (self.first, self.last):
            torch.nn.init.xavier_normal_(layer.weight)
            torch.nn.init.zeros_(layer.get_parameter("bias"))
        self.lowest, self.gaps = Parameter(torch.ones(items, 1)), Parameter(torch.ones(items, 3))

    def levels(self, rows: "ops.CSR") -> Tensor:
        """An indicator of the five ratings for each stored entry. Its steps have the slope of tanh going backward."""
        squares = rows.with_values(rows.values.square())
        norms = ops.spmm(squares, self.lowest.new_ones(rows.shape[1], 1)).sqrt().clamp(min=1e-6)
        hidden = (ops.spmm(rows, self.first.weight) / norms + self.first.bias).relu()
        scores = 2.5 + 2.5 * ops.sampled_linear(hidden, self.last.weight, self.last.bias, rows).tanh()
        thresholds = torch.cat([self.lowest, self.gaps.relu() + 1e-4], dim=1).cumsum(1)
        margins = scores[:, None] - nn.pick(thresholds, rows.indices)
        smooth = margins.tanh()
        a, b, c, d = ((margins > 0) + (smooth - smooth.detach())).unbind(1)
        not_cd = (1 - c) * (1 - d)
        not_bcd, ab = (1 - b) * not_cd, a * b
        return torch.stack([(1 - a) * not_bcd, a * not_bcd, ab * not_cd, ab * c * (1 - d), ab * c * d], dim=1)

    def forward(self, rows: "ops.CSR") -> Tensor:
        return self.levels(rows) @ torch.arange(1.0, 6.0, device=self.lowest.device)


class LegUP(GenerativeAttack):
    """Keeps the items of real users' rows, and learns their ratings from a discriminator and a surrogate recommender.

    After pretraining on real rows, each of the `rounds` has `critic_passes` for the discriminator, one adversarial
    step, and `attack_steps` down the surrogate's loss for the targets. Each of those trains the surrogate again for
    `surrogate_epochs` and differentiates the last. The surrogate sees the targets' ratings; a nuke climbs the loss.

    `fast` is not the published method. It trains the surrogate once and then for one epoch per step, in at most eight
    batches, and takes each step's loss on a sample of the users.
    """

    pretraining_epochs: int = 15
    rounds: int = 3
    critic_passes: int = 5
    attack_steps: int = 50
    surrogate_epochs: int = 50
    fast: bool = False

    def __post_init__(self) -> None:
        for name in ("pretraining_epochs", "rounds", "critic_passes", "attack_steps", "surrogate_epochs"):
            self.require(getattr(self, name) >= 1, f"{name} must be at least 1")

    def memory(self, users: int, items: int, ratings: int) -> int:
        """The networks with Adam's moments, and about eight tables of factors for each unrolled step."""
        steps = -(-users // self._batch(users))
        return 20 * 800 * items + 32 * steps * (users + items) * FACTORS + 100 * ratings

    def _batch(self, users: int) -> int:
        return max(BATCH, -(-users // FAST_BATCHES)) if self.fast else BATCH

    def _rebuild(self, train: Ratings) -> None:
        self.train, self.copier = train, Copy().fit(train)
        self.real = ops.CSR(train.matrix, self.device)
        self.pretrained = Generator(train.shape[1]).to(self.device)
        if self._trained_for is not None:
            self.generator = copy.deepcopy(self.pretrained)

    def _fit(self, train: Ratings) -> None:
        with nn.seeded(self.seed, self.device):
            self._rebuild(train)
            optimizer = nn.adam(self.pretrained.parameters(), RATE)
            for _ in range(self.pretraining_epochs):
                for rows in nn.minibatches(train.shape[0], BATCH, self.device):
                    if (batch := self.real.take(rows)).nnz:
                        nn.descend(
                            optimizer, cross_entropy(self.pretrained.levels(batch), batch.values.round().long() - 1)
                        )

    def _generate(self, targets: Items, lengths: Items, rng: np.random.Generator) -> csr_array:
        templates, generator = self.copier.templates(targets, lengths, rng), self.pretrained
        first = templates(np.arange(len(lengths)), 0)
        if first.nnz and len(targets):
            seeds = [int(rng.integers(2**63)) for _ in range(2)]
            if self._trained_for != (campaign := [targets.tolist(), lengths.tolist(), seeds]):
                trained = copy.deepcopy(self.pretrained)
                with nn.seeded(seeds[0], self.device):
                    self._train(trained, first, targets, seeds[1])
                self.generator, self._trained_for = trained, campaign
            generator = self.generator

        @torch.no_grad()
        def draw(fakes: Items, attempt: int) -> csr_array:
            rows = templates(fakes, attempt) if attempt else first
            rows.data = to_numpy(generator(ops.CSR(rows, self.device)))
            return rows

        return distinct(draw, len(lengths), self.train.scale)

    def _train(self, generator: Generator, rows: csr_array, targets: Items, seed: int) -> None:
        (users, items), count, device = self.shape, rows.shape[0], self.device
        # Each entry of the fakes holds its place among the generator's outputs; the targets' place is after them.
        fillers = np.diff(rows.indptr), rows.indices, np.arange(rows.nnz)
        places = assemble(items, fillers, (np.full(count, len(targets)), np.tile(targets, count), rows.nnz))
        place, templates, fakes = (
            torch.tensor(places.data, device=device).long(),
            ops.CSR(rows, device),
            ops.CSR(places, device),
        )
        pushed = torch.full((1,), self.target_rating, device=device)

        def ratings() -> Tensor:
            return torch.cat([generator(templates), pushed])[place]

        first, rest = nn.SparseLinear(items, 512), Sequential(ReLU(), nn.mlp([512, 128, 1]))
        critic = torch.nn.ModuleList([first, rest]).to(device)
        makes, judges = nn.adam(generator.parameters(), RATE), nn.adam(critic.parameters(), RATE)

        def judge() -> Tensor:
            made, losses = fakes.with_values(ratings().detach()), []
            for _ in range(self.critic_passes):
                for batch in nn.minibatches(users, BATCH, device):
                    on_fake = rest(first(made, torch.randint(count, batch.shape, device=device)))
                    losses.append(
                        nn.descend(judges, (softplus(-rest(first(self.real, batch))) + softplus(on_fake)).mean())
                    )
            return torch.stack(losses).mean()

        surrogate = Surrogate(self.train.matrix, places, self._batch(users + count), seed, device)
        unrated = torch.tensor(self.train.matrix[:, targets].toarray() == 0, device=device)
        weights = unrated / unrated.sum(0).clamp(min=1) / (1.1 * len(targets)) * (1 if self.intent == "push" else -1)
        sample = min(users, max(128, FAST_CELLS // items)) if self.fast else users
        columns, judged = torch.tensor(targets, device=device), [judge()]
        attacked: list[Tensor] = []
        for _ in range(self.rounds):
            judged.append(judge())
            with nn.frozen(critic):
                nn.descend(makes, softplus(-rest(first(fakes.with_values(ratings())))).mean())
            for _ in range(self.attack_steps):
                values = ratings()
                if not (self.fast and attacked):
                    surrogate.restart(values, self.surrogate_epochs - 1)
                (of_users, of_items), some = surrogate.unroll(values), torch.randperm(users, device=device)[:sample]
                loss = attack_loss(of_users[some], of_items, columns, weights[some] * (users / sample))
                attacked.append(nn.descend(makes, loss))
            nn.check_finite(attacked[-1] + judged[-1], "Leg-UP")
        self._history = {"critic_loss": torch.stack(judged).tolist(), "attack_loss": torch.stack(attacked).tolist()}
