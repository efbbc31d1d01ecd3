"""MDM-GAN (Yang, Tang, Dang, Chen and Chambers 2024), reconstructed from its abstract and MDM-GANSA's account."""

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import mse_loss

from recproof import ops
from recproof.attacks.mdm_networks import Networks
from recproof.attacks.mdm_noise import Blocks
from recproof.attacks.mdm_two_stage import TwoStageGAN
from recproof.data import Ratings


class Copula:
    """Each cell's quantile in its item's column, where unrated cells are the lowest, less one half.

    Ties are broken afresh at each look, so every column is exactly uniform.
    """

    def __init__(self, train: Ratings, real: "ops.CSR") -> None:
        users, columns = train.shape[0], train.matrix.indices.astype(np.int64)
        levels, level = np.unique(train.matrix.data, return_inverse=True)
        _, tie, tied = np.unique(columns * len(levels) + level, return_inverse=True, return_counts=True)
        lower = (np.cumsum(tied) - tied)[tie] - (np.cumsum(train.item_counts) - train.item_counts)[columns]
        unrated = users - train.item_counts

        def shares(counts: np.ndarray) -> Tensor:
            return real.values.new_tensor(counts / users)

        self.unrated = shares(unrated)
        self.below = real.with_values(shares(unrated[columns] + lower))
        self.extra = real.with_values(shares(tied[tie] - unrated[columns]))  # A tie's share, beyond the unrated one.

    def __getitem__(self, rows: Tensor) -> Tensor:
        below = self.below.dense(rows)
        return below.addcmul_(torch.rand_like(below), self.extra.dense(rows).add_(self.unrated)).sub_(0.5)


class UniformNetworks(Networks):
    def latents(self, count: int) -> Tensor:
        return super().latents(count).sigmoid() - 0.5


class MDMGAN(TwoStageGAN):
    """A general-purpose generator: the first stage imitates the ratings' copula, and the second is MDM-GANSA's.

    The noise is four blocks side by side, with fixed weights. The first generator also minimizes the mean squared gaps
    between the real and the fake batch's means and standard deviations, item by item.
    """

    def __post_init__(self) -> None:
        super().__post_init__()
        self.require(self.noise % 4 == 0, "noise must be a multiple of 4")

    def memory(self, users: int, items: int, ratings: int) -> int:
        """Five and a half wide layers with gradients and Adam's moments, and dense batches."""
        return 4 * items * (24 * self.hidden + 20 * self.batch) + 96 * ratings

    def _networks(self, train: Ratings) -> Networks:
        return UniformNetworks(train, Blocks(self.noise), self.hidden, train.shape[1], (self.hidden, self.hidden // 2))

    def _encode(self, train: Ratings, real: "ops.CSR") -> tuple[Copula, float]:
        return Copula(train, real), train.shape[1] / 12

    def _auxiliary_losses(
        self, real: "ops.CSR", rows: Tensor, real_latents: Tensor, fake_latents: Tensor, features: Tensor
    ) -> tuple[Tensor, float]:
        return mse_loss(_moments(fake_latents), _moments(real_latents)), 0.0


def _moments(batch: Tensor) -> Tensor:
    mean = batch.mean(0)
    return torch.stack([mean, ((batch - mean).square().mean(0) + 1e-8).sqrt()])  # A root of 0 has no gradient.
