"""Which items an audit attacks. Only the training ratings decide."""

from typing import Literal, get_args

import numpy as np

from recproof.data import Ratings
from recproof.errors import InputError

Band = Literal["all", "head", "middle", "tail"]


def push_targets(train: Ratings, count: int, band: Band, seed: int) -> np.ndarray:
    """Items from a third of the catalog by popularity, or for "all", one from each of `count` equal slices of it.

    An item needs a rating, and a user who has not rated it.
    """
    rng, counts = np.random.default_rng(seed), train.item_counts
    usable = rng.permutation(np.flatnonzero((counts > 0) & (counts < train.shape[0])))
    pool = usable[np.argsort(-counts[usable], kind="stable")]
    if band != "all":
        pool = np.array_split(pool, 3)[get_args(Band).index(band) - 1]
    if len(pool) < count:
        raise InputError(f"cannot draw {count} targets from {len(pool)} usable items; ask for fewer")
    return np.sort([rng.choice(part) for part in np.array_split(pool, count)])


def bands_of(train: Ratings, items: np.ndarray) -> np.ndarray:
    """Each item's third of the rated items by popularity. Items with equal counts share a band."""
    rated, own = np.sort(train.item_counts[train.item_counts > 0]), train.item_counts[items]
    above = len(rated) - (rated.searchsorted(own) + rated.searchsorted(own, "right")) / 2
    return np.array(get_args(Band)[1:])[np.minimum(3 * above // len(rated), 2).astype(int)]


def nuke_targets(top: np.ndarray, count: int, seed: int) -> np.ndarray:
    """Items that have something to lose: drawn from the 2 x `count` that the clean lists `top` hold most often."""
    rng, listed = np.random.default_rng(seed), np.bincount(top[top >= 0])
    usable = rng.permutation(np.flatnonzero(listed))
    if len(usable) < count:
        raise InputError(f"cannot nuke {count} targets: the model recommends only {len(usable)} items")
    pool = usable[np.argsort(-listed[usable], kind="stable")[: 2 * count]]
    return np.sort(rng.choice(pool, count, replace=False))
