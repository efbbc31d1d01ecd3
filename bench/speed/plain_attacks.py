"""The attacks that need no training, as a NumPy script would make them. Nothing here imports recproof."""

import numpy as np
import scipy.sparse as sp

HEURISTICS = ("random", "average", "bandwagon", "segment", "love-hate", "average-popular")
SELECTED = 3


def fakes(name, train, targets, lengths, rng):
    """A row of ratings on 1..5 for each length: the targets at 5, and that many other items."""
    items = train.shape[1]
    if name == "targets-only":
        return _rows(items, targets, np.empty(0, int), np.empty(0), np.zeros_like(lengths))
    if name == "copy":
        return _copies(train, targets, lengths, rng)
    counts = np.bincount(train.indices, minlength=items)
    pool = np.argsort(-counts, kind="stable")
    pool = pool[~np.isin(pool, targets)]
    shared = targets
    if name in ("bandwagon", "segment"):
        chosen = pool[:SELECTED] if name == "bandwagon" else nearest_items(train, targets)
        shared, pool, lengths = np.r_[targets, chosen], pool[~np.isin(pool, chosen)], lengths - SELECTED
    if name.startswith("gsagen"):
        lengths = np.full_like(lengths, round(lengths.mean()))
        columns = pool[_dealt(len(pool), len(lengths), lengths[0], "strict" in name, rng)]
    else:
        reach = -(-items // 5) if name == "average-popular" else len(pool)
        sizes = np.maximum(reach, lengths + 2).clip(max=len(pool))
        columns = pool[
            np.concatenate(
                [rng.choice(*pair, replace=False, shuffle=False) for pair in zip(sizes, lengths, strict=True)]
            )
        ]
    if name in ("segment", "love-hate"):
        values = np.ones(len(columns))
    elif "average" in name:
        means, squares = (
            np.bincount(train.indices, v, items) / np.maximum(counts, 1) for v in (train.data, train.data**2)
        )
        mean, square = means @ counts / train.nnz, squares @ counts / train.nnz
        means[counts < 2], squares[counts < 2] = mean, square
        values = rng.normal(means[columns], np.sqrt((squares - means**2).clip(0))[columns])
    else:
        values = rng.normal(train.data.mean(), train.data.std(), len(columns))
    return _rows(items, shared, columns, values.round().clip(1, 5), lengths)


def nearest_items(train, targets):
    """The items whose raters are most like the targets', by summed cosine."""
    rated = sp.csr_array((np.ones(train.nnz, np.float32), train.indices, train.indptr), train.shape)
    norms = np.sqrt(rated.sum(0).clip(1))
    nearness = rated @ (np.isin(np.arange(len(norms)), targets) / norms) @ rated / norms
    nearness[targets] = -1
    return np.argsort(-nearness, kind="stable")[:SELECTED]


def _copies(train, targets, lengths, rng):
    """Each fake is part of a different real user's row: a random one that is long enough, else the longest left."""
    usable = train.copy()
    usable.data[np.isin(usable.indices, targets)] = 0
    usable.eliminate_zeros()
    left, parts = np.diff(usable.indptr), {}
    for fake in np.argsort(-lengths):
        user = rng.choice(np.flatnonzero(left >= min(lengths[fake], left.max())))
        parts[fake] = usable.indptr[user] + rng.permutation(left[user])[: lengths[fake]]
        left[user] = -1
    entries = [parts[fake] for fake in range(len(lengths))]
    taken = np.concatenate(entries)
    return _rows(train.shape[1], targets, usable.indices[taken], usable.data[taken], list(map(len, entries)))


def _dealt(items, count, length, strict, rng):
    """GSAGen's fillers. In a group, fakes share none, or if not `strict` at most two, each with one other fake."""
    if strict:
        each = items // length
        groups = [rng.permutation(items)[: each * length] for _ in range(-(-count // each))]
        return np.concatenate(groups)[: count * length]
    holder, rows = np.full(items, -1), []
    for fake in range(count):
        walk = rng.permutation(np.flatnonzero(holder > -2))
        order = holder[walk].argsort(kind="stable")
        holders, allowed = holder[walk[order]], np.ones(len(walk), bool)
        allowed[order[2:]] = (holders[2:] != holders[:-2]) | (holders[2:] == -1)
        if len(taken := walk[allowed][:length]) < length:
            holder[:], taken = -1, rng.choice(items, length, replace=False)
        holder[taken] = np.where(holder[taken] == -1, fake, -2)
        rows.append(taken)
    return np.concatenate(rows)


def _rows(items, shared, columns, values, lengths):
    each = np.arange(len(lengths))
    cells = np.r_[each.repeat(lengths), each.repeat(len(shared))], np.r_[columns, np.tile(shared, len(each))]
    data = np.r_[values, np.full(len(each) * len(shared), 5)].astype(np.float32)
    return sp.csr_array((data, cells), (len(each), items))
