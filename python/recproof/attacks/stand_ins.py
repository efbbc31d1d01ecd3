"""Recommenders whose response to fake accounts has a closed form, so that it can be differentiated.

Each is built from the real ratings of some candidate items, and scores those items for some of the real users.
"""

from typing import NamedTuple, Protocol

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor

from recproof import nn, ops
from recproof.models.ease import ridge_inverse, row_products

EASE_PENALTY = 500.0
GRAPH_RANK, GRAPH_ROUNDS = 16, 2
FACTOR_RANK, FACTOR_STD, FACTOR_ROUNDS, FACTOR_TIME = 15, 0.2, 4, 0.15


class Fakes(NamedTuple):
    """Dense rows over the candidates. `ratings` is 0 where `rated` is; a row stands for `copies` equal accounts."""

    rated: Tensor
    ratings: Tensor
    copies: Tensor


class Scores(NamedTuple):
    """(base + users items^T) scale, with a scale for each item; kept apart, since a step needs few of the cells."""

    users: Tensor
    items: Tensor
    scale: Tensor
    base: Tensor | None = None

    def dense(self) -> Tensor:
        product = nn.matmul(self.users, self.items.T)
        return (product if self.base is None else product + self.base) * self.scale

    def at(self, columns: Tensor) -> Tensor:
        """Each user's scores of the items in their row of `columns`."""
        rows = torch.arange(len(columns), device=columns.device)[:, None].expand_as(columns)
        product = ops.pair_dots(self.users, self.items * self.scale[:, None], rows, columns)
        return product if self.base is None else product + self.base.gather(1, columns) * nn.pick(self.scale, columns)


class StandIn(Protocol):
    def __call__(self, fakes: Fakes, /) -> Scores: ...


class Ease:
    """EASE's scores of unrated items, -(X P)_j / P_jj, exactly.

    With the fakes' rows F, Woodbury's identity gives P - P F^T (I + F P F^T)^-1 F P for the inverse P.
    """

    def __init__(self, by_item: sp.csr_array, users: ops.CSR, device: str) -> None:
        self.users = users
        self.inverse = torch.tensor(ridge_inverse(row_products(by_item), EASE_PENALTY), device=device)
        self.base = ops.spmm(users, self.inverse)

    def __call__(self, fakes: Fakes) -> Scores:
        spread = nn.matmul(fakes.rated, self.inverse)
        solved = _inverse(spread @ fakes.rated.T + torch.diag(1 / fakes.copies)) @ spread
        diagonal = self.inverse.diagonal() - (spread * solved).sum(0)
        return Scores(ops.spmm(self.users, -spread.T), solved.T, -1 / diagonal, self.base)


class Graph:
    """A low-pass filter on the graph of users and items, which is most of what a graph convolution learns.

    It factors the normalized matrix D_u^-1/2 X D_i^-1/2, fakes included, by rounds of alternating least squares that
    start from the real users' leading singular vectors. Scores are the reconstruction times D_i^1/2.
    """

    def __init__(self, by_item: sp.csr_array, users: ops.CSR, device: str) -> None:
        self.users = users
        weights = np.maximum(by_item.sum(axis=0), 1) ** np.float32(-0.5)
        upper = torch.tensor(row_products(sp.csr_array(by_item * weights)), device=device)
        self.gram = upper.triu() + upper.triu(1).T
        self.degrees = torch.tensor(by_item.sum(axis=1) + 1, device=device)
        norms = self.degrees.rsqrt()
        self.start = torch.svd_lowrank(norms[:, None] * self.gram * norms, 2 * GRAPH_RANK, 4)[0][:, :GRAPH_RANK]

    def __call__(self, fakes: Fakes) -> Scores:
        norms = (self.degrees + fakes.copies @ fakes.rated).rsqrt()[:, None]
        weighted = fakes.rated.T * (fakes.copies / fakes.rated.detach().sum(1).clamp(min=1))
        items = self.start
        ridge = 1e-4 * torch.eye(items.shape[1], device=items.device)
        for _ in range(GRAPH_ROUNDS):
            encoder = norms * items @ _inverse(items.T @ items + ridge)
            moments = nn.matmul(self.gram, encoder) + weighted @ (fakes.rated @ encoder)
            items = norms * moments @ _inverse(encoder.T @ moments + ridge)
        return Scores(ops.spmm(self.users, encoder), items, 1 / norms[:, 0])


class Factors:
    """Biased matrix factorization, with its descent on the fakes' ratings unrolled in a few long, damped steps.

    `users` and `items` are the real fit's rows [factors, 1] and [factors, bias], and `mean` is that of all ratings.
    Real users stand still, and their ratings hold each item near its place, as a spring of stiffness `curvature`.
    """

    def __init__(self, users: Tensor, items: Tensor, curvature: Tensor, mean: float) -> None:
        self.users, self.items, self.curvature, self.mean = users, items, curvature, mean
        self.factor = torch.arange(items.shape[1], device=items.device) < items.shape[1] - 1
        self.start = FACTOR_STD * torch.randn(1024, items.shape[1], device=items.device) * self.factor

    def __call__(self, fakes: Fakes) -> Scores:
        rated, items, own = fakes.rated, self.items, self.start[: len(fakes.rated)]
        centered, inertia = fakes.ratings - self.mean * rated, FACTOR_ROUNDS / FACTOR_TIME

        def errors() -> Tensor:
            return centered - rated * torch.addmm(own[:, -1:], own.where(self.factor, 1), items.T)

        for _ in range(FACTOR_ROUNDS):
            design = items.where(self.factor, 1)
            own = own + errors() @ design / (inertia + rated @ design.square())
            design = own.where(self.factor, 1)
            pulls = fakes.copies[:, None] * design
            force = errors().T @ pulls - self.curvature * (items - self.items)
            items = items + force / (
                inertia + self.curvature + rated.T @ (fakes.copies[:, None] * self._stiffness(design))
            )
        return Scores(self.users, items, torch.ones_like(items[:, 0]))

    def _stiffness(self, rows: Tensor) -> Tensor:
        """A bound on each coordinate's curvature, which keeps long steps from overshooting."""
        return rows[:, :-1].square().sum(1, keepdim=True).where(self.factor, 1)


def _inverse(matrices: Tensor) -> Tensor:
    return torch.linalg.inv_ex(matrices)[0]  # inv() would wait for the device
