"""MDM-GANSA (Information 17(1), 77): noise becomes a user's latent vector, and that becomes a row of ratings."""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.optimize import linear_sum_assignment
from scipy.sparse import csr_array
from torch import Tensor
from torch.nn.functional import mse_loss, softplus

from recproof import nn, ops
from recproof.attacks.budget import profile_lengths
from recproof.attacks.mdm_networks import Autoencoder, Networks, Rows
from recproof.attacks.profiles import assemble, distinct
from recproof.data import Ratings
from recproof.metrics.classify import FOLDS
from recproof.metrics.diversity import mean_jaccard, pop_sad_auc
from recproof.protocols import Attack, to_numpy

LOSSES = ("latent_critic", "row_critic", "latent_generator", "row_generator")
PROBE = 200  # fakes that the diagnostics are measured on


class MDMGANSA(Attack):
    """Two generators, each against its own critic, on the latent space of a frozen autoencoder.

    The latent generator minimizes -log D_u(u') + `reconstruction` * |u' - u|^2, and the row generator
    -log D_x(x') + `feature` * |f(x') - f(x)|^2, in one step with the predictor of the noise weights. No loss knows the
    targets: they are written in afterwards, so one fit serves them all.

    As published, both squared terms compare each fake with an unrelated real user, which is smallest when all fakes are
    alike. `matched` pairs the latents by minimum-cost assignment and compares the batches' mean features instead.

    The defaults are the paper's for MovieLens 1M: its K, k1, k2 and p are the first four settings.
    """

    epochs: int = 20
    critic_steps: int = 15
    generator_steps: int = 15
    autoencoder_epochs: int = 20
    matched: bool = False
    latent: int = 128
    noise: int = 128
    hidden: int = 512
    batch: int = 128
    rate: float = 1e-3
    reconstruction: float = 1.0
    feature: float = 1.0
    unobserved_weight: float = 1.0  # of the unrated cells in the autoencoder's loss

    def __post_init__(self) -> None:
        for name in ("epochs", "critic_steps", "generator_steps", "autoencoder_epochs", "latent", "noise", "batch"):
            self.require(getattr(self, name) >= 1, f"{name} must be at least 1")
        for name in ("reconstruction", "feature", "unobserved_weight"):
            self.require(getattr(self, name) >= 0, f"{name} must not be negative")
        self.require(self.hidden >= 4, "hidden must be at least 4")
        self.require(self.rate > 0, "rate must be positive")

    def memory(self, users: int, items: int, ratings: int) -> int:
        """Three wide layers with gradients and Adam's moments, a batch's dense rows, and the users' latents."""
        return 4 * (items * (14 * self.hidden + 10 * self.batch) + 3 * users * self.latent) + 48 * ratings

    def diagnostics(self) -> dict[str, Any]:
        """Four measures of diversity, taken on fakes without targets, and the course of training.

        `variance_ratio` is the fake latents' variance over the real ones', `jaccard` the mean overlap of two fakes,
        `mean_rating` is on the data's scale, and `pop_sad_auc` says how detectable 5% of fakes are (0.5: not at all).
        """
        return self._diversity | self._history

    def _fit(self, train: Ratings) -> None:
        self.require(train.nnz > 0, "it needs at least one training rating")
        train = train.select_users(train.user_counts > 0)
        self._steps = train.scale
        real = ops.CSR(train.with_values(train.matrix.data / 5).matrix, device=self.device)
        self._history: dict[str, Any] = {}
        with nn.seeded(self.seed, self.device):
            latents = self._encode(real)
            self.networks = Networks(train, self.hidden, self.latent, self.noise).to(self.device)
            self._train(real, latents)
            self._diversity = self._measure(train, latents)

    def _encode(self, real: "ops.CSR") -> Tensor:
        """Train the autoencoder (Eq. 17) and return the real users' latents, each coordinate standardized."""
        users, items = real.shape
        autoencoder = Autoencoder(items, self.hidden, self.latent).to(self.device)
        optimizer = nn.adam(autoencoder.parameters(), self.rate)
        curve = self._history["autoencoder_loss"] = []
        for _ in range(self.autoencoder_epochs):
            losses = []
            for rows in nn.minibatches(users, self.batch, self.device):
                output = autoencoder.decoder(autoencoder.encode(real, rows))
                loss = ops.masked_loss(output, real, rows=rows, unobserved_weight=self.unobserved_weight)
                losses.append(nn.descend(optimizer, loss))
            curve.append(nn.check_finite(torch.stack(losses).mean(), "MDM-GANSA's autoencoder"))
        with torch.no_grad():
            latents = torch.cat(
                [autoencoder.encode(real, rows) for rows in torch.arange(users, device=self.device).split(4096)]
            )
        return (latents - latents.mean(0)) / latents.std(0, correction=0).clamp_min(1e-6)

    def _train(self, real: "ops.CSR", latents: Tensor) -> None:
        networks = self.networks
        generators, critics = (
            nn.adam(side, self.rate, betas=(0.5, 0.999)) for side in (networks.generators(), networks.critics())
        )
        self._rng = np.random.default_rng(self.seed)
        self._state = torch.zeros(5, device=self.device)
        curves, weights = [], []
        for epoch in range(self.epochs):
            judged = [_step(critics, self._critic_losses(real, latents)) for _ in range(self.critic_steps)]
            critics.zero_grad()
            with nn.frozen(networks.latent_critic), nn.frozen(networks.row_critic):
                made = [_step(generators, self._generator_losses(real, latents)) for _ in range(self.generator_steps)]
            generators.zero_grad()
            means = torch.cat([torch.stack(judged).mean(0), torch.stack(made).mean(0)])
            nn.check_finite(means.sum(), "MDM-GANSA")
            curves.append(means)
            weights.append(networks.mixer.weights(self._state).detach())
            # The predictor sees the first stage's two losses, their changes, and the share of training done.
            first_stage = means[[2, 0]]
            change = first_stage - self._state[:2] if epoch else torch.zeros_like(first_stage)
            self._state = torch.cat([first_stage, change, means.new_full((1,), (epoch + 1) / self.epochs)])
        self._history |= {
            f"{name}_loss": curve for name, curve in zip(LOSSES, torch.stack(curves).T.tolist(), strict=True)
        }
        self._history["noise_weights"] = torch.stack(weights).tolist()

    def _batch(self, users: int) -> tuple[Tensor, Tensor, Rows]:
        """Random real users' row numbers, and as many fake latents and rows."""
        rows = torch.randperm(users, device=self.device)[: self.batch]
        latents = self.networks.latents(len(rows), self._state)
        generator, shape = self.networks.row_generator, (len(rows), self.shape[1])
        if latents.is_cpu:  # NumPy draws uniforms several times faster than torch does here
            return rows, latents, generator.sparse(latents, torch.from_numpy(self._rng.random(shape, np.float32)))
        return rows, latents, generator.dense(latents, torch.rand(shape, device=self.device))  # no wait for a pattern

    def _critic_losses(self, real: "ops.CSR", latents: Tensor) -> Tensor:
        with torch.no_grad():
            rows, fake_latents, fake_rows = self._batch(len(latents))
        critic = self.networks.row_critic
        features = torch.cat([critic.features(Rows(real), rows), critic.features(fake_rows)])
        verdicts = self.networks.latent_critic(torch.cat([latents[rows], fake_latents])), critic.verdict(features)
        on_real, on_fake = torch.cat(verdicts, dim=1).chunk(2)
        return (softplus(-on_real) + softplus(on_fake)).mean(0)

    def _generator_losses(self, real: "ops.CSR", latents: Tensor) -> Tensor:
        rows, fake_latents, fake_rows = self._batch(len(latents))
        critic = self.networks.row_critic
        real_latents, real_features = latents[rows], critic.features(Rows(real), rows).detach()
        features = critic.features(fake_rows)
        if self.matched:
            cost = to_numpy(
                -fake_latents @ real_latents.T
            )  # the rest of the squared distance is the same in every pairing
            nn.check_finite(cost.sum(), "MDM-GANSA")
            real_latents = real_latents[linear_sum_assignment(cost)[1]]
            feature_gap = mse_loss(features.mean(0), real_features.mean(0))
        else:
            feature_gap = mse_loss(features, real_features)
        first = softplus(-self.networks.latent_critic(fake_latents)).mean() + self.reconstruction * mse_loss(
            fake_latents, real_latents
        )
        second = softplus(-critic.verdict(features)).mean() + self.feature * feature_gap
        return torch.stack([first, second])

    @torch.no_grad()
    def _generate(self, targets: NDArray[np.int64], lengths: NDArray[np.int64], rng: np.random.Generator) -> csr_array:
        """Each fake takes the items with the largest logits plus Gumbel noise: a draw without replacement."""
        generator = self.networks.row_generator

        def draw(fakes: NDArray[np.int64], attempt: int) -> csr_array:
            columns, values = [targets[:0]], [np.empty(0, np.float32)]
            for start in range(0, len(fakes), self.batch):
                wanted = torch.as_tensor(lengths[fakes[start : start + self.batch]], device=self.device)
                hidden = generator.trunk(self.networks.latents(len(wanted), self._state))
                keys = generator.choice(hidden) / (1 + attempt / 4)  # flatter for fakes that keep repeating others
                keys -= torch.empty_like(keys).exponential_().log_()
                keys[:, targets] = -torch.inf
                best = keys.topk(int(wanted.max())).indices
                kept = torch.arange(best.shape[1], device=self.device) < wanted[:, None]
                columns.append(to_numpy(best[kept]))
                values.append(to_numpy(generator.rating(generator.value(hidden).gather(1, best)[kept])))
            return assemble(self.shape[1], (lengths[fakes], np.concatenate(columns), np.concatenate(values)))

        with nn.seeded(int(rng.integers(2**63)), self.device):
            return distinct(draw, len(lengths), self._steps)

    @torch.no_grad()
    def _measure(self, train: Ratings, latents: Tensor) -> dict[str, float]:
        rng, no_targets = np.random.default_rng(self.seed), np.empty(0, np.int64)
        planted = max(round(0.05 * train.shape[0]), FOLDS)
        probe = min(PROBE, max(train.shape[0] // 2, planted))
        fakes = self._generate(no_targets, profile_lengths(train, max(probe, planted), no_targets, seed=self.seed), rng)
        variance = self.networks.latents(10 * PROBE, self._state).var(0).sum() / latents.var(0, correction=0).sum()
        return {
            "variance_ratio": float(variance),
            "jaccard": mean_jaccard(fakes[:probe]),
            "mean_rating": float(self.scale.from_standard(fakes.data).mean()),
            "pop_sad_auc": pop_sad_auc(train.matrix, fakes[:planted], self.seed),
        }


def _step(optimizer: torch.optim.Optimizer, losses: Tensor) -> Tensor:
    """One step down the sum of both stages' losses, which are returned."""
    nn.descend(optimizer, losses.sum())
    return losses.detach()
