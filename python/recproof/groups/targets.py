"""MC-GSA's rules for choosing unpopular items to push (Turkoglu Kaya 2025, Eq. 1-2)."""

from typing import Literal, get_args

import numpy as np

from recproof.data import Ratings
from recproof.errors import InputError

Rule = Literal["mup-usr", "mup-dr", "mup-nnz", "mup-sum"]
RULES: tuple[Rule, ...] = get_args(Rule)

NEUTRAL = 3.0
POOL = 50


def rank_targets(ratings: Ratings, rule: Rule, *, neutral_is_low: bool = False) -> np.ndarray:
    """The columns of all rated items, the best target first; ties go to the lower column.

    With L an item's ratings below the middle of the scale and H those above it, `mup-usr` prefers a large share of L,
    `mup-dr` a small H / L, `mup-nnz` few ratings and `mup-sum` a small sum. `neutral_is_low` counts the middle in L,
    as the paper's code does, which makes the first two rules one.
    """
    if rule not in RULES:
        raise InputError(f"unknown target rule {rule!r}; choose from {', '.join(RULES)}")
    matrix, rated = ratings.standard.matrix, np.flatnonzero(ratings.item_counts)

    def total(values: np.ndarray) -> np.ndarray:
        return np.bincount(matrix.indices, values, matrix.shape[1])[rated]

    counts, high = ratings.item_counts[rated], total(matrix.data > NEUTRAL)
    low = counts - high if neutral_is_low else total(matrix.data < NEUTRAL)
    keys = {
        "mup-usr": -low / counts,
        "mup-dr": np.divide(high, low, out=np.full(len(rated), np.inf), where=low > 0),
        "mup-nnz": counts,
        "mup-sum": total(matrix.data),
    }
    return rated[np.argsort(keys[rule], kind="stable")]


def draw_targets(ranked: np.ndarray, count: int, seed: int) -> np.ndarray:
    """`count` of the first 50 in `ranked`, at random. With one seed, fewer targets are a subset of more."""
    if count > len(ranked):
        raise InputError(f"cannot draw {count} targets from {len(ranked)} eligible items")
    return np.random.default_rng(seed).permutation(ranked[: max(POOL, count)])[:count]
