"""Mean-centered neighborhood models (Resnick et al. 1994; Sarwar et al. 2001; Adomavicius and Kwon 2007)."""

from typing import Any, Literal

import numpy as np

from recproof import ops
from recproof.data import Ratings
from recproof.data.criteria import filled_criteria, stack_criteria
from recproof.models.narrow import NarrowModel


class KNN(NarrowModel):
    """The settings that both directions share; `ops.Similarity` defines the four that describe the similarity."""

    k: int = 50
    similarity: Literal["pearson", "cosine", "corated-cosine", "manhattan", "euclidean", "chebyshev"] = "pearson"
    min_overlap: int = 3
    shrinkage: int = 0
    across: Literal["average", "worst"] | None = None

    predicts_ratings = True
    uses_gpu = True

    def __post_init__(self) -> None:
        self.require(self.k > 0, "k must be positive")
        self.metric = ops.Similarity(
            measure=self.similarity, min_overlap=self.min_overlap, shrinkage=self.shrinkage, across=self.across
        )

    def check(self, ratings: Ratings) -> None:
        self.require(not ratings.scale.implicit, "it learns from rating values, and implicit feedback has none")
        self.require(not self.metric.uses_criteria or bool(filled_criteria(ratings)), "this similarity needs criteria")

    def memory(self, users: int, items: int, ratings: int) -> int:
        return 32 * ratings

    def _keep(self, matrix: Any, criteria: np.ndarray | None) -> None:
        self.matrix = ops.CSR(matrix, None if self.device == "cpu" else self.device)
        self.criteria = criteria

    def _run(self, **which: Any) -> Any:
        return ops.knn_predict(self.matrix, k=self.k, metric=self.metric, criteria=self.criteria, **which)


class UserKNN(KNN):
    """Predicts mean_u + sum s_uv (r_vi - mean_v) / sum s_uv over the k raters v of item i most similar to u."""

    def _fit(self, ratings: Ratings) -> None:
        self.check(ratings)
        self._keep(ratings.matrix, stack_criteria(ratings) if self.metric.uses_criteria else None)

    def score_items(self, users: np.ndarray, items: np.ndarray | None) -> Any:
        return self._run(users=users, items=items)

    def _predict(self, users: np.ndarray, items: np.ndarray) -> Any:
        return self._run(pairs=(users, items))


class CriteriaKNN(UserKNN):
    """`UserKNN` for every criterion in one pass, each with its own similarity: it scores criteria x users x items."""

    def _fit(self, ratings: Ratings) -> None:
        self._keep(ratings.matrix, stack_criteria(ratings))

    def score_items(self, users: np.ndarray, items: np.ndarray | None) -> Any:
        return self._run(users=users, items=items, per_criterion=True)


class ItemKNN(KNN):
    """Predicts mean_i + sum s_ij (r_uj - mean_j) / sum s_ij over the k items j rated by u most similar to i."""

    def _fit(self, ratings: Ratings) -> None:
        self.check(ratings)
        by_item = np.argsort(ratings.matrix.indices, kind="stable") if self.metric.uses_criteria else None
        self._keep(ratings.matrix.T.tocsr(), None if by_item is None else stack_criteria(ratings)[:, by_item])

    def score_items(self, users: np.ndarray, items: np.ndarray | None) -> Any:
        return self._run(users=items, items=users).T

    def _predict(self, users: np.ndarray, items: np.ndarray) -> Any:
        return self._run(pairs=(items, users))
