"""Leg-UP's stand-in for the recommender, and the gradient of the attack through its last epoch of training."""

import math
from itertools import pairwise
from typing import Any

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor

from recproof import nn, ops
from recproof.ops.adam_factors import adam_factors

FACTORS, RATE, DECAY = 64, 0.01, 1e-5
BETAS, EPSILON = (0.9, 0.999), 1e-8
BLOCK_CELLS = 1 << 18  # scores at a time in the attack loss


class Surrogate:
    """Factorization without biases, by Adam on the summed squared error of the real and the fake ratings.

    Users are dealt into batches once, and each epoch takes the batches in a new order. One table holds the users'
    factors, in the order of the batches, and then the items'.
    """

    def __init__(self, real: sp.csr_array, fakes: sp.csr_array, batch: int, seed: int, device: str) -> None:
        self.seed, self.batch, rng = seed, batch, np.random.default_rng(seed)
        both = sp.vstack([real, fakes], format="csr")
        self.users, order = both.shape[0], rng.permutation(both.shape[0])
        dealt = sp.csr_array((np.arange(both.nnz), both.indices, both.indptr), both.shape)[order]
        self.entries, self.real_values = (torch.tensor(a, device=device) for a in (dealt.data, real.data))
        self.real_rows = torch.tensor(np.argsort(order)[: real.shape[0]], device=device)
        self.spans = list(pairwise([*range(0, self.users, batch), self.users]))
        self.pattern = ops.CSR(dealt.astype(np.float32), "cpu")
        self.batches = [ops.CSR(self.pattern.take(np.arange(*span)), device) for span in self.spans]
        self.start = torch.tensor(0.1 * rng.standard_normal((sum(both.shape), FACTORS), np.float32))

    def restart(self, fake_values: Tensor, epochs: int) -> None:
        """Train from the same start as every time, on the CPU, without recording gradients."""
        self.rng = np.random.default_rng(self.seed)
        runs = np.array([self.rng.permutation(len(self.batches)) for _ in range(epochs)], np.int64).ravel()
        ratings = self.pattern.with_values(self._dealt(fake_values.detach()).cpu())
        state = adam_factors(
            ratings, self.start, self.batch, runs, rate=RATE, decay=DECAY, betas=BETAS, epsilon=EPSILON
        )
        (self.table, *self.moments), self.steps = state.to(fake_values), len(runs)

    def unroll(self, fake_values: Tensor) -> tuple[Tensor, Tensor]:
        """One more epoch, Adam included, as a differentiable function of the fakes' ratings.

        Returns the real users' factors and the items'. Training can go on from there.
        """
        table, (first, second) = self.table, self.moments
        values = self._dealt(fake_values).split([batch.nnz for batch in self.batches])
        for batch in self.rng.permutation(len(self.batches)):
            (begin, end), self.steps = self.spans[batch], self.steps + 1
            for_users, for_items = self._gradients(table, batch, values[batch])
            before, after = (table.new_zeros(rows, FACTORS) for rows in (begin, self.users - end))
            grad = torch.cat([before, for_users, after, for_items]).add(table, alpha=DECAY)
            first, second = first.lerp(grad, 1 - BETAS[0]), second.lerp(grad.square(), 1 - BETAS[1])
            first_bias, second_bias = 1 - BETAS[0] ** self.steps, math.sqrt(1 - BETAS[1] ** self.steps)
            spread = (second + 1e-30).sqrt() + EPSILON * second_bias  # the root has no slope at 0
            table = table.addcdiv(first, spread, value=-RATE * second_bias / first_bias)
        self.table, self.moments = table.detach(), [first.detach(), second.detach()]
        return table[self.real_rows], table[self.users :]

    def _dealt(self, fake_values: Tensor) -> Tensor:
        return torch.cat([self.real_values, fake_values])[self.entries]

    def _gradients(self, table: Tensor, batch: int, values: Tensor) -> tuple[Tensor, Tensor]:
        pattern, users, items = self.batches[batch], table[slice(*self.spans[batch])], table[self.users :]
        errors = pattern.with_values(2 * (ops.sampled_linear(users, items, None, pattern) - values))
        return ops.spmm(errors, items), ops.spmm(errors, users, transpose=True)


def attack_loss(users: Tensor, items: Tensor, targets: Tensor, weights: Tensor) -> Tensor:
    """The sum of `weights` (users x targets) times -log softmax(y)[target], where y is a user's scores with those below
    the target's set to 0. The result is differentiable, and the scores exist a block at a time only."""
    leaves: list[Any] = [factors.detach().requires_grad_() for factors in (users, items)]
    total, step = users.new_zeros(()), max(32, (BLOCK_CELLS if users.is_cpu else 64 * BLOCK_CELLS) // len(items))
    for first in range(0, len(users), step):
        scores = nn.matmul(leaves[0][first : first + step], leaves[1].T)
        bars, excess = scores[:, targets], scores.clamp(max=60).exp() - 1  # a score of 0 adds exp(0) = 1
        above = torch.ge(scores[:, None], bars[:, :, None], out=scores.new_empty(*bars.shape, len(items)))
        sums = len(items) + (excess[:, None] @ above.mT)[:, 0]
        loss = (weights[first : first + step] * (sums.clamp(min=1e-6).log() - bars)).sum()
        loss.backward()
        total += loss.detach()
    linear = (users * leaves[0].grad).sum() + (items * leaves[1].grad).sum()
    return total + (linear - linear.detach())
