"""WGANRS (Bobadilla et al., 2024): a Wasserstein GAN that makes synthetic ratings, here added to a ranker's data."""

from typing import Any

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor
from torch.nn import BatchNorm1d, Dropout, LeakyReLU, Linear, Sequential

from recproof import nn, ops
from recproof.data import Ratings
from recproof.models.hard_bpr import HardBPR
from recproof.protocols import to_numpy

NOISE = 100
CLIP = 0.01
CRITIC_STEPS = 5
EMBEDDING_STEPS, EMBEDDING_RATE = 100, 0.05


def nearest(points: Tensor, table: Tensor) -> np.ndarray:
    """The row of `table` closest to each point: the one with the largest p . t - |t|^2 / 2."""
    rows = torch.column_stack([table, table.square().sum(1) / -2])
    return to_numpy(ops.top_k(torch.nn.functional.pad(points, (0, 1), value=1.0), rows, 1)[0][:, 0])


class WGANRS(HardBPR):
    """Learns the distribution of [user vector ; item vector ; (r - 3) / 5] with a weight-clipped Wasserstein GAN.

    The method makes data sets and ranks nothing. To rank, each of `samples` draws goes to the nearest real user and
    item, those on unrated cells join the ratings (up to the share `additions` of them), and `hard-bpr` fits the union.
    Values shape only which cells are added: to that ranker, a low rating counts as much as a high one.
    """

    embedding: int = 5
    iterations: int = 2000
    gan_batch_size: int = 64
    gan_rate: float = 5e-4
    samples: int = 200_000
    additions: float = 0.2

    def __post_init__(self) -> None:
        super().__post_init__()
        self.require_positive("embedding", "iterations", "gan_rate", "samples", "additions")
        self.require(self.gan_batch_size > 1, "gan_batch_size must be at least 2")

    def diagnostics(self) -> dict[str, Any]:
        return super().diagnostics() | {"added_ratings": self.synthetic.nnz}

    def memory(self, users: int, items: int, ratings: int) -> int:
        return super().memory(users, items, ratings) + 8 * NOISE * self.samples + (16 * self.embedding + 64) * ratings

    def _fit(self, ratings: Ratings) -> None:
        self.device = ops.resolve_device(self.device)
        with nn.seeded(self.seed + 1, self.device):
            users, items = self._embed(ratings)
            rows, columns, values = (
                torch.tensor(part, device=self.device)
                for part in (ratings.rows, ratings.matrix.indices, ratings.matrix.data)
            )
            real = torch.column_stack([users[rows], items[columns], (values - 3) / 5])
            samples = self._learn_and_draw(real)
        user_points, item_points, stars = samples.split([self.embedding, self.embedding, 1], 1)
        drawn = to_numpy(5 * (stars[:, 0] - stars.mean()) + values.mean())
        self.synthetic = self._new_ratings(ratings, nearest(user_points, users), nearest(item_points, items), drawn)
        super()._fit(ratings)

    def _load(self, ratings: Ratings) -> None:
        super()._load(Ratings(ratings.matrix + self.synthetic, ratings.users, ratings.items))

    def _embed(self, ratings: Ratings) -> tuple[Tensor, Tensor]:
        """User and item vectors whose products fit the ratings, by full-batch Adam."""
        x = ops.CSR(ratings.matrix, device=self.device)
        users, items = (
            torch.empty(size, self.embedding, device=self.device).uniform_(-0.05, 0.05).requires_grad_()
            for size in self.shape
        )
        optimizer = nn.adam([users, items], EMBEDDING_RATE)
        for _ in range(EMBEDDING_STEPS):
            nn.descend(optimizer, ops.masked_linear_loss(users, items, None, x))
        return users.detach(), items.detach()

    def _learn_and_draw(self, real: Tensor) -> Tensor:
        size, batch = real.shape[1], self.gan_batch_size
        first, second = (Linear(NOISE, 10), LeakyReLU(0.2), BatchNorm1d(10)), (Linear(10, 20), LeakyReLU(0.2))
        self.generator = generator = Sequential(*first, *second, Dropout(0.2), Linear(20, size)).to(self.device)
        self.judge = judge = nn.mlp([size, 4, 1], lambda: LeakyReLU(0.2)).to(self.device)
        generator_optimizer, critic_optimizer = (
            nn.capturable(torch.optim.RMSprop, network.parameters(), lr=self.gan_rate, alpha=0.9, foreach=True)
            for network in (generator, judge)
        )
        signs = torch.tensor([1 / batch, -1 / batch], device=self.device).repeat_interleave(batch)

        def iterate() -> Tensor:
            with torch.no_grad():
                fakes = generator(torch.randn(CRITIC_STEPS * batch, NOISE, device=self.device))
                reals = real[torch.randint(len(real), (len(fakes),), device=self.device)]
            for inputs in torch.cat([fakes.view(-1, batch, size), reals.view(-1, batch, size)], 1):
                nn.descend(critic_optimizer, signs @ judge(inputs).squeeze(1))
                for parameter in judge.parameters():
                    parameter.data.clamp_(-CLIP, CLIP)
            loss = -judge(generator(torch.randn(batch, NOISE, device=self.device))).mean()
            return nn.descend(generator_optimizer, loss)

        with nn.Replayer(self.device) as replay:
            for _ in range(self.iterations):
                loss = replay(iterate)
        nn.check_finite(loss, "WGANRS")
        with torch.no_grad():
            return generator.eval()(torch.randn(self.samples, NOISE, device=self.device))

    def _new_ratings(self, ratings: Ratings, users: np.ndarray, items: np.ndarray, values: np.ndarray) -> sp.csr_array:
        """The first cells drawn that are not rated, each with the mean of its draws on the data's steps."""
        width = np.int64(self.shape[1])
        cells, first, inverse = np.unique(users * width + items, return_index=True, return_inverse=True)
        means = ratings.scale.round(np.bincount(inverse, values) / np.bincount(inverse))
        new = np.flatnonzero(~np.isin(cells, ratings.rows * width + ratings.matrix.indices))
        kept = new[np.argsort(first[new])[: int(self.additions * ratings.nnz)]]
        rows, columns = np.divmod(cells[kept], width)
        return sp.csr_array(sp.coo_array((means[kept], (rows, columns)), shape=self.shape))
