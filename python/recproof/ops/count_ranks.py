"""Where a few target items stand in each user's ranking, for NumPy arrays."""

from typing import Any

from recproof.errors import RangeError
from recproof.ops._space import NUMPY, Array, launch_on_cpu
from recproof.ops.csr import Sparse
from recproof.ops.top_k import checked_exclude, checked_factors, exclusion


def count_ranks(users: Array, items: Array, targets: Array, *, exclude: Sparse | None = None) -> tuple[Array, Array]:
    """``count_ranks_scores(users @ items.T, targets, exclude=exclude)`` without that product in memory."""
    users, items = checked_factors(NUMPY, users, items)
    kernel = f"count_ranks_{NUMPY.dtype_name(users)}"
    return _count(kernel, (users, items, users.shape[1]), (len(users), len(items)), targets, exclude)


def count_ranks_scores(scores: Array, targets: Array, *, exclude: Sparse | None = None) -> tuple[Array, Array]:
    """How many other columns, not excluded, score above each target and how many tie with it: both rows x targets.

    NaN does neither. A target whose score is NaN or -inf gets -1 and 0.
    """
    scores = NUMPY.floats(scores, "scores", (None, None))
    return _count(f"count_ranks_scores_{NUMPY.dtype_name(scores)}", (scores,), scores.shape, targets, exclude)


def _count(
    kernel: str, inputs: tuple[Any, ...], shape: tuple[int, int], targets: Array, exclude: Sparse | None
) -> tuple[Array, Array]:
    targets = NUMPY.integers(targets, "targets")
    if ((targets < 0) | (targets >= shape[1])).any():
        raise RangeError("a target is out of range")
    above, tied = NUMPY.empty((2, shape[0], len(targets)), "int32")
    if len(targets):
        barred = exclusion(*checked_exclude(NUMPY, exclude, shape), *shape)
        launch_on_cpu(kernel, *inputs, barred, (targets, len(targets), above, tied))
    return above, tied
