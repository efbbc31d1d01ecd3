"""The networks of MDM-GANSA and MDM-GAN. Rows of ratings enter them divided by 5, with 0 where there is none."""

from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import LeakyReLU, Linear, Module, Sequential

from recproof import nn, ops
from recproof.attacks.mdm_noise import SLOPE, Noise
from recproof.attacks.profiles import overall_moments
from recproof.data import Ratings, build_csr

leaky = partial(LeakyReLU, SLOPE)


def layers(*widths: int, activate_last: bool = False) -> Sequential:
    stack = [layer for pair in pairwise(widths) for layer in (nn.WideLinear(*pair), leaky(inplace=True))]
    return Sequential(*stack[: None if activate_last else -1])


class Autoencoder(Module):
    def __init__(self, items: int, hidden: int, latent: int) -> None:
        super().__init__()
        self.first = nn.SparseLinear(items, hidden)
        self.encoder = Sequential(leaky(), layers(hidden, latent))
        self.decoder = layers(latent, hidden, items)

    def encode(self, real: "ops.CSR", rows: Tensor | None = None) -> Tensor:
        return self.encoder(self.first(real, rows))


class Rows(NamedTuple):
    """A batch of generated rows. Sparse `values` are differentiable in the ratings only; `choice`, if there is one,
    holds what the gradient for the choice of items needs: the logits, and the rows' derivative in them."""

    values: "Tensor | ops.CSR"
    choice: tuple[Tensor, Tensor] | None = None


class RowGenerator(Module):
    """Latents to rows, by two heads: a logit for whether each item is rated, and the rating that it would get.

    The heads start at each item's smoothed frequency and mean.
    """

    def __init__(self, train: Ratings, hidden: int, latent: int) -> None:
        super().__init__()
        users, items = train.shape
        self.scale = train.scale
        self.trunk = layers(latent, hidden // 2, hidden, activate_last=True)
        self.choice, self.value = nn.WideLinear(hidden, items), nn.WideLinear(hidden, items)
        sums = np.bincount(train.matrix.indices, train.matrix.data, items)
        means = (sums + overall_moments(train)[0]) / (train.item_counts + 1)
        with torch.no_grad():
            self.choice.bias.copy_(torch.logit(torch.from_numpy((train.item_counts + 0.5) / (users + 1))))
            self.value.bias.copy_(torch.logit(torch.from_numpy((means - 1) / 4), eps=1e-3))

    def rating(self, output: Tensor) -> Tensor:
        """The value head's output as a legal rating; the rounding passes gradients straight through."""
        rating = 1 + 4 * output.sigmoid()
        return rating + (self._legal(rating.detach().clone()) - rating).detach()

    def dense(self, latents: Tensor, uniform: Tensor) -> Rows:
        """Rate each item whose `uniform` draw falls below its chance; the draw passes gradients to that chance."""
        hidden = self.trunk(latents)
        chance = self.choice(hidden).sigmoid()
        rated = (uniform < chance).to(chance.dtype) + (chance - chance.detach())
        return Rows(rated * self.rating(self.value(hidden)) / 5)

    def sparse(self, latents: Tensor, uniform: Tensor) -> Rows:
        """The same rows and gradients as `dense`, on the CPU, with the values and the critic at rated items only."""
        hidden = self.trunk(latents)
        logits = self.choice(hidden)
        chance = logits.detach().sigmoid()
        count, items = chance.shape
        cells = np.flatnonzero(uniform.numpy() < chance.numpy())
        indptr = np.searchsorted(cells, np.arange(count + 1) * items)
        pattern = ops.CSR(build_csr(np.ones(len(cells), np.float32), cells % items, indptr, items), device="cpu")
        values = pattern.with_values(
            self.rating(ops.sampled_linear(hidden, self.value.weight, self.value.bias, pattern)) / 5
        )
        if not logits.requires_grad:
            return Rows(values)
        with torch.no_grad():
            ratings = self._legal(self.value(hidden).sigmoid_().mul_(4).add_(1))
            slope = ratings.mul_(chance.addcmul_(chance, chance, value=-1)).div_(5)
        return Rows(values, (logits, slope))

    def _legal(self, ratings: Tensor) -> Tensor:
        """Round to the data's steps, in place."""
        if self.scale.implicit:
            return ratings.fill_(5)
        if self.scale.step in (None, 1):
            return ratings if self.scale.step is None else ratings.round_()
        return ratings.sub_(1).div_(self.scale.step).round_().mul_(self.scale.step).add_(1)


class RowCritic(Module):
    """Judges whole rows, unrated items included."""

    def __init__(self, items: int, hidden: int) -> None:
        super().__init__()
        self.first = nn.SparseLinear(items, hidden)
        self.middle = Sequential(leaky(), layers(hidden, hidden // 2, activate_last=True))
        self.verdict = Linear(hidden // 2, 1)

    def features(self, batch: Rows, rows: Tensor | None = None) -> Tensor:
        """The last hidden layer, which `verdict` turns into a logit."""
        product = self.first(batch.values, rows)
        if batch.choice is not None:
            product = _ThroughChoice.apply(product, *batch.choice, self.first.weight.detach())
        return self.middle(product)


class _ThroughChoice(torch.autograd.Function):
    """Leaves a sparse layer's product as it is, and gives the logits the gradient that dense rows would have."""

    @staticmethod
    def forward(ctx: Any, product: Tensor, logits: Tensor, slope: Tensor, weight: Tensor) -> Tensor:
        ctx.save_for_backward(slope, weight)
        return product.view_as(product)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, Tensor, None, None]:
        slope, weight = ctx.saved_tensors
        return grad, nn.matmul(grad, weight.T).mul_(slope), None, None


class Networks(Module):
    """The networks that train against each other, and the `state` of training, from which the noise is mixed."""

    state: Tensor

    def __init__(self, train: Ratings, mixer: Noise, hidden: int, latent: int, critic: tuple[int, int]) -> None:
        """`critic` is the hidden widths of the latent critic."""
        super().__init__()
        self.register_buffer("state", torch.zeros(5))
        self.mixer = mixer
        self.latent_generator = layers(mixer.width, hidden // 2, hidden, latent)
        # torch's default start shrinks the noise to a point, and half of the 300 steps would go to recovering from it.
        for layer in list(self.latent_generator)[::2]:
            torch.nn.init.kaiming_uniform_(layer.get_parameter("weight"), a=SLOPE)
            torch.nn.init.zeros_(layer.get_parameter("bias"))
        self.row_generator = RowGenerator(train, hidden, latent)
        self.latent_critic = layers(latent, *critic, 1)
        self.row_critic = RowCritic(train.shape[1], hidden)

    def latents(self, count: int) -> Tensor:
        return self.latent_generator(self.mixer(count, self.state))

    def generators(self) -> list[Tensor]:
        return [*self.mixer.parameters(), *self.latent_generator.parameters(), *self.row_generator.parameters()]

    def critics(self) -> list[Tensor]:
        return [*self.latent_critic.parameters(), *self.row_critic.parameters()]
