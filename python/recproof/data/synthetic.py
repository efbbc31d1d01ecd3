"""Synthetic ratings of any size, with long-tailed activity and popularity, and tastes that a model can learn."""

from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from recproof.data.ratings import Ratings, build_csr, numbered_ids
from recproof.data.scale import Scale
from recproof.errors import InputError

GENRES = 8
FACTORS = 6
BLOCK = 1 << 19  # ratings made at a time, which bounds the scratch memory
TABLE = 16  # slots per item in the tables that items are drawn from


def demo(
    users: int = 1000, items: int = 1200, ratings: int | None = None, *, criteria: int = 0, seed: int = 0
) -> Ratings:
    """Exactly `ratings` ratings of 1..5 (by default 60 a user, or a third of the cells if that is less).

    Activity is log-normal and popularity follows a power law. Each user favors one genre, both in what they choose and
    in how they rate it. A rating is a mean plus user and item biases, a product of latent factors, and noise. Each
    of the `criteria`, named c1, c2, ..., adds an item's strength in that respect and noise of its own.
    """
    total = max(min(60 * users, users * items // 3), users) if ratings is None else ratings
    if users < 1 or items < 1 or criteria < 0 or not users <= total <= users * items:
        raise InputError(
            f"cannot make {total} ratings by {users} users of {items} items: each user rates 1 to all items"
        )
    rng = np.random.default_rng(seed)
    counts = _activity(rng, users, items, total)
    indptr = np.concatenate([[0], np.cumsum(counts)])
    user_genre, item_genre = rng.integers(GENRES, size=users), rng.integers(GENRES, size=items)
    popularity = (rng.permutation(items) + 1 + items / 100) ** -1.1
    appeal = popularity * np.where(item_genre == np.arange(GENRES)[:, None], 8, 1)
    appeal /= appeal.sum(axis=1, keepdims=True)
    slots = (np.arange(TABLE * items) + 0.5) / (TABLE * items)
    tables = np.stack([np.searchsorted(np.cumsum(row), slots) for row in appeal]).astype(np.int32)

    centers = rng.normal(0, 0.35, (GENRES, FACTORS))
    quality = rng.normal(0, 0.4, items) + 0.15 * np.log(popularity / popularity.mean())
    tastes = np.c_[
        centers[user_genre] + rng.normal(0, 0.3, (users, FACTORS)), rng.normal(3.2, 0.4, users), np.ones(users)
    ]
    traits = np.c_[centers[item_genre] + rng.normal(0, 0.3, (items, FACTORS)), np.ones(items), quality]
    tastes, traits = tastes.astype(np.float32), traits.astype(np.float32)
    aspects = np.random.default_rng([seed, 1])  # a stream of their own: criteria leave the ratings as they are
    strengths = aspects.normal(0, 0.35, (criteria, items)).astype(np.float32)

    indices, values = np.empty(total, np.int32), np.empty((1 + criteria, total), np.float32)
    edges = np.unique([*np.searchsorted(indptr, np.arange(0, total, BLOCK)), users])
    for first, last in pairwise(edges):
        rows, columns = _choose(rng, counts[first:last], user_genre[first:last], tables, appeal)
        liking = np.einsum("ij,ij->i", tastes[first:last].take(rows, 0), traits.take(columns, 0))
        liking += 0.65 * rng.standard_normal(len(rows), np.float32)
        block = slice(indptr[first], indptr[last])
        indices[block], values[0, block] = columns, liking
        noise = aspects.standard_normal((criteria, len(rows)), np.float32)
        values[1:, block] = liking + strengths[:, columns] + 0.5 * noise
    np.clip(np.rint(values, out=values), 1, 5, out=values)
    matrix = build_csr(values[0], indices, indptr, items)
    named = {f"c{number}": values[number] for number in range(1, criteria + 1)}
    return Ratings(matrix, numbered_ids(users), numbered_ids(items), Scale(), named, name="demo", synthetic=True)


def _activity(rng: np.random.Generator, users: int, items: int, total: int) -> NDArray[np.int64]:
    """Ratings per user: a floor, then the rest dealt by log-normal shares, with overflow dealt again."""
    shares = rng.lognormal(0, 1, users)
    counts = np.full(users, max(total // users // 5, 1))
    limit = max(3 * items // 4, -(-total // users))
    while left := total - counts.sum():
        open_shares = shares * (counts < limit)
        counts = np.minimum(counts + rng.multinomial(left, open_shares / open_shares.sum()), limit)
    return counts


def _choose(
    rng: np.random.Generator,
    counts: NDArray[np.int64],
    genres: NDArray[np.int64],
    tables: NDArray[np.int32],
    appeal: NDArray[np.float64],
) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Sorted (row, column) pairs: `counts` distinct items for each user, drawn by the appeal to their genre."""
    items = appeal.shape[1]
    heavy = counts > items // 8  # redrawing repeats would take these users too many rounds
    cells = [
        row * items + np.argsort(rng.exponential(size=items) / appeal[genres[row]])[: counts[row]]
        for row in np.flatnonzero(heavy)
    ]
    rounds: list[NDArray[np.int64]] = []
    missing = np.where(heavy, 0, counts)
    while missing.any():
        rows = np.repeat(np.arange(len(counts)), missing)
        drawn = np.sort(rows * items + tables[genres[rows], rng.integers(tables.shape[1], size=len(rows))])
        drawn = drawn[np.diff(drawn, prepend=-1) > 0]
        for earlier in filter(len, rounds):
            drawn = drawn[earlier.take(np.searchsorted(earlier, drawn), mode="clip") != drawn]
        rounds.append(drawn)
        missing -= np.bincount(drawn // items, minlength=len(counts))
    return np.divmod(np.sort(np.concatenate(cells + rounds)), items)
