"""A final linear layer fused with its loss, evaluated at the stored entries only."""

from typing import Any

from recproof.ops._space import Array, Space, operator, space_of
from recproof.ops.csr import Sparse, as_csr, pick, row_count
from recproof.ops.masked_loss import TARGET, checked_target, is_mean, kernel_target
from recproof.ops.sampled_linear import checked_layer

_LAYER = "Tensor hidden, Tensor weight, Tensor? bias"


def masked_linear_loss(
    hidden: Array,
    weight: Array,
    bias: Array | None,
    target: Sparse,
    *,
    kind: str = "mse",
    activation: str | None = None,
    weights: Array | None = None,
    rows: Array | None = None,
    reduction: str = "mean",
) -> Array:
    """``masked_loss(hidden @ weight.T + bias, target, ...)`` without that product. `weight` is items x width."""
    space = space_of(hidden, weight, bias, target, weights, rows)
    csr, rows = as_csr(target, space), pick(space, rows)
    layer = checked_layer(space, hidden, weight, bias, (row_count(csr.offsets, rows), csr.shape[1]))
    against = checked_target(space, csr, rows, weights, kind, activation, space.dtype_name(layer[0]))
    with_slope = space.needs_gradient(layer[0])
    loss = space.differentiate(_masked_linear_loss, layer, with_slope, is_mean(reduction), *against)[0]
    return loss if space.tensors else loss[()]


@operator(f"({_LAYER}, bool with_slope, bool mean, {TARGET}) -> (Tensor loss, Tensor factor, Tensor hidden_slope)")
def _masked_linear_loss(
    space: Space, hidden: Array, weight: Array, bias: Array | None, with_slope: bool, mean: bool, *against: Any
) -> tuple[Array, Array, Array]:
    dtype, (cols, width) = space.dtype_name(hidden), weight.shape
    out = space.empty((), dtype), space.empty((), dtype)
    slope = space.empty(hidden.shape if with_slope else (0,), dtype)
    space.launch(
        f"masked_linear_loss_{dtype}",
        (hidden, weight, bias, width),
        *kernel_target(against, cols),
        (*out, mean),
        slope if with_slope else None,
    )
    return *out, slope


@operator(f"({_LAYER}, Tensor scale, {TARGET}) -> (Tensor weight_grad, Tensor bias_grad)")
def _masked_linear_loss_backward(
    space: Space, hidden: Array, weight: Array, bias: Array | None, scale: Array, *against: Any
) -> tuple[Array, Array]:
    dtype, (cols, width) = space.dtype_name(hidden), weight.shape
    grads = space.empty(weight.shape, dtype), space.empty((cols,), dtype)
    layer = hidden, weight, bias, width
    space.launch(f"masked_linear_loss_backward_{dtype}", layer, *kernel_target(against, cols), scale, *grads)
    return grads
