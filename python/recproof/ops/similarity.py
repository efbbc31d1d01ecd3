"""How alike two rows are: the settings that `neighbors` and `knn_predict` share."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from recproof.errors import InputError
from recproof.ops._space import Array, Space, choose, whole_number
from recproof.ops.csr import CSR, Sparse, pattern

DISTANCES = ("manhattan", "euclidean", "chebyshev")
MEASURES = ("pearson", "cosine", "corated-cosine", *DISTANCES)
ACROSS = (None, "average", "worst")


@dataclass(frozen=True)
class Similarity:
    """A measure, and what is done with the number n of columns that two rows share.

    The similarity is 0 if n is below `min_overlap`, and `shrinkage` multiplies it by ``min(n / shrinkage, 1)``.
    The distances compare the overall rating and the criteria as one vector. With `across`, another measure is taken
    of each of them, and the results give their "average" or their least ("worst").
    """

    measure: str = "pearson"
    min_overlap: int = 3
    shrinkage: int = 0
    across: str | None = None

    def __post_init__(self) -> None:
        choose("measure", self.measure, MEASURES)
        choose("across", self.across, ACROSS)
        whole_number("min_overlap", self.min_overlap)
        whole_number("shrinkage", self.shrinkage)
        if self.across is not None and self.measure in DISTANCES:
            raise InputError(f"{self.measure} already spans the criteria, so across must be None")

    @property
    def uses_criteria(self) -> bool:
        return self.across is not None or self.measure in DISTANCES


_NAMED = [Similarity(measure, min_overlap=1 if measure == "cosine" else 3) for measure in MEASURES]


def as_similarity(metric: str | Similarity) -> Similarity:
    return metric if isinstance(metric, Similarity) else _NAMED[choose("metric", metric, MEASURES)]


def rule_of(similarity: Similarity) -> list[int]:
    """The fields of the kernels' `Similarity`."""
    counts = int(similarity.min_overlap) or 1, int(similarity.shrinkage) or 1
    return [MEASURES.index(similarity.measure), ACROSS.index(similarity.across), *counts]


def checked_criteria(space: Space, ratings: Sparse, csr: CSR, criteria: Array | None) -> Array:
    """Criteria x stored ratings in the kernels' order, from the argument or else from a Ratings."""
    if criteria is None:
        if not getattr(ratings, "criteria", None):
            raise InputError("this call needs criteria: pass criteria=, or Ratings that have some")
        criteria = np.stack(list(ratings.criteria.values()))
    checked = space.floats(criteria, "criteria", (None, csr.nnz), "float32")
    # Looking at a tensor would wait for its device. The kernels take infinity for empty.
    if isinstance(criteria, np.ndarray) and np.isinf(criteria).any():
        raise InputError("criteria must be finite, or NaN where empty")
    return space.convert(csr.to_sorted(checked))


def compared_layers(space: Space, ratings: Sparse, csr: CSR, similarity: Similarity, criteria: Array | None) -> Array:
    """The overall ratings: a vector, or the first row before the criteria if the similarity uses them."""
    overall = csr.sorted_values(space, "float32")
    if not similarity.uses_criteria:
        return overall
    return space.xp.concat([overall[None], checked_criteria(space, ratings, csr, criteria)])


def layers_of(values: Array, indptr: Array, indices: Array, cols: int) -> tuple[Any, ...]:
    """The fields of the kernels' `Layers`."""
    return pattern(indptr, indices, None, cols), values, 1 if values.ndim == 1 else values.shape[0]
