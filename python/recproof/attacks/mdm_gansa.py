"""MDM-GANSA (Information 17(1), 77), with its five ablations."""

from collections.abc import Callable
from typing import Literal

import torch
from scipy.optimize import linear_sum_assignment
from torch import Tensor
from torch.nn.functional import mse_loss

from recproof import nn, ops
from recproof.attacks.mdm_networks import Autoencoder, Networks, Rows
from recproof.attacks.mdm_noise import MIXERS
from recproof.attacks.mdm_two_stage import TwoStageGAN
from recproof.data import Ratings
from recproof.protocols import to_numpy


class MDMGANSA(TwoStageGAN):
    """Two generators, each against its own critic, on the latent space of a frozen autoencoder.

    The latent generator minimizes -log D_u(u') + `reconstruction` * |u' - u|^2, and the row generator
    -log D_x(x') + `feature` * |f(x') - f(x)|^2, in one step with the predictor of the noise weights. No loss knows the
    targets: they are written in afterwards, so one fit serves them all.

    As published, both squared terms compare each fake with an unrelated real user, which is smallest when all fakes are
    alike. `matched` pairs the latents by minimum-cost assignment and compares the batches' mean features instead.

    The defaults are the paper's for MovieLens 1M: K, k1, k2 and p are `epochs`, `critic_steps`, `generator_steps` and
    `autoencoder_epochs`. Its ablations change `mixing` or `encoder`, or set a loss's weight to 0.
    """

    autoencoder_epochs: int = 20
    matched: bool = False
    mixing: Literal["learned", "static", "anneal"] = "learned"
    encoder: Literal["autoencoder", "random"] = "autoencoder"
    latent: int = 128
    reconstruction: float = 1.0
    feature: float = 1.0
    unobserved_weight: float = 1.0  # of the unrated cells in the autoencoder's loss

    def __post_init__(self) -> None:
        super().__post_init__()
        self.require(min(self.autoencoder_epochs, self.latent) >= 1, "autoencoder_epochs and latent must be at least 1")
        for name in ("reconstruction", "feature", "unobserved_weight"):
            self.require(getattr(self, name) >= 0, f"{name} must not be negative")

    def memory(self, users: int, items: int, ratings: int) -> int:
        """Three wide layers with gradients and Adam's moments, a batch's dense rows, and the users' latents."""
        return 4 * (items * (14 * self.hidden + 10 * self.batch) + 3 * users * self.latent) + 48 * ratings

    def _networks(self, train: Ratings) -> Networks:
        mixer = MIXERS[self.mixing](train, self.noise)
        return Networks(train, mixer, self.hidden, self.latent, (self.hidden // 2, self.hidden // 4))

    def _encode(self, train: Ratings, real: "ops.CSR") -> tuple[Tensor, float]:
        """Each coordinate is standardized."""
        encode = self._autoencoder(real) if self.encoder == "autoencoder" else self._projection(real)
        with torch.no_grad():
            latents = torch.cat([encode(rows) for rows in torch.arange(real.shape[0], device=self.device).split(4096)])
        latents = (latents - latents.mean(0)) / latents.std(0, correction=0).clamp_min(1e-6)
        return latents, float(latents.var(0, correction=0).sum())

    def _projection(self, real: "ops.CSR") -> Callable[[Tensor], Tensor]:
        matrix = torch.randn(real.shape[1], self.latent, device=self.device) / self.latent**0.5
        return lambda rows: ops.spmm(real, matrix, rows=rows)

    def _autoencoder(self, real: "ops.CSR") -> Callable[[Tensor], Tensor]:
        """Train it by Eq. 17, and return its encoder."""
        users, items = real.shape
        autoencoder = Autoencoder(items, self.hidden, self.latent).to(self.device)
        optimizer = nn.adam(autoencoder.parameters(), self.rate)
        curve = self._history["autoencoder_loss"] = []

        def loss(rows: Tensor) -> Tensor:
            output = autoencoder.decoder(autoencoder.encode(real, rows))
            return ops.masked_loss(output, real, rows=rows, unobserved_weight=self.unobserved_weight)

        for _ in range(self.autoencoder_epochs):
            batches = nn.minibatches(users, self.batch, self.device)
            losses = [self.replay.descend(optimizer, loss, rows) for rows in batches]
            curve.append(nn.check_finite(torch.stack(losses).mean(), "MDM-GANSA's autoencoder"))
        return lambda rows: autoencoder.encode(real, rows)

    @property
    def _reads_on_host(self) -> bool:
        return self.matched

    def _auxiliary_losses(
        self, real: "ops.CSR", rows: Tensor, real_latents: Tensor, fake_latents: Tensor, features: Tensor
    ) -> tuple[Tensor, Tensor]:
        real_features = self.networks.row_critic.features(Rows(real), rows).detach()
        if self.matched:
            # The rest of the squared distance is the same in every pairing.
            cost = to_numpy(-fake_latents @ real_latents.T)
            nn.check_finite(cost.sum(), "MDM-GANSA")
            real_latents = real_latents[linear_sum_assignment(cost)[1]]
            features, real_features = features.mean(0), real_features.mean(0)
        latent_gap, feature_gap = mse_loss(fake_latents, real_latents), mse_loss(features, real_features)
        return self.reconstruction * latent_gap, self.feature * feature_gap
