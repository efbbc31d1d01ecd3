"""The best items for each user."""

import math
from typing import Any

from recproof.errors import InputError
from recproof.ops._space import Array, Space, operator, space_of, whole_number
from recproof.ops.csr import Sparse, as_csr, pattern

_RANKING = "int k, Tensor? indptr, Tensor? indices) -> (Tensor, Tensor)"


def top_k(user_factors: Array, item_factors: Array, k: int, *, exclude: Sparse | None = None) -> tuple[Array, Array]:
    """``top_k_scores(user_factors @ item_factors.T, k, exclude=exclude)`` without that product in memory."""
    space = space_of(user_factors, item_factors, exclude)
    users, items = checked_factors(space, user_factors, item_factors)
    barred = checked_exclude(space, exclude, (users.shape[0], items.shape[0]))
    return space.differentiate(_top_k, (users, items), whole_number("k", k), *barred)


def top_k_scores(scores: Array, k: int, *, exclude: Sparse | None = None) -> tuple[Array, Array]:
    """The `k` best columns of each row and their scores, best first, with ties going to the lower index.

    The stored entries of `exclude`, NaN and -inf are never returned; short rows are padded with -1 and -inf.
    """
    space = space_of(scores, exclude)
    scores = space.floats(scores, "scores", (None, None))
    barred = checked_exclude(space, exclude, (scores.shape[0], scores.shape[1]))
    indices, best = space.run(_top_k_scores, scores, whole_number("k", k), *barred)
    if space.needs_gradient(scores) and scores.shape[1]:
        best = scores.gather(1, indices.clamp(min=0)).where(indices >= 0, -math.inf)
    return indices, best


def checked_factors(space: Space, user_factors: Array, item_factors: Array) -> tuple[Array, Array]:
    return space.factors(user_factors, item_factors, ("user_factors", "item_factors"))


def checked_exclude(space: Space, exclude: Sparse | None, shape: tuple[int, int]) -> tuple[Array | None, Array | None]:
    whole_number("the number of items", shape[1])
    if exclude is None:
        return None, None
    csr = as_csr(exclude, space)
    if csr.shape != shape:
        raise InputError(f"exclude must have shape {shape}, not {csr.shape}")
    return csr.offsets, csr.sorted_indices


def exclusion(indptr: Array | None, indices: Array | None, rows: int, cols: int) -> tuple[Any, ...]:
    """A `Pattern` that gives the shape even when nothing is excluded."""
    return (None, None, None, rows, rows, cols, 0) if indptr is None else pattern(indptr, indices, None, cols)


def ranking(space: Space, rows: int, k: int, dtype: str) -> tuple[Array, Array]:
    return space.empty((rows, k), "int64"), space.empty((rows, k), dtype)


@operator(f"(Tensor users, Tensor items, {_RANKING}")
def _top_k(
    space: Space, users: Array, items: Array, k: int, indptr: Array | None, indices: Array | None
) -> tuple[Array, Array]:
    dtype, (rows, width) = space.dtype_name(users), users.shape
    out = ranking(space, rows, k, dtype)
    space.launch(f"top_k_{dtype}", users, items, width, exclusion(indptr, indices, rows, items.shape[0]), (*out, k))
    return out


@operator(f"(Tensor scores, {_RANKING}")
def _top_k_scores(
    space: Space, scores: Array, k: int, indptr: Array | None, indices: Array | None
) -> tuple[Array, Array]:
    dtype = space.dtype_name(scores)
    out = ranking(space, scores.shape[0], k, dtype)
    space.launch(f"top_k_scores_{dtype}", scores, exclusion(indptr, indices, *scores.shape), (*out, k))
    return out
