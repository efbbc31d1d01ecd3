"""The most similar rows of a sparse matrix."""

from recproof.ops._space import Array, Space, operator, space_of, whole_number
from recproof.ops.csr import Sparse, as_csr
from recproof.ops.similarity import Similarity, as_similarity, compared_layers, layers_of, rule_of
from recproof.ops.top_k import ranking


def neighbors(
    ratings: Sparse, k: int, *, metric: str | Similarity = "pearson", criteria: Array | None = None
) -> tuple[Array, Array]:
    """For each row, the `k` most similar other rows and their float32 similarities, best first.

    Ties go to the lower index. Rows with a similarity of 0 are left out, and short lists are padded with -1 and 0.
    `criteria` is criteria x stored ratings, NaN where empty; a Ratings brings its own.
    """
    space, similarity = space_of(ratings, criteria), as_similarity(metric)
    csr, k = as_csr(ratings, space), whole_number("k", k)
    values = compared_layers(space, ratings, csr, similarity, criteria)
    return space.run(_neighbors, values, csr.offsets, csr.sorted_indices, csr.shape[1], rule_of(similarity), k)


@operator("(Tensor values, Tensor indptr, Tensor indices, SymInt cols, int[] rule, int k) -> (Tensor, Tensor)")
def _neighbors(
    space: Space, values: Array, indptr: Array, indices: Array, cols: int, rule: list[int], k: int
) -> tuple[Array, Array]:
    out = ranking(space, indptr.shape[0] - 1, k, "float32")
    space.launch("neighbors", layers_of(values, indptr, indices, cols), tuple(rule), (*out, k))
    return out
