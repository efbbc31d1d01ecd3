"""Each strategy of aggregate against the ways to reduce groups of rows in NumPy, SciPy and torch."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import scipy.sparse as sp
import torch
from scipy.stats import rankdata

from recproof import ops
from recproof.bench.setup import Setup, Shape
from recproof.bench.timing import Case

CANDIDATES = 110
PAIRWISE = ("borda", "copeland")
SUMS = ("average", "additive", "multiplicative", "approval", "borda")
ALL_ITEMS = tuple(name for name in ops.STRATEGIES if name not in PAIRWISE)


def aggregate(setup: Setup, shape: Shape) -> Iterator[Case]:
    """On ML-1M the groups are the clusters of the ratings: a few large ones and many small. Elsewhere they have ten
    members, but for one with half of the users on the skewed shapes, and one strategy of each kind is timed.
    """
    if shape.name == "ml-1m":
        yield from cases(setup, shape.matrix, ops.kmeans(shape.matrix, shape.matrix.shape[0] // 10, seed=0)[0])
        return
    ratings = shape.matrix[:32_768, :8192] if shape.name == "large" else shape.first_rows(8e6)
    users = np.random.default_rng(0).permutation(ratings.shape[0])
    labels = (users - len(users) // 2 * shape.name.startswith("heavy")).clip(0) // 10
    if shape.name == "large":
        yield from cases(setup, ratings, labels, short=PAIRWISE)
    else:
        yield from cases(setup, ratings, labels, ("average", "simple-count", "most-respected"), PAIRWISE)


def cases(
    setup: Setup,
    ratings: sp.csr_array,
    labels: np.ndarray,
    long: tuple[str, ...] = ALL_ITEMS,
    short: tuple[str, ...] = ops.STRATEGIES,
) -> Iterator[Case]:
    """The strategies in `long` on all items, and those in `short` on a list of candidates."""
    (users, items), count = ratings.shape, int(labels.max()) + 1
    # Multiples of 1/64 add exactly in float32, so that the peers pick the same most respected member.
    scores = setup.normal(users, items).add_(3.8).clamp_(1, 5).mul_(64).round_().div_(64)
    members = sp.csr_array((np.ones(users, np.float32), (labels, np.arange(users))))
    shortlist = np.random.default_rng(0).permutation(items)[:CANDIDATES]
    groups, rated = ops.CSR(members, setup.device), ops.CSR(ratings, setup.device)
    on_torch = _in_torch(setup, ratings, labels)
    with_product = replace(on_torch, sum=partial(_product, setup.torch_csr(members)))
    on_host = {} if setup.cuda else _on_host(ratings, labels, members)

    for candidates in (None, shortlist):
        size, chosen = (items, None) if candidates is None else (len(candidates), setup.tensor(candidates))
        for name in long if candidates is None else short:
            peers = setup.in_torch("torch", partial(on_torch.aggregate, name, scores, chosen))
            if name in SUMS:
                peers["torch CSR"] = partial(with_product.aggregate, name, scores, chosen)
            for label, peer in on_host.items():
                peers[label] = partial(peer.aggregate, name, scores.numpy(), candidates)
            ours = partial(ops.aggregate, scores, groups, name, rated=rated, candidates=chosen)
            read = {"simple-count": ratings.nnz, "most-respected": users * items}.get(name, users * size)
            yield Case(f"{name}, {users:,} x {size:,}, {count:,} groups", ours, peers, 4 * read + 8 * count * size)


@dataclass
class Peer:
    """The strategies, in float32, on one library's way to do each step. The grouping is prepared beforehand."""

    xp: Any
    sizes: Any
    sum: Callable[[Any], Any]
    max: Callable[[Any], Any]
    min: Callable[[Any], Any]
    leaders: Callable[[Any], Any]
    ranks: Callable[[Any], Any]
    copeland: Callable[[Any], Any]
    raters: Callable[[Any], Any]

    def aggregate(self, strategy: str, scores: Any, candidates: Any) -> Any:
        if strategy == "simple-count":
            return self.raters(candidates)
        if strategy == "most-respected":
            return _take(scores[self.leaders(scores.sum(1))], candidates)
        x, xp = _take(scores, candidates), self.xp
        if strategy == "average-without-misery":
            mean = self.sum(x) / self.sizes
            return xp.where(self.min(x) >= 3, mean, xp.where(mean < 3, mean - 1, 3 - 1 / (mean.clip(3) - 2)))
        return {
            "average": lambda: self.sum(x) / self.sizes,
            "additive": lambda: self.sum(x),
            "multiplicative": lambda: self.sum(xp.log(x)),
            "approval": lambda: self.sum(x >= 3),
            "most-pleasure": lambda: self.max(x),
            "least-misery": lambda: self.min(x),
            "borda": lambda: self.sum(self.ranks(x)),
            "copeland": lambda: self.copeland(x),
        }[strategy]()


