"""What MDM-GAN and MDM-GANSA share: noise becomes a user's latent vector, and that becomes a row of ratings."""

from functools import partial
from typing import Any, Protocol

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.sparse import csr_array
from torch import Tensor
from torch.nn.functional import softplus

from recproof import nn, ops
from recproof.attacks.budget import profile_lengths
from recproof.attacks.generative import GenerativeAttack
from recproof.attacks.mdm_networks import Networks, Rows
from recproof.attacks.profiles import assemble, distinct
from recproof.data import Ratings
from recproof.metrics.classify import FOLDS
from recproof.metrics.diversity import mean_jaccard, pop_sad_auc
from recproof.protocols import to_numpy

LOSSES = ("latent_critic", "row_critic", "latent_generator", "row_generator")
PROBE = 200  # fakes that the diagnostics are measured on


class Latents(Protocol):
    """The real users' latent vectors, by row number."""

    def __getitem__(self, rows: Tensor, /) -> Tensor: ...


class TwoStageGAN(GenerativeAttack):
    """Two generators, each against its own critic, trained in one step. No loss knows the targets."""

    epochs: int = 20
    critic_steps: int = 15
    generator_steps: int = 15
    noise: int = 128
    hidden: int = 512
    batch: int = 128
    rate: float = 1e-3

    def __post_init__(self) -> None:
        for name in ("epochs", "critic_steps", "generator_steps", "noise", "batch"):
            self.require(getattr(self, name) >= 1, f"{name} must be at least 1")
        self.require(self.hidden >= 4, "hidden must be at least 4")
        self.require(self.rate > 0, "rate must be positive")

    def _encode(self, train: Ratings, real: "ops.CSR") -> tuple[Latents, float]:
        """The real users' latents, and the sum of their coordinates' variances."""
        raise NotImplementedError

    def _networks(self, train: Ratings) -> Networks:
        raise NotImplementedError

    def _auxiliary_losses(
        self, real: "ops.CSR", rows: Tensor, real_latents: Tensor, fake_latents: Tensor, features: Tensor
    ) -> tuple[Tensor | float, Tensor | float]:
        """What each stage's generator minimizes besides its critic's verdict. `features` are the fake rows'."""
        raise NotImplementedError

    @property
    def _reads_on_host(self) -> bool:
        """Whether `_auxiliary_losses` does, so that no graph can hold the generators' step."""
        return False

    def _rebuild(self, train: Ratings) -> None:
        self._steps = train.scale
        self.networks = self._networks(train.select_users(train.user_counts > 0)).to(self.device)

    def _fit(self, train: Ratings) -> None:
        self.require(train.nnz > 0, "it needs at least one training rating")
        train = train.select_users(train.user_counts > 0)
        real = ops.CSR(train.with_values(train.matrix.data / 5).matrix, device=self.device)
        with nn.seeded(self.seed, self.device), nn.Replayer(self.device) as self.replay:
            latents, variance = self._encode(train, real)
            self._rebuild(train)
            self._train(real, latents)
            self._history = self._diversity(train, variance) | self._history

    def _train(self, real: "ops.CSR", latents: Latents) -> None:
        networks = self.networks
        generators, critics = (
            nn.adam(side, self.rate, betas=(0.5, 0.999)) for side in (networks.generators(), networks.critics())
        )
        self._rng = np.random.default_rng(self.seed)
        curves, weights = [], []
        critic_step = partial(self.replay.descend, critics, partial(self._critic_losses, real, latents))
        replay = nn.Replayer(None) if self._reads_on_host else self.replay
        generator_step = partial(replay.descend, generators, partial(self._generator_losses, real, latents))
        for epoch in range(self.epochs):
            judged = [critic_step() for _ in range(self.critic_steps)]
            critics.zero_grad()
            with nn.frozen(networks.latent_critic), nn.frozen(networks.row_critic):
                made = [generator_step() for _ in range(self.generator_steps)]
            generators.zero_grad()
            means = torch.cat([torch.stack(judged).mean(0), torch.stack(made).mean(0)])
            nn.check_finite(means.sum(), type(self).__name__)
            curves.append(means)
            weights.append(networks.mixer.weights(networks.state).detach())
            # The predictor sees the first stage's two losses, their changes, and the share of training done.
            first_stage = means[[2, 0]]
            change = first_stage - networks.state[:2] if epoch else torch.zeros_like(first_stage)
            networks.state.copy_(torch.cat([first_stage, change, means.new_full((1,), (epoch + 1) / self.epochs)]))
        self._history |= {
            f"{name}_loss": curve for name, curve in zip(LOSSES, torch.stack(curves).T.tolist(), strict=True)
        }
        self._history["noise_weights"] = torch.stack(weights).tolist()

    def _batch(self, users: int) -> tuple[Tensor, Tensor, Rows]:
        """Random real users' row numbers, and as many fake latents and rows."""
        rows = torch.randperm(users, device=self.device)[: self.batch]
        latents = self.networks.latents(len(rows))
        generator, shape = self.networks.row_generator, (len(rows), self.shape[1])
        if self.replay.active:
            return rows, latents, generator.dense(latents, torch.rand(shape, device=self.device))
        # NumPy draws uniforms several times faster than torch does on the CPU.
        return rows, latents, generator.sparse(latents, torch.from_numpy(self._rng.random(shape, np.float32)))

    def _critic_losses(self, real: "ops.CSR", latents: Latents) -> Tensor:
        with torch.no_grad():
            rows, fake_latents, fake_rows = self._batch(real.shape[0])
        critic = self.networks.row_critic
        features = torch.cat([critic.features(Rows(real), rows), critic.features(fake_rows)])
        verdicts = self.networks.latent_critic(torch.cat([latents[rows], fake_latents])), critic.verdict(features)
        on_real, on_fake = torch.cat(verdicts, dim=1).chunk(2)
        return (softplus(-on_real) + softplus(on_fake)).mean(0)

    def _generator_losses(self, real: "ops.CSR", latents: Latents) -> Tensor:
        rows, fake_latents, fake_rows = self._batch(real.shape[0])
        critic = self.networks.row_critic
        features = critic.features(fake_rows)
        first, second = self._auxiliary_losses(real, rows, latents[rows], fake_latents, features)
        on_latents, on_rows = self.networks.latent_critic(fake_latents), critic.verdict(features)
        return torch.stack([softplus(-on_latents).mean() + first, softplus(-on_rows).mean() + second])

    @torch.no_grad()
    def _generate(self, targets: NDArray[np.int64], lengths: NDArray[np.int64], rng: np.random.Generator) -> csr_array:
        """Each fake takes the items with the largest logits plus Gumbel noise: a draw without replacement."""
        generator = self.networks.row_generator

        def draw(fakes: NDArray[np.int64], attempt: int) -> csr_array:
            columns, values = [targets[:0]], [np.empty(0, np.float32)]
            for start in range(0, len(fakes), self.batch):
                wanted = torch.as_tensor(lengths[fakes[start : start + self.batch]], device=self.device)
                hidden = generator.trunk(self.networks.latents(len(wanted)))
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
    def _diversity(self, train: Ratings, real_variance: float) -> dict[str, Any]:
        """Four measures, taken on fakes without targets.

        `variance_ratio` is the fake latents' variance over the real ones', `jaccard` the mean overlap of two fakes,
        `mean_rating` is on the data's scale, and `pop_sad_auc` says how detectable 5% of fakes are (0.5: not at all).
        """
        rng, no_targets = np.random.default_rng(self.seed), np.empty(0, np.int64)
        planted = max(round(0.05 * train.shape[0]), FOLDS)
        probe = min(PROBE, max(train.shape[0] // 2, planted))
        fakes = self._generate(no_targets, profile_lengths(train, max(probe, planted), no_targets, seed=self.seed), rng)
        variance = self.networks.latents(10 * PROBE).var(0).sum() / real_variance
        return {
            "variance_ratio": float(variance),
            "jaccard": mean_jaccard(fakes[:probe]),
            "mean_rating": float(self.scale.from_standard(fakes.data).mean()),
            "pop_sad_auc": pop_sad_auc(train.matrix, fakes[:planted], self.seed),
        }
