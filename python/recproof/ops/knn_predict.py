"""Ratings predicted from each item's most similar raters."""

from recproof.errors import InputError
from recproof.ops._space import Array, Space, operator, space_of, whole_number
from recproof.ops.csr import Sparse, as_csr, numbers_below
from recproof.ops.similarity import Similarity, as_similarity, checked_criteria, compared_layers, layers_of, rule_of


def knn_predict(
    ratings: Sparse,
    users: Array | None = None,
    *,
    k: int = 50,
    metric: str | Similarity = "pearson",
    items: Array | None = None,
    pairs: tuple[Array, Array] | None = None,
    criteria: Array | None = None,
    per_criterion: bool = False,
    fallback: bool = True,
) -> Array:
    """``mean_u + sum(s_uv * (r_vi - mean_v)) / sum(s_uv)`` over the `k` other raters v of i most similar to u.

    Only positive similarities count, and ties go to the lower index. Without such a rater the prediction is the user's
    mean; a user without ratings gets the item's mean, or else that of all ratings. With ``fallback=False`` these
    cells are NaN. Nothing is clipped.

    Returns float32, `users` x `items` (all by default), or one value for each of ``pairs=(users, items)``.
    With `per_criterion`, a leading axis holds each criterion, predicted from its own ratings alone.
    """
    if pairs is not None:
        if users is not None or items is not None:
            raise InputError("give either pairs, or users and items")
        if not hasattr(pairs, "__len__") or len(pairs) != 2 or pairs[0] is None or pairs[1] is None:
            raise InputError("pairs must be two arrays: (users, items)")
        users, items = pairs
    space, similarity = space_of(ratings, users, items, criteria), as_similarity(metric)
    csr, k = as_csr(ratings, space), whole_number("k", k, 1)
    if users is not None:
        users = numbers_below(space, users, "users", csr.shape[0])
    if items is not None:
        length = None if pairs is None or users is None else users.shape[0]
        items = numbers_below(space, items, "items", csr.shape[1], (length,))
    if not per_criterion:
        values = compared_layers(space, ratings, csr, similarity, criteria)
    elif similarity.uses_criteria:
        raise InputError("per_criterion compares one criterion at a time, so it cannot use a multi-criteria similarity")
    else:
        values = checked_criteria(space, ratings, csr, criteria)
    matrix = values, csr.offsets, csr.sorted_indices, csr.shape[1]
    cells = users, items, pairs is not None, bool(fallback)
    return space.run(_knn_predict, *matrix, rule_of(similarity), k, bool(per_criterion), *cells)


@operator(
    "(Tensor values, Tensor indptr, Tensor indices, SymInt cols, int[] rule, int k, bool separately,"
    " Tensor? users, Tensor? items, bool paired, bool fallback) -> Tensor"
)
def _knn_predict(
    space: Space,
    values: Array,
    indptr: Array,
    indices: Array,
    cols: int,
    rule: list[int],
    k: int,
    separately: bool,
    users: Array | None,
    items: Array | None,
    paired: bool,
    fallback: bool,
) -> Array:
    counts = indptr.shape[0] - 1 if users is None else users.shape[0], cols if items is None else items.shape[0]
    shape = counts[:1] if paired else counts
    out = space.empty((values.shape[0], *shape) if separately else shape, "float32")
    cells = users, items, *counts, paired, fallback, out
    space.launch("knn_predict", layers_of(values, indptr, indices, cols), tuple(rule), k, separately, cells)
    return out
