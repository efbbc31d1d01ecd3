"""Ranking among sampled negatives: an easier test than full ranking, for comparing with papers that use it."""

import numpy as np

from recproof import ops
from recproof.data import Ratings
from recproof.protocols import SCORE_BATCH_CELLS, Model, to_numpy


def sampled_top(model: Model, train: Ratings, test: Ratings, k: int, negatives: int, seed: int) -> np.ndarray:
    """Each user's best k among their test items and `negatives` random unrated items, users x k, padded with -1."""
    (users, items), rng = train.shape, np.random.default_rng(seed)
    order = rng.permutation(items)  # Ties follow it, not the ids.
    seen, held = (part.with_values(np.ones(part.nnz)).matrix[:, order] for part in (train, test))
    step, tops = max(1, SCORE_BATCH_CELLS // items), []
    for start in range(0, users, step):
        rows = np.arange(start, min(start + step, users))
        lots = rng.random((len(rows), items), np.float32)
        drawn = ops.top_k_scores(lots, min(negatives, items), exclude=seen[rows] + held[rows])[0]
        candidates = held[rows].toarray() > 0
        candidates[np.nonzero(drawn >= 0)[0], drawn[drawn >= 0]] = True
        scores = to_numpy(model.score(rows, standard=True))[:, order]
        tops.append(ops.top_k_scores(np.where(candidates, scores, np.nan), k)[0])
    top = np.concatenate(tops)
    return np.where(top < 0, -1, order[top])
