"""A linear layer evaluated at chosen cells only."""

from recproof.ops._space import Array, Space, operator, space_of
from recproof.ops.csr import Sparse, as_csr
from recproof.ops.csr import pattern as kernel_pattern


def sampled_linear(hidden: Array, weight: Array, bias: Array | None, pattern: Sparse) -> Array:
    """``hidden @ weight.T + bias`` at the stored entries of `pattern`, one value each, in its order.

    `weight` is columns x width, as in ``torch.nn.Linear``. Differentiable any number of times.
    """
    space = space_of(hidden, weight, bias, pattern)
    csr = as_csr(pattern, space)
    layer = checked_layer(space, hidden, weight, bias, csr.shape)
    return csr.to_stored(space.differentiate(_sampled_linear, layer, csr.offsets, csr.sorted_indices))


def checked_layer(
    space: Space, hidden: Array, weight: Array, bias: Array | None, shape: tuple[int, int]
) -> tuple[Array, Array, Array | None]:
    """The arrays of a layer whose whole output has this shape, in one type."""
    hidden, weight = space.factors(hidden, weight, ("hidden", "weight"), shape)
    return hidden, weight, None if bias is None else space.floats(bias, "bias", shape[1:], space.dtype_name(hidden))


@operator("(Tensor hidden, Tensor weight, Tensor? bias, Tensor indptr, Tensor indices) -> Tensor")
def _sampled_linear(
    space: Space, hidden: Array, weight: Array, bias: Array | None, indptr: Array, indices: Array
) -> Array:
    dtype = space.dtype_name(hidden)
    out = space.empty(indices.shape, dtype)
    cols, width = weight.shape
    space.launch(
        f"sampled_linear_{dtype}", (hidden, weight, bias, width), kernel_pattern(indptr, indices, None, cols), out
    )
    return out
