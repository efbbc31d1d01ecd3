"""The overall rating as a learned function of the criteria (Adomavicius and Kwon 2007)."""

from typing import Literal

import numpy as np
import scipy.sparse as sp

from recproof.data import Ratings
from recproof.data.criteria import criteria_mean, criterion_ratings, filled_criteria, stack_criteria
from recproof.models.knn import KNN, CriteriaKNN, UserKNN
from recproof.models.narrow import NarrowModel, score_items
from recproof.protocols import Model, to_numpy

Scope = Literal["global", "user", "item"]


class AggregationFunction(NarrowModel):
    """Predicts each criterion c with a copy of `model`, then the overall rating as w_0 + sum w_c p_c.

    The weights come from a ridge regression on the stored ratings: one for all (`scope="global"`), or one for each user
    or item. A user or item with fewer than two ratings per weight takes the global ones. In the regression, an empty
    criterion counts as the mean of that rating's other criteria.
    """

    model: Model
    scope: Scope = "global"
    ridge: float = 1e-3

    predicts_ratings = True

    def __post_init__(self) -> None:
        self.require(self.ridge > 0, "ridge must be positive")
        self.require(self.model.predicts_ratings, "it needs a model that predicts ratings")
        several = isinstance(self.model, KNN) and self.model.metric.uses_criteria
        self.require(
            not several, "it predicts one criterion at a time, so its model cannot use a multi-criteria similarity"
        )

    @property
    def uses_gpu(self) -> bool:
        return self.model.uses_gpu

    def check(self, ratings: Ratings) -> None:
        self.require(bool(filled_criteria(ratings)), f"it needs criteria, and {ratings.name} has none")
        self.model.check(ratings)

    def memory(self, users: int, items: int, ratings: int) -> int:
        return 8 * self.model.memory(users, items, ratings) + 200 * ratings  # as for eight criteria

    def _fit(self, ratings: Ratings) -> None:
        self.check(ratings)
        self.weights = self._regress(ratings)
        if type(self.model) is UserKNN:
            self.parts: list[Model] = [CriteriaKNN(**self.model.settings(), device=self.device).fit(ratings)]
        else:
            views = (criterion_ratings(ratings, name) for name in filled_criteria(ratings))
            self.parts = [self.model.prepared(self.seed, self.device).fit(view) for view in views]

    def score_items(self, users: np.ndarray, items: np.ndarray | None) -> np.ndarray:
        shape = len(users), self.shape[1] if items is None else len(items)
        scores = (to_numpy(score_items(part, users, items)) for part in self.parts)
        layers = (layer for score in scores for layer in (score if score.ndim == 3 else [score]))
        owners = {"user": users[:, None], "item": slice(None) if items is None else items, "global": 0}[self.scope]
        intercept, *slopes = self.weights.T[:, owners]
        total = np.full(shape, intercept, np.float32)
        for slope, layer in zip(slopes, layers, strict=True):
            total += slope * layer
        return total

    def _regress(self, ratings: Ratings) -> np.ndarray:
        """The intercept and the slopes: one row, or a row for each user or item."""
        criteria = stack_criteria(ratings)
        empty = np.isnan(criteria)
        usable = ~empty.all(axis=0)
        inputs = np.vstack([np.ones(ratings.nnz), np.where(empty, criteria_mean(ratings), criteria)])[:, usable]
        columns = np.vstack([inputs, ratings.matrix.data[usable]]).T
        penalty = np.diag([0] + [self.ridge] * len(criteria))

        def solve(moments: np.ndarray) -> np.ndarray:
            return np.linalg.solve(moments[..., :-1] + penalty, moments[..., -1:])[..., 0]

        shared = solve(inputs @ columns)
        if self.scope == "global":
            return shared[None].astype(np.float32)
        owners = (ratings.rows if self.scope == "user" else ratings.matrix.indices)[usable]
        shape = ratings.shape[self.scope == "item"], len(owners)
        entries = owners, np.arange(len(owners))
        moments = np.stack([sp.coo_array((row, entries), shape) @ columns for row in inputs], axis=1)
        enough = moments[:, 0, 0] >= 2 * len(inputs)
        weights = np.tile(shared, (shape[0], 1))
        weights[enough] = solve(moments[enough])
        return weights.astype(np.float32)
