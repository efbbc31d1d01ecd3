"""`recproof.ops` in plain torch, to run a method without our kernels.

`ops.CSR` stays as the container, and hands out dense rows at the cost of a copy. The random samplers stay too, so that
both sides see the same draws and their results can be compared. Both of these favor the baseline.
"""

import warnings
from contextlib import ExitStack
from functools import partial
from typing import Any, NamedTuple
from unittest.mock import patch

import numpy as np
import scipy.sparse as sp
import torch
from torch.nn.functional import embedding_bag, linear, mse_loss

from bench.speed import plain_denoising
from recproof import ops
from recproof.attacks import leg_up_surrogate
from recproof.bench.evidence import _dempster
from recproof.defenses import residual
from recproof.ops import causes, symmetric
from recproof.ops.combine_evidence import Combined

MOST_CELLS = 1 << 23  # Larger matrices are never made dense.
SWAPPED = (
    *("spmm", "sampled_linear", "masked_loss", "masked_linear_loss", "pair_dots", "pair_spmm"),
    *("top_k", "top_k_scores", "combine_evidence", "neighbors", "knn_predict"),
)


def without_kernels(call, forms=("dense", "sparse")):
    """Baselines that run `call` on torch: with minibatches as dense rows, and with sparse products and gathers."""
    return {f"plain torch, {form}": partial(_run, call, form == "dense") for form in forms}


def _run(call, dense):
    plain, used = Plain(dense), []

    def counted(name, *arguments, **settings):
        used.append(name)
        return getattr(plain, name)(*arguments, **settings)

    with ExitStack() as stack:
        stack.enter_context(warnings.catch_warnings(action="ignore"))  # that torch's CSR tensors are in beta
        for module, name in [*((ops, name) for name in SWAPPED), (leg_up_surrogate, "adam_factors")]:
            stack.enter_context(patch.object(module, name, partial(counted, name)))
        for module, names in (symmetric, ["outer", "inverse", "product"]), (causes, ["explain", "habits"]):
            stack.enter_context(patch.multiple(module, **{name: getattr(plain_denoising, name) for name in names}))
        stack.enter_context(patch.multiple(residual, **plain_denoising.Sums().both()))
        result = call()
    if not used:
        raise AssertionError("the method calls no primitive, so this baseline would be the method itself")
    return result


def _tensor(values):
    return torch.from_numpy(values) if isinstance(values, np.ndarray) else values


def _like(given, result):
    return result.numpy() if isinstance(given, np.ndarray) else result


class Rows(NamedTuple):
    """A sparse matrix as tensors."""

    shape: tuple[int, int]
    offsets: Any
    columns: Any
    values: Any

    @classmethod
    def of(cls, matrix, rows=None):
        if not isinstance(matrix, ops.CSR):
            return cls(matrix.shape, *map(_tensor, (matrix.indptr, matrix.indices, matrix.data)))
        matrix = matrix if rows is None else matrix.take(rows)
        offsets, columns, values = map(_tensor, (matrix.offsets, matrix.sorted_indices, matrix._values))
        return cls(matrix.shape, offsets.int(), columns, values)

    def owners(self):
        return torch.repeat_interleave(self.offsets.diff(), output_size=len(self.columns))

    def cells(self):
        return self.owners().long() * self.shape[1] + self.columns

    def csr(self, values=None):
        values = self.values if values is None else values
        return torch.sparse_csr_tensor(self.offsets, self.columns, values, self.shape, check_invariants=False)


