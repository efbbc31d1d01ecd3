"""Seeded splits. Each depends on which cells are rated and on the seed, never on the values.

Every part keeps all users and items, so row and column numbers mean the same in each.
"""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from recproof.data.ratings import Ratings
from recproof.errors import InputError


def holdout(ratings: Ratings, share: float = 0.1, *, per_user: bool = False, seed: int = 0) -> NDArray[np.bool_]:
    """A mask of the stored ratings to hold out: `share` of them all, or of each user's (who keeps at least one)."""
    if not 0 <= share < 1:
        raise InputError(f"the held-out share must be at least 0 and below 1, not {share}")
    rng = np.random.default_rng(seed)
    if per_user:
        counts = ratings.user_counts
        quota = np.minimum(np.floor(share * counts + 0.5), counts - 1).astype(np.int64)
        draws = rng.random(ratings.nnz)
        draws /= 2
        draws += ratings.rows  # so that one sort orders the draws within each user
        least_kept = np.sort(draws)[(ratings.matrix.indptr[:-1] + quota)[counts > 0]]
        return draws < np.repeat(least_kept, counts[counts > 0])
    mask = np.zeros(ratings.nnz, dtype=bool)
    mask[rng.choice(ratings.nnz, round(share * ratings.nnz), replace=False, shuffle=False)] = True
    return mask


def split(ratings: Ratings, test: float = 0.1, *, per_user: bool = False, seed: int = 0) -> tuple[Ratings, Ratings]:
    """(training, test), with the share `test` of all ratings, or of each user's, in the second."""
    mask = holdout(ratings, test, per_user=per_user, seed=seed)
    return ratings.keep(~mask), ratings.keep(mask)


def fold_labels(count: int, k: int, *, seed: int = 0) -> NDArray[np.int64]:
    """A fold, 0..k-1, for each of `count` things (ratings, users); the folds' sizes differ by at most one."""
    if not 2 <= k <= count:
        raise InputError(f"cannot divide {count} things into {k} folds")
    return np.random.default_rng(seed).permutation(count) % k


def folds(ratings: Ratings, k: int = 5, *, seed: int = 0) -> Iterator[tuple[Ratings, Ratings]]:
    """k pairs (training, test); each rating is tested once."""
    labels = fold_labels(ratings.nnz, k, seed=seed)
    return ((ratings.keep(labels != fold), ratings.keep(labels == fold)) for fold in range(k))
