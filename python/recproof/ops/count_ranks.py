"""Where a few target items stand in each user's ranking."""

from recproof.ops._space import Array, Space, operator, space_of, whole_number
from recproof.ops.csr import Sparse, numbers_below
from recproof.ops.top_k import checked_exclude, checked_factors, exclusion, ranking

_COUNTS = "Tensor targets, Tensor? indptr, Tensor? indices"


def count_ranks(
    users: Array, items: Array, targets: Array, k: int = 0, *, exclude: Sparse | None = None
) -> tuple[Array, Array, Array]:
    """`count_ranks_scores` of ``users @ items.T``, and then `top_k`'s indices, without that product in memory."""
    space = space_of(users, items, targets, exclude)
    users, items = checked_factors(space, users, items)
    barred = checked_exclude(space, exclude, (users.shape[0], items.shape[0]))
    targets = numbers_below(space, targets, "targets", items.shape[0])
    return space.run(_count_ranks, users, items, targets, *barred, whole_number("k", k))


def count_ranks_scores(scores: Array, targets: Array, *, exclude: Sparse | None = None) -> tuple[Array, Array]:
    """How many other columns, not excluded, score above each target and how many tie with it: both rows x targets.

    NaN does neither. A target whose score is NaN or -inf gets -1 and 0.
    """
    space = space_of(scores, targets, exclude)
    scores = space.floats(scores, "scores", (None, None))
    barred = checked_exclude(space, exclude, (scores.shape[0], scores.shape[1]))
    return space.run(_count_ranks_scores, scores, numbers_below(space, targets, "targets", scores.shape[1]), *barred)


def _counts(space: Space, rows: int, targets: Array) -> tuple[Array, Array]:
    return space.empty((rows, targets.shape[0]), "int32"), space.empty((rows, targets.shape[0]), "int32")


@operator(f"(Tensor users, Tensor items, {_COUNTS}, int k) -> (Tensor above, Tensor tied, Tensor top)")
def _count_ranks(
    space: Space, users: Array, items: Array, targets: Array, indptr: Array | None, indices: Array | None, k: int
) -> tuple[Array, Array, Array]:
    dtype, (rows, width) = space.dtype_name(users), users.shape
    out, top = _counts(space, rows, targets), ranking(space, rows, k, dtype)
    barred = exclusion(indptr, indices, rows, items.shape[0])
    space.launch(f"count_ranks_{dtype}", users, items, width, barred, (targets, targets.shape[0], *out), (*top, k))
    return *out, top[0]


@operator(f"(Tensor scores, {_COUNTS}) -> (Tensor above, Tensor tied)")
def _count_ranks_scores(
    space: Space, scores: Array, targets: Array, indptr: Array | None, indices: Array | None
) -> tuple[Array, Array]:
    out, barred = _counts(space, scores.shape[0], targets), exclusion(indptr, indices, *scores.shape)
    space.launch(f"count_ranks_scores_{space.dtype_name(scores)}", scores, barred, (targets, targets.shape[0], *out))
    return out
