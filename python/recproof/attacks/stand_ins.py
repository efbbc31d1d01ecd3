"""Recommenders whose response to fake accounts is cheap to compute and to differentiate.

Each is built from all real ratings of some candidate items, and scores those items for a sample of the real users.
"""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor

from recproof import nn, ops
from recproof.models.ease import ridge_inverse, row_products
from recproof.ops.svd import Factorization

PENALTY = 500.0
RANK, INIT_STD = 15, 0.2
ROUNDS, DURATION = 8, 0.3  # The unrolled descent's steps, and its learning rate times its epochs.


class Fakes(NamedTuple):
    """Dense rows over the candidates. `ratings` is 0 where `rated` is; a row stands for `copies` equal accounts."""

    rated: Tensor
    ratings: Tensor
    copies: Tensor


class Scores(NamedTuple):
    """users items^T + base scale, with a scale for each item. The parts stay apart, since a step needs few cells."""

    users: Tensor
    items: Tensor
    base: Tensor | None = None
    scale: Tensor | None = None

    def dense(self) -> Tensor:
        product = nn.matmul(self.users, self.items.T)
        return product if self.base is None or self.scale is None else product.addcmul(self.base, self.scale)

    def at(self, columns: Tensor) -> Tensor:
        """Each user's scores of the items in their row of `columns`."""
        rows = torch.arange(len(columns), device=columns.device)[:, None].expand_as(columns)
        product = ops.pair_dots(self.users, self.items, rows, columns)
        if self.base is None or self.scale is None:
            return product
        return product.addcmul(self.base.gather(1, columns), nn.pick(self.scale, columns))


class Ease:
    """EASE's scores of unrated items, -(X P)_j / P_jj, exactly.

    With the fakes' rows F, Woodbury's identity turns the inverse P into P - P F^T (I + F P F^T)^-1 F P.
    """

    def __init__(self, by_item: sp.csr_array, users: ops.CSR, device: str) -> None:
        self.users, self.inverse = users, torch.tensor(ridge_inverse(row_products(by_item), PENALTY), device=device)
        self.base = ops.spmm(users, self.inverse)

    def __call__(self, fakes: Fakes) -> Scores:
        spread = nn.matmul(fakes.rated, self.inverse)
        system = spread @ fakes.rated.T + torch.diag(1 / fakes.copies)
        solved = torch.linalg.inv_ex(system)[0] @ spread  # inv() would wait for the device
        diagonal = self.inverse.diagonal() - (spread * solved).sum(0)
        return Scores(ops.spmm(self.users, spread.T), (solved / diagonal).T.contiguous(), self.base, -1 / diagonal)


class Factors:
    """Biased matrix factorization, with its descent on the fakes' ratings unrolled in a few long, damped steps.

    Real users stand still, and their ratings hold each item near its place in `fit`, as a spring would. Rows are the
    factors and then the bias; `users` and `items` are row and column numbers, and `fakes` is the most rows to expect.
    """

    def __init__(
        self, fit: Factorization, by_item: sp.csr_array, users: np.ndarray, items: np.ndarray, fakes: int, device: str
    ) -> None:
        of_users = np.column_stack([fit.user_factors, np.ones_like(fit.user_bias)])
        of_items = np.column_stack([fit.item_factors, fit.item_bias])[items]
        parts = of_users[users], of_items, by_item @ of_users**2
        self.users, self.items, self.spring = (torch.tensor(part, device=device) for part in parts)
        self.mean, self.is_factor = fit.mean, torch.arange(RANK + 1, device=device) < RANK
        self.start = INIT_STD * torch.randn(fakes, RANK + 1, device=device) * self.is_factor

    def __call__(self, fakes: Fakes) -> Scores:
        rated, items, own = fakes.rated, self.items, self.start[: len(fakes.rated)]
        centered, copies, inertia = fakes.ratings - self.mean * rated, fakes.copies[:, None], ROUNDS / DURATION

        def errors() -> Tensor:
            return centered - rated * torch.addmm(own[:, -1:], own.where(self.is_factor, 1), items.T)

        for _ in range(ROUNDS):
            slopes = items.where(self.is_factor, 1)
            own = own + errors() @ slopes / (inertia + rated @ slopes.square())
            force = errors().T @ (copies * own.where(self.is_factor, 1)) - self.spring * (items - self.items)
            # Fakes point the same way, so a factor's own square would understate the curvature, and the step overshoot.
            curvature = own[:, :-1].square().sum(1, keepdim=True).where(self.is_factor, 1)
            items = items + force / (inertia + self.spring + rated.T @ (copies * curvature))
        return Scores(self.users, items)
