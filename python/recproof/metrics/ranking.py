"""Full ranking of the items that each user has not rated."""

from typing import Any

import numpy as np
import scipy.sparse as sp

from recproof import ops
from recproof.data import Ratings
from recproof.metrics.one_order import best_unseen, common_scores, count_unseen
from recproof.metrics.targets import Standing
from recproof.ops._space import tensors_on
from recproof.ops.count_ranks import count_ranks, count_ranks_scores
from recproof.protocols import SCORE_BATCH_CELLS, Model, to_numpy

GPU_BATCHES = 16  # A card needs this many times the scores at once to be busy.
MANY_ITEMS = 500  # With fewer, scoring every user is as quick as using that all have the same scores.


class Ranker:
    """Ranks, for the users of `seen`, every item outside their ratings there. Build one per split and reuse it.

    Scores are unclipped, NaN and -inf are never ranked, and ties follow one order of the items, drawn from `seed`.
    In each call, `rows` gives these users' rows in the model, where fakes have moved them; no other row is scored.
    The ranking runs on the model's device, and only its lists and counts come back.
    """

    def __init__(self, seen: Ratings, seed: int = 0) -> None:
        self.order = np.random.default_rng(seed).permutation(seen.shape[1])
        self.by_item = seen.matrix.tocsc()[:, self.order]
        self.seen = sp.csr_array(self.by_item)
        self._excluded: dict[tuple[str, int, int], ops.CSR] = {}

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

        device = ops.resolve_device(model.device)

        if (factors := model.factors()) is not None:
            inputs = _take(factors[0], rows, 0, device), _take(factors[1], self.order, 0, device)
            seen = self._exclude(device, 0, users)
            if device == "cpu" and self.seen.shape[1] > MANY_ITEMS and (common := common_scores(*inputs)) is not None:
                top = best_unseen(common, k, self.seen, self.by_item)
                if len(targets):
                    above[:], tied[:] = count_unseen(common, columns, seen)
            else:
                above[:], tied[:], top[:] = map(to_numpy, count_ranks(*inputs, columns, k, exclude=seen))
        else:
            cells = SCORE_BATCH_CELLS * (GPU_BATCHES if device == "cuda" and model.uses_gpu else 1)
            step = max(1, cells // self.seen.shape[1])
            for start in range(0, users, step):
                batch, seen = slice(start, start + step), self._exclude(device, start, start + step)
                scores = _take(model.score(rows[batch], standard=True), self.order, 1, device)
                top[batch] = to_numpy(ops.top_k_scores(scores, k, exclude=seen)[0])
                if len(targets):
                    above[batch], tied[batch] = map(to_numpy, count_ranks_scores(scores, columns, exclude=seen))
        eligible, raters = np.ones(above.shape, bool), self.by_item[:, columns].tocoo()
        eligible[raters.row, raters.col] = False
        others = self.seen.shape[1] - 1 - np.diff(self.seen.indptr)[:, None]
        standing = Standing(np.where(above < 0, np.maximum(others, 0), above), tied, above >= 0, eligible)
        return np.where(top < 0, -1, self.order[top]), standing

    def _exclude(self, device: str, start: int, stop: int) -> ops.CSR:
        """These users' ratings, moved to the device once."""
        key = device, start, min(stop, self.seen.shape[0])
        if key not in self._excluded:
            self._excluded[key] = ops.CSR(self.seen[start:stop], None if device == "cpu" else device)
        return self._excluded[key]


def _take(values: Any, index: np.ndarray, axis: int, device: str) -> Any:
    """Rows or columns of an array or a tensor: in NumPy for the CPU, else on the device."""
    if device == "cpu":
        return to_numpy(values).take(index, axis)
    space = tensors_on(device)
    values = values.detach() if getattr(values, "is_cuda", False) else space.convert(to_numpy(values))
    return values.index_select(axis, space.integers(index, "rows"))
