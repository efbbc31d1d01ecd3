"""The denoisers' own kernels in NumPy and torch, for the baselines of `plain_ops`."""

from functools import partial
from itertools import pairwise

import numpy as np
import scipy.sparse as sp
import torch

from recproof.ops.causes import Batch, Explanation

BLOCK = 1 << 14  # Ratings at a time, which keeps the work in the cache.


class Sums:
    """`ops.sums` as SciPy's products in float32. The latest pattern's matrix of ones is kept."""

    cells = ones = None

    def both(self):
        return {"row_sums": partial(self._sums, False), "column_sums": partial(self._sums, True)}

    def _sums(self, by_column, cells, across=None, by_entry=None):
        def holding(values):
            return sp.csr_array((values, cells.indices, cells.indptr.astype(np.int32)), cells.shape)

        if cells is not self.cells:
            self.cells, self.ones = cells, holding(np.ones(cells.nnz, np.float32))
        matrix = self.ones if by_entry is None else holding(by_entry)
        matrix = matrix.T if by_column else matrix
        return matrix @ (np.ones(matrix.shape[1], np.float32) if across is None else across.astype(np.float32))


def outer(vectors):
    first, second = np.triu_indices(vectors.shape[1])
    return vectors.take(first, 1) * vectors.take(second, 1)


def _square(matrices, side):
    first, second = np.triu_indices(side)
    place = np.empty((side, side), np.intp)
    place[first, second] = place[second, first] = np.arange(len(first))
    return matrices.take(place, 1)


def inverse(matrices, diagonal):
    side = len(diagonal)
    inverses = torch.linalg.inv(torch.from_numpy(_square(matrices, side) + np.diag(diagonal))).numpy()
    return inverses.reshape(len(matrices), -1).take(np.ravel_multi_index(np.triu_indices(side), (side, side)), 1)


def product(matrices, vectors):
    return np.einsum("nij,nj->ni", _square(matrices, vectors.shape[1]), vectors)


def _prior_and_habits(batch, model):
    levels, starts = len(model.channel), np.cumsum(batch.counts) - batch.counts
    below = np.empty((levels + 1, len(batch.signal)), np.float32)
    below[0], below[-1] = 0, 1
    np.divide(
        1, 1 + np.exp(np.clip(model.slope * batch.signal, -30, 30)) * np.exp(-model.cuts)[:, None], out=below[1:-1]
    )
    prior = below[1:] - below[:-1] + 1e-6
    posterior = prior * model.channel.take(batch.level, axis=1)
    posterior *= 1 / posterior.sum(axis=0)
    found, expected = (
        np.repeat(np.add.reduceat(shares, starts, axis=1) + model.habit_prior / levels, batch.counts, 1) - shares
        for shares in (posterior, prior)
    )
    return prior, found / expected


def habits(batch, model):
    return np.log(_prior_and_habits(batch, model)[1])


def explain(batch, model):
    levels, offsets = len(model.channel), np.append(0, batch.counts.cumsum())
    values, others = np.linspace(1, 5, levels, dtype=np.float32), model.channel * ~np.eye(levels, dtype=bool)
    out = np.empty((len(Explanation._fields), offsets[-1]), np.float32)
    for first, last in pairwise(np.unique([*offsets.searchsorted(range(0, offsets[-1], BLOCK)), len(batch.counts)])):
        block = slice(offsets[first], offsets[last])
        part = Batch(*(array[block] for array in batch[:3]), batch.counts[first:last])
        prior, ratios = _prior_and_habits(part, model)
        true = prior * ratios**model.power
        true *= 1 / true.sum(axis=0)
        joint, stray = true * others.take(part.level, axis=1), model.strays.take(part.affinity)
        changed = joint.sum(axis=0)
        clean = np.take_along_axis(true, part.level[None], 0)[0] * model.channel.diagonal().take(part.level)
        top = part.level == levels - 1
        out[:, block] = clean * (1 - stray), changed * (1 - stray), stray * top, values @ joint / changed, values @ true
    return Explanation(*out)
