"""GSA-GANs (Wang and others, "Gray-Box Shilling Attack: An Adversarial Learning Approach", ACM TIST 2022)."""

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.sparse import csr_array
from torch import Tensor
from torch.nn import Linear, ReLU, Sequential, Sigmoid

from recproof import nn, ops
from recproof.attacks.generative import GenerativeAttack
from recproof.attacks.profiles import assemble, distinct
from recproof.data import Ratings
from recproof.models.svd import SVD
from recproof.protocols import to_numpy

Items = NDArray[np.int64]
NOISE, HIDDEN, CLIP, RIDGE = 100, 128, 0.01, 0.1
REAL_BATCH, FAKE_BATCH, LOG_EVERY = 32, 20, 100


class Simulator:
    """A frozen 32-factor recommender in which only the fakes' factors, and then the targets', are solved again."""

    def __init__(self, train: Ratings, model: SVD, targets: Items, rating: float, fakes: float, device: str) -> None:
        users, self.items = (torch.tensor(factors, device=device) for factors in model.factors())
        self.targets, self.rating, self.fakes = torch.tensor(targets, device=device), rating, fakes
        self.length = min(max(round(train.nnz / train.shape[0]), 1), train.shape[1] - len(targets))
        self.ridge = RIDGE * torch.eye(users.shape[1], device=device)
        real = torch.tensor(train.matrix[:, targets].T.toarray(), device=device)
        self.grams = (users.T * (real > 0)[:, None]) @ users + self.ridge
        self.moments, self.mean_user = real @ users, users.mean(0)
        self.mean_other = (self.items.sum(0) - self.items[self.targets].sum(0)) / (len(self.items) - len(targets))

    def advantage(self, rows: Tensor, replayed: bool = False) -> Tensor:
        """The mean of a target's score less another item's, had `fakes` accounts like these rows been added."""
        solve = eliminate if replayed else _solve
        kept = rows.detach().index_fill(1, self.targets, -1).topk(self.length, sorted=False).indices
        values = 5 * rows.gather(1, kept)
        values = values + (values.round().clamp(1, 5) - values).detach()
        rated, pushed = self.items[kept], self.items[self.targets]
        moments = (values[:, None] @ rated)[:, 0] + self.rating * pushed.sum(0)
        fakes = solve(rated.mT @ rated + pushed.T @ pushed + self.ridge, moments)
        weight = self.fakes / len(rows)
        moved = solve(self.grams + weight * fakes.T @ fakes, self.moments + weight * self.rating * fakes.sum(0))
        return self.mean_user @ (moved.mean(0) - self.mean_other)


def _solve(grams: Tensor, moments: Tensor) -> Tensor:
    return torch.linalg.solve_ex(grams, moments[..., None])[0][..., 0]


def eliminate(grams: Tensor, moments: Tensor) -> Tensor:
    """`_solve` for positive definite matrices by Gauss-Jordan steps, which a CUDA graph can hold, unlike MAGMA's."""
    size, moments = grams.shape[1], moments[..., None]
    with torch.no_grad():
        table = torch.cat([grams, torch.eye(size, device=grams.device).expand_as(grams)], 2)
        for k in range(size):
            pivot = table[:, k : k + 1] / table[:, k : k + 1, k : k + 1]
            table = table.addcmul(table[:, :, k : k + 1], pivot, value=-1)
            table[:, k : k + 1] = pivot
        rough = table[:, :, size:] @ moments
    # One step of refinement has the solution's exact gradient.
    return (rough + table[:, :, size:] @ (moments - grams @ rough))[..., 0]


def _generator(items: int) -> Sequential:
    return nn.glorot(Sequential(nn.mlp([NOISE, HIDDEN, items]), Sigmoid()))


