"""What the pattern of who rated what says, whatever the values. Noise in the values cannot touch it."""

from typing import NamedTuple

import numpy as np

from recproof import ops
from recproof.data import Ratings

COMPONENTS = 16
_SPARE, _ITERATIONS = 8, 4  # Of the subspace iteration.


class Pattern(NamedTuple):
    users: np.ndarray  # Standardized features, users x (COMPONENTS + 1); the last is the log of the count.
    items: np.ndarray
    affinity: np.ndarray  # For each stored rating: how much the pattern expects that cell to be rated.


def embed(ratings: Ratings, cells: ops.CSR, rng: np.random.Generator) -> Pattern:
    """The leading singular vectors of the 0/1 matrix, with rows and columns divided by the roots of their counts."""
    counts = ratings.user_counts, ratings.item_counts
    user_root, item_root = (np.sqrt(count + 1, dtype=np.float32)[:, None] for count in counts)
    ones = cells.with_values(np.ones(ratings.nnz, np.float32))

    def project(basis: np.ndarray) -> np.ndarray:
        return ops.spmm(ones, basis / item_root) / user_root

    items = rng.standard_normal((ratings.shape[1], min(COMPONENTS + _SPARE, *ratings.shape)), np.float32)
    for _ in range(_ITERATIONS):
        items = np.linalg.qr(ops.spmm(ones, project(items) / user_root, transpose=True) / item_root)[0]
    users = project(items)
    squares, rotation = np.linalg.eigh(users.T @ users)
    rotation, strengths = rotation[:, ::-1][:, :COMPONENTS], np.sqrt(np.abs(squares[::-1][:COMPONENTS]))
    users, items = users @ rotation, items @ rotation
    affinity = ops.sampled_linear(users * user_root, items * item_root, None, cells)
    return Pattern(_features(users, counts[0]), _features(items * strengths, counts[1]), affinity)


def _features(vectors: np.ndarray, counts: np.ndarray) -> np.ndarray:
    features = np.zeros((len(vectors), COMPONENTS + 1))
    features[:, : vectors.shape[1]] = vectors / (np.linalg.norm(vectors, axis=1, keepdims=True) + 1e-9)
    features[:, -1] = np.log1p(counts)
    rated = features[counts > 0]
    return (features - rated.mean(axis=0)) / (rated.std(axis=0) + 1e-3)
