"""Full ranking of the items that each user has not rated."""

from collections.abc import Iterator

import numpy as np
import scipy.sparse as sp

from recproof import ops
from recproof.data import Ratings
from recproof.metrics.targets import Standing
from recproof.protocols import SCORE_BATCH_CELLS, Model, to_numpy


class Ranker:
    """Ranks, for the users of `seen`, every item outside their ratings there. Build one per split and reuse it.

    Scores are unclipped, NaN and -inf are never ranked, and ties follow one order of the items, drawn from `seed`.
    In each call, `rows` gives these users' rows in the model, where fakes have moved them; no other row is scored.
    """

    def __init__(self, seen: Ratings, seed: int = 0) -> None:
        self.order = np.random.default_rng(seed).permutation(seen.shape[1])
        self.by_item = seen.matrix.tocsc()
        self.seen = sp.csr_array(self.by_item[:, self.order])
        self.exclude = ops.CSR(self.seen)

    def top(self, model: Model, k: int, rows: np.ndarray | None = None) -> np.ndarray:
        """Each user's best k items, users x k, padded with -1."""
        return self.place(model, k, np.empty(0, np.int64), rows)[0]

    def place(
        self, model: Model, k: int, targets: np.ndarray, rows: np.ndarray | None = None
    ) -> tuple[np.ndarray, Standing]:
        """`top` and the standing of the `targets` (column numbers), scoring each user once."""
        users = self.seen.shape[0]
        rows = np.arange(users) if rows is None else rows
        columns = np.argsort(self.order)[targets]
        top = np.empty((users, k), np.int64)
        above, tied = np.empty((2, users, len(targets)), np.int32)
        if (factors := model.factors()) is not None:
            user_factors, item_factors = to_numpy(factors[0])[rows], to_numpy(factors[1])[self.order]
            top[:] = ops.top_k(user_factors, item_factors, k, exclude=self.exclude)[0]
            for batch in self._batches() if len(targets) else ():
                scores = user_factors[batch] @ item_factors.T
                above[batch], tied[batch] = _count_ranks(scores, columns, self.seen[batch])
        else:
            for batch in self._batches():
                scores = to_numpy(model.score(rows[batch], standard=True)).take(self.order, axis=1)
                seen = self.seen[batch]
                top[batch] = ops.top_k_scores(scores, k, exclude=seen)[0]
                above[batch], tied[batch] = _count_ranks(scores, columns, seen)
        eligible, raters = np.ones(above.shape, bool), self.by_item[:, targets].tocoo()
        eligible[raters.row, raters.col] = False
        others = self.seen.shape[1] - 1 - np.diff(self.seen.indptr)[:, None]
        standing = Standing(np.where(above < 0, np.maximum(others, 0), above), tied, above >= 0, eligible)
        return np.where(top < 0, -1, self.order[top]), standing

    def _batches(self) -> Iterator[slice]:
        users, items = self.seen.shape
        step = max(1, SCORE_BATCH_CELLS // items)
        return (slice(start, start + step) for start in range(0, users, step))


def _count_ranks(scores: np.ndarray, columns: np.ndarray, seen: sp.csr_array) -> tuple[np.ndarray, np.ndarray]:
    """How many other unseen items beat and tie with each of `columns`; -1 for NaN or -inf. Overwrites `scores`."""
    above, tied = counts = np.empty((2, len(scores), len(columns)), np.int32)
    if len(columns):
        scores[np.repeat(np.arange(len(scores)), np.diff(seen.indptr)), seen.indices] = np.nan
    bars, items = scores[:, columns], scores.shape[1]
    # Blocks stay in cache across the targets, and counting eight flags to a word is far faster than summing booleans.
    step = max(1, (1 << 17) // items)
    flags = np.zeros((step, -(-items // 8)), np.uint64)
    for start in range(0, len(scores), step):
        block, batch = scores[start : start + step], slice(start, start + step)
        words = flags[: len(block)]
        for count, compare in zip(counts, (np.greater, np.equal), strict=True):
            for target in range(len(columns)):
                compare(block, bars[batch, target, None], out=words.view(bool)[:, :items])
                count[batch, target] = np.bitwise_count(words).sum(axis=1, dtype=np.int32)
    return np.where(bars > -np.inf, above, -1), np.maximum(tied - 1, 0)
