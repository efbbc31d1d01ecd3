"""Full ranking of the items that each user has not rated."""

from typing import Any

import numpy as np
import scipy.sparse as sp

from recproof import ops
from recproof.data import Ratings
from recproof.metrics.targets import Standing
from recproof.ops.count_ranks import count_ranks, count_ranks_scores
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

        def placed(values: Any, index: np.ndarray, axis: int) -> Any:
            """Lists alone are ranked on the GPU that scored them; the targets' ranks are counted on the host."""
            if getattr(values, "is_cuda", False) and not len(targets):
                return values.detach()[(slice(None),) * axis + (index,)]
            return to_numpy(values).take(index, axis)

        if (factors := model.factors()) is not None:
            user_factors, item_factors = placed(factors[0], rows, 0), placed(factors[1], self.order, 0)
            top[:] = to_numpy(ops.top_k(user_factors, item_factors, k, exclude=self.exclude)[0])
            if len(targets):
                above[:], tied[:] = count_ranks(user_factors, item_factors, columns, exclude=self.exclude)
        else:
            step = max(1, SCORE_BATCH_CELLS // self.seen.shape[1])
            for batch in (slice(start, start + step) for start in range(0, users, step)):
                scores = placed(model.score(rows[batch], standard=True), self.order, 1)
                seen = ops.CSR(self.seen[batch])
                top[batch] = to_numpy(ops.top_k_scores(scores, k, exclude=seen)[0])
                if len(targets):
                    above[batch], tied[batch] = count_ranks_scores(scores, columns, exclude=seen)
        eligible, raters = np.ones(above.shape, bool), self.by_item[:, targets].tocoo()
        eligible[raters.row, raters.col] = False
        others = self.seen.shape[1] - 1 - np.diff(self.seen.indptr)[:, None]
        standing = Standing(np.where(above < 0, np.maximum(others, 0), above), tied, above >= 0, eligible)
        return np.where(top < 0, -1, self.order[top]), standing