class GSAGANs(GenerativeAttack):
    """A WGAN with clipped weights, whose generator also earns `effect` times the targets' advantage in a simulator.

    The released code adds that term as a constant, which `effect=0` reproduces; then one fit serves all targets. The
    differentiable form is ours. It trains once for each set of targets, each batch standing for `share` of the users.
    A fake keeps its row's largest entries.
    """

    iterations: int = 10_000
    effect: float = 1.0
    share: float = 0.03
    rate: float = 1e-4

    def __post_init__(self) -> None:
        self.require(
            self.iterations >= 1 and self.rate > 0 and self.share > 0, "iterations, rate and share must be positive"
        )
        self.require(self.effect >= 0, "effect must not be negative")

    def memory(self, users: int, items: int, ratings: int) -> int:
        return 40 * HIDDEN * items + 1024 * users + 32 * ratings

    def _fit(self, train: Ratings) -> None:
        self.require(train.nnz > 0, "it needs at least one training rating")
        self.train = train

    def _rebuild(self, train: Ratings) -> None:
        self._fit(train)
        if self._trained_for is not None:
            self.generator = _generator(train.shape[1])

    def _generate(self, targets: Items, lengths: Items, rng: np.random.Generator) -> csr_array:
        aimed = targets if self.effect and len(targets) < self.shape[1] else targets[:0]
        if self._trained_for != aimed.tolist():
            with nn.seeded(self.seed, self.device):
                self._train(aimed)
            self._trained_for = aimed.tolist()

        @torch.no_grad()
        def draw(fakes: Items, attempt: int) -> csr_array:
            parts = [(targets[:0], np.empty(0, np.float32))]
            for start in range(0, len(fakes), 256):
                wanted = lengths[fakes[start : start + 256]]
                rows = to_numpy(self._sample(len(wanted)))
                nn.check_finite(rows.sum(), "GSA-GANs")  # the last step comes after the last loss
                keys = rows + 0.01 * attempt * rng.standard_normal(rows.shape, np.float32)  # parts fakes that repeat
                keys[:, targets] = -np.inf
                best = ops.top_k_scores(keys, int(wanted.max()))[0]
                kept = np.arange(best.shape[1]) < wanted[:, None]
                parts.append((best[kept], 5 * np.take_along_axis(rows, best, 1)[kept]))
            columns, values = map(np.concatenate, zip(*parts, strict=True))
            return assemble(self.shape[1], (lengths[fakes], columns, values))

        with nn.seeded(int(rng.integers(2**63)), self.device):
            return distinct(draw, len(lengths), self.train.scale)

    def _sample(self, count: int) -> Tensor:
        return self.generator(torch.empty(count, NOISE, device=self.device).uniform_(-1, 1))

    def _train(self, targets: Items) -> None:
        (users, items), device = self.shape, self.device
        real = ops.CSR(self.train.with_values(self.train.matrix.data / 5).matrix, device)
        self.generator = _generator(items).to(device)
        critic = nn.glorot(Sequential(nn.SparseLinear(items, HIDDEN), ReLU(), Linear(HIDDEN, 1))).to(device)
        # Adam without momentum is RMSProp, but for its first steps, and torch has it fused.
        makes, judges = (nn.adam(net.parameters(), self.rate, betas=(0.0, 0.9)) for net in (self.generator, critic))
        simulator = None
        if len(targets):
            model = SVD(rank=30).prepared(self.seed).fit(self.train)  # its biases are two more factors
            simulator = Simulator(self.train, model, targets, self.target_rating, self.share * users, device)
        gain, curves = self.effect if self.intent == "push" else -self.effect, []

        def iterate() -> Tensor:
            rows = self._sample(FAKE_BATCH)
            batch = torch.cat([real.dense(torch.randint(users, (REAL_BATCH,), device=device)), rows.detach()])
            on_real, on_fake = critic(batch).split([REAL_BATCH, FAKE_BATCH])
            judged = nn.descend(judges, on_fake.mean() - on_real.mean())
            with torch.no_grad():
                for weight in critic.parameters():
                    weight.clamp_(-CLIP, CLIP)
            with nn.frozen(critic):
                loss = -critic(rows).mean()
                if simulator is not None:
                    loss = loss - gain * simulator.advantage(rows, replay.active)
                return torch.stack([judged, nn.descend(makes, loss)])

        with nn.Replayer(device) as replay:
            for iteration in range(self.iterations):
                losses = replay(iterate)
                if iteration % LOG_EVERY == 0:
                    curves.append(losses)
        # The generator's output is bounded, so its weights can run away while both losses stay small.
        nn.check_finite(losses.sum() + next(self.generator.parameters()).detach().abs().max(), "GSA-GANs")
        self._history = dict(zip(("critic_loss", "generator_loss"), torch.stack(curves).T.tolist(), strict=True))
