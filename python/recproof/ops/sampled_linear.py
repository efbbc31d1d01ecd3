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
    arguments = *checked_layer(space, hidden, weight, bias, csr.shape), csr.indptr, csr.sorted_indices
    if not space.tensors:
        return csr.to_stored(_sampled_linear(space, *arguments))

    from recproof.ops import _gradients

    return csr.to_stored(_gradients.sampled_linear(*arguments))


def checked_layer(
    space: Space, hidden: Array, weight: Array, bias: Array | None, shape: tuple[int, int]
) -> tuple[Array, Array, Array | None]:
    """The arrays of a layer whose whole output has this shape, in one type."""
    hidden, weight = space.convert(hidden), space.convert(weight)
    dtype = space.float_name(hidden, weight)
    hidden = space.floats(hidden, "hidden", (shape[0], None), dtype)
    weight = space.floats(weight, "weight", (shape[1], hidden.shape[1]), dtype)
    return hidden, weight, None if bias is None else space.floats(bias, "bias", (shape[1],), dtype)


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
