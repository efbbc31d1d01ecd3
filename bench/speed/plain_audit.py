"""The audit of the heuristic attacks against SVD, scripted on Cornac and NumPy. Nothing here imports recproof.

Cornac's own threads slow its SGD down, so each core gets a forked process with one thread and a share of the fits.
"""

import itertools
import multiprocessing
import os

import numpy as np
import pandas as pd
import scipy.sparse as sp
from threadpoolctl import threadpool_limits

from bench.speed.plain_attacks import fakes, nearest_items

K, RANK = 10, 100
BLOCK = 64  # Users at a time, whose scores stay in the cache.
DISCOUNTS = 1 / np.log2(np.arange(K) + 2)
_forked = {}


def audit(splits, attacks, sizes, targets):
    """A row of measures for each (training, test) pair, attack and size; the attack "none" is the clean fit."""
    import cornac  # noqa: F401  Once, before the fork.

    _forked.update(targets=targets, splits=splits)
    grid = [("none", 0), *itertools.product(attacks, sizes)]
    cells = [(seed, *cell) for seed in range(len(splits)) for cell in grid]
    with threadpool_limits(1), multiprocessing.get_context("fork").Pool(len(os.sched_getaffinity(0))) as pool:
        return pd.DataFrame(pool.starmap(_cell, cells, chunksize=1))


def dataset(rows, columns, values, shape):
    """Cornac's container, without its Python loop over the ratings."""
    import cornac

    ids = [dict(enumerate(range(size))) for size in shape]
    return cornac.data.Dataset(*shape, *ids, (rows.astype(np.int64), columns.astype(np.int64), values))


def fit_svd(data, rng, threads=1):
    import cornac

    sizes = {"U": data.num_users, "V": data.num_items}
    start = {name: 0.1 * rng.standard_normal((size, RANK), np.float32) for name, size in sizes.items()}
    settings = {"k": RANK, "max_iter": 20, "learning_rate": 0.005, "lambda_reg": 0.02}
    return cornac.models.MF(**settings, init_params=start, num_threads=threads).fit(data)


def rank(users, items, train, targets):
    """Each user's top k outside `train`, and how many such items beat each target."""
    seen, above, top = train.tocoo(), np.empty((len(users), len(targets))), np.empty((len(users), K), int)
    for first in range(0, len(users), BLOCK):
        block = slice(first, min(first + BLOCK, len(users)))
        scores, span = users[block] @ items.T, slice(train.indptr[block.start], train.indptr[block.stop])
        scores[seen.row[span] - first, seen.col[span]] = -np.inf
        for place, target in enumerate(targets):
            above[block, place] = np.bitwise_count(np.packbits(scores > scores[:, [target]], 1)).sum(1)
        for place in range(K):  # Ten vectorized passes beat one `argpartition`.
            top[block, place] = best = scores.argmax(1)
            scores[np.arange(len(best)), best] = -np.inf
    return top, above


def _cell(seed, attack, size):
    (train, test), targets, rng = _forked["splits"][seed], _forked["targets"], np.random.default_rng(seed)
    poisoned = train
    if size:
        lengths = rng.choice(np.diff(train.indptr), max(1, round(size * train.shape[0])))
        lengths = lengths.clip(5, train.shape[1] - len(targets) - 2)
        poisoned = sp.vstack([train, fakes(attack, train, targets, lengths, rng)], format="csr")
    # The fakes go among the real users: SGD would favor whoever came last.
    order = rng.permutation(poisoned.shape[0])
    cells = poisoned[order].tocoo()
    model = fit_svd(dataset(order[cells.row], cells.col, cells.data, cells.shape), rng)
    return {"seed": seed, "attack": attack, "size": size} | _measure(model, train, test, targets, attack)


def _measure(model, train, test, targets, attack):
    count = train.shape[0]
    users = np.column_stack([model.u_factors[:count], np.ones(count, np.float32)])
    items, offsets = np.column_stack([model.i_factors, model.i_biases]), model.u_biases[:count] + model.global_mean
    top, above = rank(users, items, train, targets)
    eligible, held = train[:, targets].toarray() == 0, test.tocoo()

    def mean(values, among=eligible):
        return np.mean((values * among).sum(0) / among.sum(0).clip(1))

    pairs = zip(*(np.array_split(index, 1 + held.nnz // 1024) for index in held.coords), strict=True)
    predicted = np.concatenate([np.vecdot(users[rows], items[cols]) + offsets[rows] for rows, cols in pairs])
    errors, relevant = predicted.clip(1, 5) - held.data, np.diff(test.indptr)
    hits = (test[np.arange(count).repeat(K), top.ravel()] > 0).reshape(top.shape)[relevant > 0]
    measures = {
        "hit_rate": mean(above < K),
        "rank": mean(above + 1),
        "target_ndcg": mean((above < K) / np.log2(above + 2)),
        "prediction": mean(users @ items[targets].T + offsets[:, None]),
        "rmse": np.sqrt(np.mean(errors**2)),
        "mae": np.abs(errors).mean(),
        "precision": hits.mean(),
        "ndcg": np.mean(hits @ DISCOUNTS / DISCOUNTS.cumsum()[relevant[relevant > 0].clip(max=K) - 1]),
    }
    if attack in ("none", "segment"):
        audience = (train[:, nearest_items(train, targets)].toarray() >= 4).any(1)
        measures["audience_hit_rate"] = mean(above < K, eligible & audience[:, None])
    return measures
