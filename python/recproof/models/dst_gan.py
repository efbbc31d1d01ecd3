"""DST-AttentiveGAN: a denoising autoencoder with cross-attention, trained against a critic (WGAN-GP)."""

from typing import Literal

import numpy as np
import torch
from torch import Tensor

from recproof import nn, ops
from recproof.data import Ratings
from recproof.models.dst_networks import Critic, Generator, Rows, majority_confidence
from recproof.models.neural import NeuralModel, Validator
from recproof.protocols import SCORE_BATCH_CELLS, to_numpy

TOP = 5.0  # Ratings are divided by it, so that one star (0.2) differs from no rating (0).
BETAS = (0.5, 0.9)
WEIGHTED_DROPOUT = 0.3


class DSTGAN(NeuralModel):
    """Reconstructs a user's ratings x as y = G(x, c), with the loss -D(y, c) + `reconstruction` * ||y - x||^2.

    `mode="rank"` takes that loss over all items, as the paper writes it, and learns what gets rated.
    `mode="denoise"` masks y to the rated items in both players' losses, and learns rating values.

    `confidence` is "majority" for the paper's Eq. 7, "none" for self-attention with an unconditioned critic, or
    "weights" to take c from `ratings.weights`: the networks then read 2c - 1, c weights each rating's error, and
    inputs drop out. `qkv` follows Eq. 8 (the query from c) or Algorithm 1 (the key and the value from c).
    """

    mode: Literal["rank", "denoise"] = "rank"
    confidence: Literal["majority", "weights", "none"] = "majority"
    critic: bool = True
    critic_attention: bool = False
    qkv: Literal["equation8", "algorithm1"] = "equation8"
    invert_variance: bool = False
    attention: int = 64
    width: int = 256
    critic_widths: tuple[int, ...] = (256, 128)
    reconstruction: float = 1.0
    gradient_penalty: float = 10.0
    rate: float = 5e-4

    def __post_init__(self) -> None:
        super().__post_init__()
        self.require_positive("attention", "width")
        self.require(min(self.critic_widths, default=0) > 0, "critic_widths must be one or more positive numbers")
        self.require(min(self.reconstruction, self.gradient_penalty) >= 0, "a loss's weight cannot be negative")

    @property
    def uses_weights(self) -> bool:
        return self.confidence == "weights"

    @property
    def predicts_ratings(self) -> bool:
        return self.mode == "denoise"

    def check(self, ratings: Ratings) -> None:
        self.require(self.mode == "rank" or not ratings.scale.implicit, "implicit feedback has no values to denoise")

    def memory(self, users: int, items: int, ratings: int) -> int:
        weights = items * (2 * self.width + 6 * self.attention + 2 * self.critic_widths[0])
        return 24 * weights + 32 * self.batch_size * (items + self.attention**2) + 64 * ratings

    def denoised(self) -> np.ndarray:
        """The reconstruction of each fitted rating, in CSR order, clipped to the data's scale."""
        self.require(self.mode == "denoise", 'only mode="denoise" reconstructs rating values')
        return self.scale.from_standard(self._reconstruct(self.ratings), rounded=False)

    def _build(self, users: int, items: int) -> list[torch.nn.Module]:
        conditioned = self.confidence != "none"
        from_confidence = {"equation8": "q", "algorithm1": "kv"}[self.qkv] if conditioned else ""
        self.generator = Generator(items, self.attention, self.width, from_confidence).to(self.device)
        self.generator_optimizer = nn.adam(self.generator.parameters(), self.rate, betas=BETAS)
        if not self.critic:
            return [self.generator]
        attention = self.attention if self.critic_attention else 0
        self.judge = Critic(items, self.critic_widths, conditioned=conditioned, attention=attention).to(self.device)
        self.critic_optimizer = nn.adam(self.judge.parameters(), self.rate, betas=BETAS)
        return [self.generator, self.judge]

    def _load(self, ratings: Ratings) -> None:
        self.ratings = ratings
        self.x = ops.CSR(ratings.with_values(ratings.matrix.data / TOP).matrix, device=self.device)
        self.inputs = self.x  # What the generator reads in training.
        self.c: Rows | None = None
        self.weights: Tensor | None = None
        if self.confidence == "majority":
            self.c = majority_confidence(ratings, self.device, invert_variance=self.invert_variance)
        elif self.confidence == "weights":
            given = np.ones(ratings.nnz, np.float32) if ratings.weights is None else ratings.weights
            self.weights = torch.tensor(given, device=self.device)
            self.c = self.x.with_values(2 * self.weights - 1)
            self.dropped = torch.empty_like(self.weights)
            self.inputs = self.x.with_values(self.dropped)

    def _epoch(self) -> Tensor:
        if self.confidence == "weights":
            self.dropped.copy_(torch.nn.functional.dropout(self.x.values, WEIGHTED_DROPOUT))
        batches = nn.minibatches(self.shape[0], self.batch_size, self.device)
        return torch.stack([self.replay(self._step, self.inputs, rows) for rows in batches]).mean()

    def _step(self, inputs: ops.CSR, rows: Tensor) -> Tensor:
        """One step of the critic, then one of the generator, on one pass through the generator."""
        error, fake = self._generate(self.generator(inputs, self.c, rows), rows)
        loss = self.reconstruction * error / len(rows)
        if fake is not None:
            judge = self.judge
            fixed = fake.detach() if isinstance(fake, Tensor) else fake.with_values(fake.values.detach())
            codes = judge.profiles(self.x, rows), judge.profiles(fixed)
            nn.descend(self.critic_optimizer, judge.loss(*codes, judge.condition(self.c, rows), self.gradient_penalty))
            with nn.frozen(judge):
                loss = loss - judge(judge.profiles(fake), judge.condition(self.c, rows)).mean()
        return nn.descend(self.generator_optimizer, loss)

    def _generate(self, hidden: Tensor, rows: Tensor) -> tuple[Tensor, Tensor | ops.CSR | None]:
        """The batch's summed squared error (Eq. 12), and the generated profiles if there is a critic to see them."""
        output = self.generator.output
        if self.mode == "rank":
            y = output(hidden).sigmoid()
            error = ops.masked_loss(y, self.x, unobserved_weight=1.0, weights=self.weights, rows=rows, reduction="sum")
            return error, y if self.critic else None
        layer = hidden, output.weight, output.bias
        error = ops.masked_linear_loss(
            *layer, self.x, activation="sigmoid", weights=self.weights, rows=rows, reduction="sum"
        )
        if not self.critic:
            return error, None
        if self.replay.active:
            return error, output(hidden).sigmoid() * (self.x.dense(rows) != 0)
        batch = self.x.take(rows)
        return error, batch.with_values(ops.sampled_linear(*layer, batch).sigmoid())

    def _validator(self, train: Ratings, validation: Ratings) -> Validator:
        if self.mode == "rank":
            return super()._validator(train, validation)
        return lambda: self._rating_errors(train, validation)

    def _rating_errors(self, train: Ratings, validation: Ratings) -> tuple[float, dict[str, float]]:
        measures: dict[str, float] = {}
        for name, part in [("training", train), ("validation", validation)]:
            errors = (self._reconstruct(part) - part.matrix.data) * self.scale.unit
            measures |= {f"{name}_mae": float(np.abs(errors).mean()), f"{name}_mse": float(np.square(errors).mean())}
        return measures["validation_mae"], measures

    @torch.no_grad()
    def _hidden(self, users: np.ndarray) -> Tensor:
        batches = torch.tensor(users, device=self.device).split(max(1, SCORE_BATCH_CELLS // self.attention**2 // 8))
        return torch.cat([self.generator(self.x, self.c, rows) for rows in batches])

    @torch.no_grad()
    def _reconstruct(self, cells: Ratings) -> np.ndarray:
        output, pattern = self.generator.output, ops.CSR(cells.matrix, device=self.device)
        logits = ops.sampled_linear(self._hidden(np.arange(self.shape[0])), output.weight, output.bias, pattern)
        return to_numpy((TOP * logits.sigmoid()).clamp(min=1))

    @torch.no_grad()
    def _score(self, users: np.ndarray) -> Tensor:
        """Ratings in denoising mode. In ranking mode y's logits, which order items as y does and never saturate."""
        logits = self.generator.output(self._hidden(users))
        return TOP * logits.sigmoid() if self.mode == "denoise" else logits
