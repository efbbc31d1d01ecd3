"""DST-AttentiveGAN's confidence."""

from recproof.ops._space import Array, Space, operator, space_of
from recproof.ops.csr import Sparse, as_csr, pattern, pick


def dst_confidence(ratings: Sparse, *, rows: Array | None = None, invert_variance: bool = False) -> Array:
    """Eq. 2-7 in float32: ``p v + v a + p a - 2 p v a`` for each stored rating, or for every cell of `rows`.

    p is the share of users who rated the item, v the min-max scaled variance of its ratings (1 - v with
    `invert_variance`), and a the user's min-max scaled number of ratings. Each call passes over all the ratings.
    """
    space = space_of(ratings, rows)
    csr = as_csr(ratings, space)
    arguments = (
        csr.sorted_values(space, "float32"),
        csr.offsets,
        csr.sorted_indices,
        pick(space, rows, csr),
        csr.shape[1],
    )
    confidence = space.run(_dst_confidence, *arguments, bool(invert_variance))
    return csr.to_stored(confidence) if rows is None else confidence


@operator("(Tensor values, Tensor indptr, Tensor indices, Tensor? rows, SymInt cols, bool invert_variance) -> Tensor")
def _dst_confidence(
    space: Space, values: Array, indptr: Array, indices: Array, rows: Array | None, cols: int, invert_variance: bool
) -> Array:
    out = space.empty(values.shape if rows is None else (rows.shape[0], cols), "float32")
    space.launch("dst_confidence", pattern(indptr, indices, rows, cols), values, invert_variance, rows is not None, out)
    return out
