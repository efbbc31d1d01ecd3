"""A group's scores from those of its members."""

from typing import Any

import numpy as np

from recproof.errors import InputError, RangeError
from recproof.ops._space import (
    NUMPY,
    Array,
    Space,
    choose,
    finite_number,
    is_tensor,
    launch_on_cpu,
    operator,
    space_of,
    whole_number,
)
from recproof.ops.csr import CSR, Sparse, as_csr, pattern
from recproof.ops.top_k import exclusion

STRATEGIES = (
    "average",
    "additive",
    "multiplicative",
    "average-without-misery",
    "approval",
    "simple-count",
    "most-pleasure",
    "least-misery",
    "most-respected",
    "borda",
    "copeland",
)


def aggregate(
    scores: Array,
    groups: Array | Sparse,
    strategy: str,
    *,
    rated: Sparse | None = None,
    threshold: float | None = None,
    candidates: Array | None = None,
) -> Array:
    """Each group's score for each item, or for each of the `candidates` in their order, in float64. Larger is better.

    `scores` is users x items. `groups` is a label from 0 for each user, or a sparse groups x users matrix whose stored
    entries are the memberships. `strategy` is one of `STRATEGIES`: "simple-count" counts the stored entries of `rated`,
    and "approval" and "average-without-misery" compare with `threshold`, which is 3 by default. A group without members
    scores 0, and a NaN score makes its item's result NaN. No gradient flows through it.
    """
    space = space_of(scores, groups, rated, candidates)
    scores = space.floats(scores, "scores", (None, None))
    users, items = scores.shape
    number = choose("strategy", strategy, STRATEGIES)
    threshold = 3.0 if threshold is None else finite_number("threshold", threshold)
    raters = None, None
    if strategy == "simple-count":
        if rated is None:
            raise InputError("simple-count needs rated=, the sparse ratings")
        csr = as_csr(rated, space)
        if csr.shape != (users, items):
            raise InputError(f"rated must have shape {(users, items)}, not {csr.shape}")
        raters = csr.offsets, csr.sorted_indices
    if candidates is not None:
        if not is_tensor(candidates):  # the kernels check a tensor, so that nothing waits for its device
            candidates = NUMPY.integers(candidates, "candidates")
            if candidates.view("uint64").max(initial=0) >= items and len(candidates):
                raise RangeError("a candidate is out of range")
        candidates = space.integers(candidates, "candidates")
    members = _members(space, groups, users)
    return space.run(_aggregate, scores, *members, number, threshold, *raters, candidates)


def _members(space: Space, groups: Any, users: int) -> tuple[Array, Array]:
    """The indptr and indices of the groups x users matrix."""
    if isinstance(groups, CSR) or hasattr(groups, "tocsr") or getattr(groups, "is_sparse_csr", False):
        csr = as_csr(groups, space)
        if csr.shape[1] != users:
            raise InputError(f"groups must have a column for each of the {users} rows of scores, not {csr.shape[1]}")
        return csr.offsets, csr.sorted_indices
    if getattr(groups, "is_cuda", False) and users:
        labels = space.integers(groups, "groups", (users,))
        labels, order = labels.sort(stable=True)
        count = _group_count(*labels[:: max(users - 1, 1)].tolist())
        return space.xp.searchsorted(labels, space.xp.arange(count + 1, device=space.device)), order.int()
    labels = NUMPY.integers(groups.cpu() if is_tensor(groups) else groups, "groups", (users,))
    count = _group_count(labels.min(), labels.max()) if users else 0
    indptr, indices = np.empty(count + 1, "int64"), np.empty(users, "int32")
    launch_on_cpu("group_rows", labels, users, count, indptr, indices)
    return space.convert(indptr), space.convert(indices)


def _group_count(*extremes: int) -> int:
    return max(whole_number("a group's label", int(label)) for label in extremes) + 1


@operator(
    "(Tensor scores, Tensor indptr, Tensor members, int strategy, float threshold, Tensor? rated_indptr,"
    " Tensor? rated_indices, Tensor? candidates) -> Tensor"
)
def _aggregate(
    space: Space,
    scores: Array,
    indptr: Array,
    members: Array,
    strategy: int,
    threshold: float,
    rated_indptr: Array | None,
    rated_indices: Array | None,
    candidates: Array | None,
) -> Array:
    users, items = scores.shape
    size = items if candidates is None else candidates.shape[0]
    out = space.empty((indptr.shape[0] - 1, size), "float64")
    groups, rated = pattern(indptr, members, None, users), exclusion(rated_indptr, rated_indices, users, items)
    kernel = f"aggregate_{space.dtype_name(scores)}"
    space.launch(kernel, scores, (candidates, size, items), groups, strategy, threshold, rated, out)
    return out
