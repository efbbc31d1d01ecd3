"""Minibatches of stored entries with sampled negatives, for learning from implicit feedback."""

from recproof.ops._space import Array, Space, operator, random_state, space_of, whole_number
from recproof.ops.csr import Sparse, as_csr, pattern


def sample_pairs(
    matrix: Sparse, *, batches: int = 1, negatives: int = 1, seed: int | None = None
) -> tuple[Array, Array]:
    """One epoch as (rows, cols), both int32 and shaped batches x (1 + negatives) x size.

    ``[:, 0]`` holds every stored entry once, dealt at random so that each batch covers the rows evenly; if the batches
    do not divide them, the first entries fill the gap. ``[:, 1:]`` holds the same rows, each with a uniform draw from
    the columns that it does not store, or -1 if it stores all. A seed gives the same draws on every device and thread
    count; without one, tensors follow ``torch.manual_seed``.
    """
    space = space_of(matrix)
    csr = as_csr(matrix, space)
    sizes = csr.shape[1], whole_number("batches", batches, 1), whole_number("negatives", negatives)
    return space.run(_sample_pairs, csr.offsets, csr.sorted_indices, *sizes, *random_state(space, seed))


@operator(
    "(Tensor indptr, Tensor indices, SymInt cols, int batches, int negatives, Tensor? key, int seed)"
    " -> (Tensor, Tensor)"
)
def _sample_pairs(
    space: Space, indptr: Array, indices: Array, cols: int, batches: int, negatives: int, key: Array | None, seed: int
) -> tuple[Array, Array]:
    size = (indices.shape[0] + batches - 1) // batches
    shape = batches, 1 + negatives, size
    out = space.empty(shape, "int32"), space.empty(shape, "int32")
    space.launch("sample_pairs", pattern(indptr, indices, None, cols), (key, seed, batches, size, negatives, *out))
    return out
