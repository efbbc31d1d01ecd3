"""The generator and the critic of DST-AttentiveGAN (Eq. 8-17), and the forms in which they read the confidence."""

import math
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import leaky_relu

from recproof import nn, ops
from recproof.data import Ratings

SLOPE = 0.2


class LowRank(NamedTuple):
    """The matrix `left @ right`, never multiplied out."""

    left: Tensor
    right: Tensor


Rows = ops.CSR | LowRank | Tensor


def majority_confidence(ratings: Ratings, device: str, *, invert_variance: bool = False) -> LowRank:
    """Eq. 7 for every cell. It is linear in the user's activity, so each row lies between those of two users."""
    counts = ratings.user_counts
    ends = np.array([counts.argmin(), counts.argmax()])
    activity = (counts - counts.min()) / max(np.ptp(counts), 1)
    rows = ops.dst_confidence(ratings.matrix, rows=ends, invert_variance=invert_variance)
    mix = np.column_stack([1 - activity, activity])
    return LowRank(*(torch.as_tensor(part, dtype=torch.float32, device=device) for part in (mix, rows)))


def project(layer: nn.SparseLinear, x: Rows, rows: Tensor | None) -> Tensor:
    """A layer without bias on some rows of `x`."""
    return x.left[rows] @ layer(x.right) if isinstance(x, LowRank) else layer(x, rows)


def attend(query: Tensor, key: Tensor, value: Tensor) -> Tensor:
    """Eq. 9 for a batch of column vectors: the row-wise softmax of q k^T / sqrt(d), times v."""
    logits = (query / math.sqrt(query.shape[1]))[:, :, None] * key[:, None, :]
    return (logits.softmax(2) * value[:, None, :]).sum(2)


class Generator(torch.nn.Module):
    """Eq. 8-10 up to the last hidden layer; `output` is the last layer, before its sigmoid.

    `from_confidence` names which of the query, key and value ("q", "k", "v") are projected from the confidence.
    The others come from the ratings, in one product with the first dense layer.
    """

    def __init__(self, items: int, attention: int, width: int, from_confidence: str) -> None:
        super().__init__()
        self.attention, self.width = attention, width
        self.order = [name for name in "qkv" if name not in from_confidence] + list(from_confidence)
        shared = attention * len(from_confidence)
        self.ratings = nn.SparseLinear(items, width + 3 * attention - shared, bias=False)
        self.confidence = nn.SparseLinear(items, shared, bias=False) if shared else None
        self.attended = torch.nn.Linear(attention, width)
        for parameter in self.attended.parameters():  # They are part of one layer on [z ; x], and start as its weights.
            torch.nn.init.uniform_(parameter, -(items**-0.5), items**-0.5)
        self.output = nn.WideLinear(width, items)

    def forward(self, x: ops.CSR, confidence: Rows | None, rows: Tensor) -> Tensor:
        direct, *vectors = self.ratings(x, rows).tensor_split(
            list(range(self.width, self.ratings.weight.shape[1], self.attention)), 1
        )
        if self.confidence is not None and confidence is not None:
            vectors += project(self.confidence, confidence, rows).split(self.attention, 1)
        named = dict(zip(self.order, vectors, strict=True))
        return torch.relu(self.attended(attend(named["q"], named["k"], named["v"])) + direct)


class Critic(torch.nn.Module):
    """Eq. 13-14: a LeakyReLU network on [x ; c], or on [z ; x] with z from its own attention over x.

    x enters only through the linear map `profiles`, and the rest of the network works on its result, the code.
    """

    def __init__(self, items: int, widths: tuple[int, ...], *, conditioned: bool, attention: int = 0) -> None:
        super().__init__()
        self.width, self.attention = widths[0], attention
        self.profiles = nn.SparseLinear(items, widths[0] + 3 * attention, bias=False)
        self.confidence = nn.SparseLinear(items, widths[0], bias=False) if conditioned else None
        self.attended = torch.nn.Linear(attention, widths[0], bias=False) if attention else None
        self.bias = torch.nn.Parameter(torch.zeros(widths[0]))
        self.tail = nn.mlp([*widths, 1], lambda: torch.nn.LeakyReLU(SLOPE))

    def condition(self, confidence: Rows | None, rows: Tensor) -> Tensor:
        """What the first layer adds to the code: its bias and the part that comes from the confidence."""
        if self.confidence is None or confidence is None:
            return self.bias
        return project(self.confidence, confidence, rows) + self.bias

    def forward(self, code: Tensor, condition: Tensor) -> Tensor:
        if self.attended is not None:
            code, *vectors = code.split([self.width, *[self.attention] * 3], -1)
            code = code + self.attended(attend(*vectors))
        return self.tail(leaky_relu(code + condition, SLOPE))

    def loss(self, real: Tensor, fake: Tensor, condition: Tensor, penalty: float) -> Tensor:
        """Eq. 15-17 from the codes of real and generated profiles. The code of their blend is the blend of codes."""
        blend = torch.lerp(fake, real, torch.rand(len(real), 1, device=real.device))
        (slope,) = torch.autograd.grad(self(blend, condition).sum(), blend, create_graph=True)
        norm = nn.matmul(slope, self.profiles.weight.T).norm(dim=1)
        return (self(fake, condition) - self(real, condition)).mean() + penalty * (norm - 1).square().mean()
