"""Ranking for a model that gives every user the same scores, in a time that grows with the ratings alone."""

import numpy as np
import scipy.sparse as sp

from recproof import ops

SPARE = 22  # Most users find their k items among the best k + SPARE.


def common_scores(users: np.ndarray, items: np.ndarray) -> np.ndarray | None:
    """Every user's scores, if these factors give all the same ones."""
    return items[:, 0] if users.shape[1] == 1 and (users == 1).all() else None


def best_unseen(scores: np.ndarray, k: int, seen: sp.csr_array, seen_by_item: sp.csc_array) -> np.ndarray:
    """The indices of `ops.top_k`. Only the users who have seen most of the best items need all the scores."""
    ones, column = np.ones((seen.shape[0], 1), scores.dtype), scores[:, None]
    best = ops.top_k_scores(scores[None], k + SPARE)[0][0]
    best = best[best >= 0]
    top = np.append(best, -1)[ops.top_k(ones, column[best], k, exclude=seen_by_item[:, best].tocsr())[0]]
    if len(short := np.flatnonzero(top[:, -1] < 0)):
        top[short] = ops.top_k(ones[short], column, k, exclude=seen[short])[0]
    return top


def count_unseen(scores: np.ndarray, targets: np.ndarray, seen: ops.CSR) -> tuple[np.ndarray, np.ndarray]:
    """The counts of `count_ranks`: those among all items, less those among each user's own."""
    ranked = scores[targets] > -np.inf
    level = (scores[:, None] == scores[targets]) & (np.arange(len(scores))[:, None] != targets) & ranked
    marks = np.hstack([scores[:, None] > scores[targets], level]).astype(np.float64)
    above, tied = np.hsplit(marks.sum(0) - ops.spmm(seen.with_values(np.ones(seen.nnz)), marks), 2)
    return np.where(ranked, above, -1), tied
