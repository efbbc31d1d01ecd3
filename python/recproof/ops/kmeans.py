"""k-means on sparse rows."""

import numpy as np

from recproof.errors import InputError
from recproof.ops._space import Array, Space, is_tensor, operator, random_state, space_of, whole_number
from recproof.ops.csr import Sparse, as_csr, pattern


def kmeans(
    ratings: Sparse, n_clusters: int, *, init: str | Array = "k-means++", max_iter: int = 100, seed: int | None = None
) -> tuple[Array, Array, Array]:
    """Lloyd's algorithm on the rows, with 0 where nothing is stored. Returns ``(labels, centers, inertia)``.

    It starts from k-means++, or from the centers in `init`, and stops when no row moves or after `max_iter` updates of
    the centers. A tie goes to the lower cluster, and an empty cluster takes the row that is farthest from its center.
    Without a `seed`, tensors follow ``torch.manual_seed``. No gradient flows through it.
    """
    space = space_of(ratings, init)
    csr = as_csr(ratings, space)
    values, (rows, cols) = csr.sorted_values(space), csr.shape
    clusters, max_iter = whole_number("n_clusters", n_clusters, 1), whole_number("max_iter", max_iter)
    if clusters > rows:
        raise InputError(f"n_clusters is {clusters}, but there are only {rows} rows")
    start, key, number = None, None, 0
    if not isinstance(init, str):
        start = space.floats(init, "init", (clusters, cols), space.dtype_name(values))
        if not is_tensor(init) and not np.isfinite(init).all():
            raise InputError("init holds NaN or infinity")
    elif init != "k-means++":
        raise InputError(f"init must be 'k-means++' or an array of centers, not {init!r}")
    else:
        key, number = random_state(space, seed)
    matrix = values, csr.offsets, csr.sorted_indices, cols
    labels, centers, inertia = space.run(_kmeans, *matrix, start, clusters, max_iter, key, number)
    return labels, centers, inertia if space.tensors else float(inertia)


@operator(
    "(Tensor values, Tensor indptr, Tensor indices, SymInt cols, Tensor? start, int clusters, int max_iter,"
    " Tensor? key, int seed) -> (Tensor, Tensor, Tensor)"
)
def _kmeans(
    space: Space,
    values: Array,
    indptr: Array,
    indices: Array,
    cols: int,
    start: Array | None,
    clusters: int,
    max_iter: int,
    key: Array | None,
    seed: int,
) -> tuple[Array, Array, Array]:
    dtype, rows = space.dtype_name(values), indptr.shape[0] - 1
    out = space.empty((rows,), "int64"), space.empty((clusters, cols), dtype), space.empty((), "float64")
    matrix = pattern(indptr, indices, None, cols)
    space.launch(f"kmeans_{dtype}", matrix, values, start, (clusters, max_iter, key, seed), *out)
    return out
