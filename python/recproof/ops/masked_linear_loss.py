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
    csr = as_csr(target, space)
    rows = pick(space, rows, csr)
    layer = checked_layer(space, hidden, weight, bias, (row_count(csr.offsets, rows), csr.shape[1]))
    against = checked_target(space, csr, rows, weights, kind, activation, space.dtype_name(layer[0]))
    outputs = 1 if not space.needs_gradient(*layer) else 3 if layer[0].requires_grad else 2
    loss = space.differentiate(_masked_linear_loss, layer, outputs, is_mean(reduction), *against)[0]
    return loss if space.tensors else loss[()]


@operator(f"({_LAYER}, int outputs, bool mean, {TARGET}) -> Tensor[]")
def _masked_linear_loss(
    space: Space, hidden: Array, weight: Array, bias: Array | None, outputs: int, mean: bool, *against: Any
) -> list[Array]:
    """The first so many of: the loss, the factor that made its sum a mean, and that sum's slope in `hidden`."""
    dtype, (cols, width) = space.dtype_name(hidden), weight.shape
    loss = space.empty((), dtype)
    factor = space.empty((), dtype) if outputs > 1 else None
    slope = space.empty(hidden.shape, dtype) if outputs > 2 else None
    layer = hidden, weight, bias, width
    space.launch(f"masked_linear_loss_{dtype}", layer, *kernel_target(against, cols), (loss, factor, mean), slope)
    return [loss, factor, slope][:outputs]


@operator(f"({_LAYER}, Tensor scale, {TARGET}) -> (Tensor weight_grad, Tensor bias_grad)")
def _masked_linear_loss_backward(
    space: Space, hidden: Array, weight: Array, bias: Array | None, scale: Array, *against: Any
) -> tuple[Array, Array]:
    dtype, (cols, width) = space.dtype_name(hidden), weight.shape
    grads = space.empty(weight.shape, dtype), space.empty((cols,), dtype)
    layer = hidden, weight, bias, width
    space.launch(f"masked_linear_loss_backward_{dtype}", layer, *kernel_target(against, cols), scale, *grads)
    return grads