class Plain:
    def __init__(self, dense):
        self.dense, self.flipped = dense, {}

    def _densely(self, rows, columns):
        return self.dense and rows * columns <= MOST_CELLS

    def spmm(self, matrix, dense, *, rows=None, transpose=False):
        right, whole = _tensor(dense), Rows.of(matrix)
        learns = torch.is_grad_enabled() and (right.requires_grad or whole.values.requires_grad)
        if torch.is_tensor(dense) and self._densely(matrix.shape[0] if rows is None else len(rows), matrix.shape[1]):
            if whole.values.requires_grad:
                batch = Rows.of(matrix, rows)
                left = right.new_zeros(np.prod(batch.shape)).scatter(0, batch.cells(), batch.values).view(batch.shape)
            else:
                left = _tensor(matrix.dense(rows))
            return (left.T if transpose else left) @ right
        batch = whole if rows is None else Rows.of(matrix, rows)
        if transpose:
            batch = self._transposed(batch)
        values = batch.values.to(right.dtype)
        if learns:
            return embedding_bag(batch.columns, right, batch.offsets[:-1], mode="sum", per_sample_weights=values)
        return _like(dense, batch.csr(values) @ right)

    def _transposed(self, rows):
        """Each pattern is transposed once."""
        if (key := rows.columns.data_ptr()) not in self.flipped:
            places = np.arange(len(rows.columns), dtype=np.int32)
            by_item = sp.csr_array((places, rows.columns.numpy(), rows.offsets.numpy()), rows.shape).T.tocsr()
            self.flipped[key] = Rows.of(by_item), rows.columns
        flipped = self.flipped[key][0]
        return flipped._replace(values=rows.values.index_select(0, flipped.values))

    def sampled_linear(self, hidden, weight, bias, pattern):
        batch, left, right, bias = Rows.of(pattern), _tensor(hidden), _tensor(weight), _tensor(bias)
        if torch.is_tensor(hidden) and self._densely(*batch.shape):
            return linear(left, right, bias).view(-1).gather(0, batch.cells())
        if torch.is_grad_enabled() and (left.requires_grad or right.requires_grad):
            values = self.pair_dots(left, right, batch.owners(), batch.columns)
        else:
            blank = batch.csr(left.new_zeros(len(batch.columns)))
            values = torch.sparse.sampled_addmm(blank, left.contiguous(), right.contiguous().T, beta=0).values()
        return _like(hidden, values if bias is None else values + bias.index_select(0, batch.columns))

    def masked_loss(self, prediction, target, *, unobserved_weight, weights=None, rows=None, reduction="mean"):
        assert unobserved_weight == 1
        if weights is None:
            return mse_loss(prediction, target.dense(rows), reduction=reduction)
        assert reduction == "sum"
        cells = target.with_values(weights - 1).dense(rows).add_(1)
        return (cells * mse_loss(prediction, target.dense(rows), reduction="none")).sum()

    def masked_linear_loss(self, *arguments, activation=None, weights=None, rows=None, reduction="mean"):
        *layer, target = arguments
        batch = target if rows is None else target.take(rows)
        values = self.sampled_linear(*layer, batch)
        values = getattr(values, activation)() if activation else values
        if weights is None:
            return mse_loss(values, batch._values, reduction=reduction)
        assert reduction == "sum"
        return mse_loss(values, batch._values, reduction="none") @ Rows.of(target.with_values(weights), rows).values

    def pair_dots(self, left, right, rows, cols):
        gathered = (_tensor(a).index_select(0, _tensor(index).flatten()) for a, index in ((left, rows), (right, cols)))
        return _like(left, torch.linalg.vecdot(*gathered).view(rows.shape))

    def pair_spmm(self, values, dense, rows, cols, count):
        terms = dense.index_select(0, cols).mul_(values[:, None])
        return dense.new_zeros(count, dense.shape[1]).index_add_(0, rows.long(), terms)

    def top_k(self, users, items, k, *, exclude=None):
        left, right, step = _tensor(users), _tensor(items), max(1, (1 << 20) // len(items))
        parts = []
        for rows in torch.arange(len(left)).split(step):
            barred = None if exclude is None else exclude.take(rows)
            parts.append(self._best(left[rows] @ right.T, k, barred))
        return tuple(_like(users, torch.cat(part)) for part in zip(*parts, strict=True))

    def top_k_scores(self, scores, k, *, exclude=None):
        own = _tensor(scores) if exclude is None else _tensor(scores).clone(memory_format=torch.contiguous_format)
        return tuple(_like(scores, part) for part in self._best(own, k, exclude))

    def _best(self, scores, k, exclude):
        if exclude is not None:
            scores.view(-1)[Rows.of(exclude).cells()] = -torch.inf
        best, places = scores.max(1, keepdim=True) if k == 1 else scores.topk(min(k, scores.shape[1]))
        return places.where(best > -torch.inf, -1), best

    def combine_evidence(self, reliable, noisy):
        return Combined(*(_like(reliable, part) for part in _dempster(_tensor(reliable), _tensor(noisy))))

    def neighbors(self, matrix, k, *, metric):
        best, places = _pearson(matrix, metric.min_overlap, metric.shrinkage)[0].topk(k)
        return places.numpy(), best.numpy()

    def knn_predict(self, matrix, *, k, pairs, fallback):
        assert not fallback
        (similarities, centered, means), (users, items) = _pearson(matrix, 3, 0), pairs
        similarities, by_item, order = similarities.clamp_(min=0), Rows.of(centered.T.tocsr()), np.argsort(items)
        shifts, bounds = torch.full((len(users),), torch.nan), np.searchsorted(items[order], range(matrix.shape[1] + 1))
        askers, offsets = _tensor(users[order]).long(), by_item.offsets.tolist()
        for item in np.flatnonzero(np.diff(bounds)):
            raters, asked = slice(offsets[item], offsets[item + 1]), slice(bounds[item], bounds[item + 1])
            weights, values = similarities[askers[asked, None], by_item.columns[raters]], by_item.values[raters]
            if len(values) > k:
                weights, places = weights.topk(k, sorted=False)
                values = values[places]
            shifts[asked] = (weights * values).sum(1) / weights.sum(1)
        return means[users] + shifts.numpy()[np.argsort(order)]

    def adam_factors(self, ratings, start, batch, runs, *, rate, decay, betas, epsilon):
        table, users = start.clone(), ratings.shape[0]
        table.grad = torch.zeros_like(table)
        optimizer = torch.optim.Adam([table], rate, betas, epsilon, decay, fused=True)
        batches = [ratings.take(rows) for rows in torch.arange(users).split(batch)]
        for run in runs:
            part, own = batches[run], slice(run * batch, min(run * batch + batch, users))
            errors = part.with_values(2 * (self.sampled_linear(table[own], table[users:], None, part) - part._values))
            table.grad[own] = self.spmm(errors, table[users:])
            table.grad[users:] = self.spmm(errors, table[own], transpose=True)
            optimizer.step()
            table.grad[own] = 0
        return torch.stack([table, *(optimizer.state[table][name] for name in ("exp_avg", "exp_avg_sq"))])


def _pearson(matrix, least, shrinkage):
    """All users' correlations over shared items, from three products; the centered ratings; and the users' means."""
    counts = np.diff(matrix.indptr)
    means = (matrix.sum(axis=1, dtype=float) / counts.clip(1)).astype(np.float32)
    centered = sp.csr_array((matrix.data - means.repeat(counts), matrix.indices, matrix.indptr), matrix.shape)
    rows, rated = (
        Rows.of(centered),
        sp.csr_array((np.ones_like(matrix.data), matrix.indices, matrix.indptr), matrix.shape),
    )
    left = rows.csr(), rows.csr(rows.values.square()), rows.csr(_tensor(rated.data))
    products, squares, shared = torch.empty(3, len(counts), len(counts))
    for block in (slice(first, first + 256) for first in range(0, len(counts), 256)):
        values, ones = (_tensor(part[block].T.toarray(order="C")) for part in (centered, rated))
        products[:, block], squares[:, block], shared[:, block] = left[0] @ values, left[1] @ ones, left[2] @ ones
    found = products.mul_((squares * squares.T).rsqrt_()).nan_to_num_(0, 0, 0).masked_fill_(shared < least, 0)
    if shrinkage:
        found *= shared.div_(shrinkage).clamp_(max=1)
    return found.fill_diagonal_(0), centered, means