def _take(array: Any, columns: Any) -> Any:
    if columns is None:
        return array
    return array.index_select(1, columns) if torch.is_tensor(array) else array.take(columns, 1)


def _product(members: torch.Tensor, x: torch.Tensor) -> torch.Tensor:
    return members @ x.float()


def _on_host(ratings: sp.csr_array, labels: np.ndarray, members: sp.csr_array) -> dict[str, Peer]:
    (count, _), items = members.shape, ratings.shape[1]
    order, starts, lists = members.indices, members.indptr[:-1], np.split(members.indices, members.indptr[1:-1])
    ones = sp.csr_array((np.ones_like(ratings.data), ratings.indices, ratings.indptr), ratings.shape)

    def each_group(function: np.ufunc, x: np.ndarray) -> np.ndarray:
        out = np.empty((count, x.shape[1]), np.int32 if x.dtype == bool else x.dtype)
        for row, own in zip(out, lists, strict=True):
            function.reduce(x.take(own, 0), 0, out.dtype, row)
        return out

    def copeland(x: np.ndarray) -> np.ndarray:
        out = np.empty((count, x.shape[1]), np.int32)
        for row, own in zip(out, lists, strict=True):
            wins = (x[own, :, None] > x[own, None]).sum(0, np.int16 if len(own) < 2**15 else np.int32)
            np.sign(wins - wins.T).sum(1, out=row)
        return out

    def raters(candidates: np.ndarray | None) -> np.ndarray:
        cells = np.repeat(labels * items, np.diff(ratings.indptr)) + ratings.indices
        return _take(np.bincount(cells, minlength=count * items).reshape(count, items), candidates)

    loop = Peer(
        xp=np,
        sizes=np.diff(members.indptr).astype(np.float32)[:, None],
        sum=partial(each_group, np.add),
        max=partial(each_group, np.maximum),
        min=partial(each_group, np.minimum),
        leaders=lambda totals: np.lexsort((-totals, labels))[starts],
        ranks=lambda x: rankdata(x, axis=1) - 1,
        copeland=copeland,
        raters=raters,
    )
    sparse = replace(
        loop,
        sum=members.__matmul__,
        max=lambda x: np.maximum.reduceat(x[order], starts),
        min=lambda x: np.minimum.reduceat(x[order], starts),
        raters=lambda candidates: (members @ (ones if candidates is None else ones[:, candidates])).toarray(),
    )
    return {"NumPy": loop, "NumPy and SciPy": sparse}


def _in_torch(setup: Setup, ratings: sp.csr_array, groups: np.ndarray) -> Peer:
    labels, (rows, cols), items = setup.tensor(groups), setup.cells(ratings), ratings.shape[1]
    count, users, ones = int(groups.max()) + 1, setup.tensor(np.arange(len(groups))), torch.ones_like(rows).float()

    def total(x: torch.Tensor) -> torch.Tensor:
        return torch.zeros(count, x.shape[1], device=x.device).index_add_(0, labels, x.float())

    def extreme(kind: str, x: torch.Tensor) -> torch.Tensor:
        index = labels[:, None].expand_as(x)
        return x.new_empty(count, x.shape[1]).scatter_reduce_(0, index, x, kind, include_self=False)

    def leaders(totals: torch.Tensor) -> torch.Tensor:
        best = extreme("amax", totals[:, None])[labels, 0]
        return extreme("amin", users.where(totals == best, len(users))[:, None])[:, 0]

    def ranks(x: torch.Tensor) -> torch.Tensor:
        rising = x.sort().values
        return (torch.searchsorted(rising, x) + torch.searchsorted(rising, x, right=True) - 1) / 2

    def copeland(x: torch.Tensor) -> torch.Tensor:
        wins = total((x[:, :, None] > x[:, None]).flatten(1)).unflatten(1, (x.shape[1], -1))
        return (wins - wins.mT).sign().sum(2)

    def raters(candidates: torch.Tensor | None) -> torch.Tensor:
        counts = ones.new_zeros(count * items).index_add_(0, labels[rows] * items + cols, ones)
        return _take(counts.view(count, items), candidates)

    sizes = labels.bincount()[:, None]
    return Peer(
        torch, sizes, total, partial(extreme, "amax"), partial(extreme, "amin"), leaders, ranks, copeland, raters
    )
