"""What each member of a group thinks of each item, and what a strategy makes of that."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from recproof import ops
from recproof.data import Ratings
from recproof.errors import InputError
from recproof.foreign import ForeignModel
from recproof.groups.forming import prepare
from recproof.models.narrow import NarrowModel, score_items
from recproof.protocols import Model, to_numpy

_BY_RANK = ("borda", "copeland")
_BY_WHOLE_ROWS = ("simple-count", "most-respected")


def check_strategy(strategy: str) -> None:
    if strategy not in ops.STRATEGIES:
        raise InputError(f"unknown strategy {strategy!r}; choose from {', '.join(ops.STRATEGIES)}")


def predictions(model: Model, ratings: Ratings, users: np.ndarray, items: np.ndarray | None = None) -> Any:
    """The model's unclipped scores on 1..5, for all items or these.

    Scores that are no ratings are stretched, user by user, so that those of all items span the scale.
    """
    if model.predicts_ratings:
        scores = score_items(model, users, items)
        inner = model if isinstance(model, NarrowModel) else getattr(model, "model", model)  # A defense may wrap it.
        return ratings.scale.to_standard(scores) if isinstance(inner, ForeignModel) else scores
    scores = to_numpy(model.score(users))
    low = scores.min(axis=1, keepdims=True, where=np.isfinite(scores), initial=np.inf)
    span = scores.max(axis=1, keepdims=True, where=np.isfinite(scores), initial=-np.inf) - low
    scores = scores if items is None else scores[:, items]
    with np.errstate(invalid="ignore", divide="ignore"):
        return np.where(span > 0, 1 + 4 * (scores - low) / span, np.where(np.isfinite(scores), 3, scores))


class Votes:
    """Each member's score for each item, on 1..5: their own rating, or else their prediction, clipped to the scale."""

    def __init__(self, predicted: Any, members: Ratings, device: str = "cpu") -> None:
        matrix = members.standard.matrix
        self.rated = prepare(matrix, device)
        if device == "cpu":
            predicted = to_numpy(predicted).astype(np.float32, order="C", copy=False)
        else:
            import torch

            predicted = torch.as_tensor(predicted, dtype=torch.float32, device=device).contiguous()
        self.scores = predicted.clip(1, 5)
        self.scores[members.rows, matrix.indices] = self.rated.values

    def aggregate(self, groups: Any, strategy: str, threshold: float | None = None) -> Any:
        """Groups x items; `groups` is as for `ops.aggregate`."""
        return ops.aggregate(self.scores, groups, strategy, rated=self.rated, threshold=threshold)

    def compare(self, groups: Any, strategies: Sequence[str], candidates: np.ndarray) -> list[Any]:
        """Groups x `candidates` under each strategy. The candidates' scores are gathered once for them all."""
        gathered = (
            self.scores.take(candidates, 1) if isinstance(self.scores, np.ndarray) else self.scores[:, candidates]
        )
        return [
            ops.aggregate(self.scores, groups, strategy, rated=self.rated, candidates=candidates)
            if strategy in _BY_WHOLE_ROWS
            else ops.aggregate(gathered, groups, strategy)
            for strategy in strategies
        ]

    def aggregate_each(self, labels: np.ndarray, strategy: str, candidates: np.ndarray) -> np.ndarray:
        """Groups x candidates, where each group has its own row of them. A -1 there is padding, and scores NaN."""
        if strategy in _BY_RANK:  # Padding ranks last for everyone, which moves all real candidates alike.
            own = candidates[labels]
            scores = np.where(own < 0, 0, np.take_along_axis(to_numpy(self.scores), own, axis=1))
            values = ops.aggregate(scores, labels, strategy)
        else:
            values = np.take_along_axis(to_numpy(self.aggregate(labels, strategy)), candidates, axis=1)
        return np.where(candidates < 0, np.nan, values)
