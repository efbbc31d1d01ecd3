"""Losses against a sparse target, with no dense mask or target."""

from typing import Any

from recproof.errors import InputError
from recproof.ops._space import Array, Space, choose, finite_number, operator, space_of
from recproof.ops.csr import CSR, Sparse, as_csr, pattern, pick, row_count

KINDS = ("mse", "mae", "huber", "bce")
ACTIVATIONS = (None, "sigmoid", "relu")
TARGET = "Tensor indptr, Tensor indices, Tensor? rows, Tensor values, Tensor? weights, int kind, int activation"


def masked_loss(
    prediction: Array,
    target: Sparse,
    *,
    kind: str = "mse",
    unobserved_weight: float = 0.0,
    activation: str | None = None,
    weights: Array | None = None,
    rows: Array | None = None,
    reduction: str = "mean",
) -> Array:
    """The weighted mean (or sum) of the loss between ``activation(prediction)`` and ``target[rows]``.

    Stored entries have weight 1, or `weights`, one per entry of the whole target. Every other cell has
    `unobserved_weight` and the target 0. "huber" has delta 1; "bce" takes logits. With no weight at all the mean is 0.
    """
    space = space_of(prediction, target, weights, rows)
    csr = as_csr(target, space)
    rows = pick(space, rows, csr)
    prediction = space.floats(prediction, "prediction", (row_count(csr.offsets, rows), csr.shape[1]))
    unobserved_weight = finite_number("unobserved_weight", unobserved_weight, 0)
    against = checked_target(space, csr, rows, weights, kind, activation, space.dtype_name(prediction))
    loss = space.differentiate(_masked_loss, (prediction,), unobserved_weight, is_mean(reduction), *against)[0]
    return loss if space.tensors else loss[()]


def is_mean(reduction: str) -> bool:
    return choose("reduction", reduction, ("sum", "mean")) == 1


def checked_target(
    space: Space, csr: CSR, rows: Array | None, weights: Array | None, kind: str, activation: str | None, dtype: str
) -> tuple[Any, ...]:
    """The arguments that TARGET lists."""
    numbers = choose("kind", kind, KINDS), choose("activation", activation, ACTIVATIONS)
    if kind == "bce" and activation == "relu":
        raise InputError('"bce" applies its own sigmoid, so its activation must be None or "sigmoid"')
    values = csr.sorted_values(space, dtype)
    weights = None if weights is None else csr.per_entry(space, weights, "weights", dtype)
    if space.needs_gradient(values, weights):
        raise InputError("the losses have no gradient for the target or its weights: detach them")
    return csr.offsets, csr.sorted_indices, rows, values, weights, *numbers


def kernel_target(against: tuple[Any, ...], cols: int) -> tuple[Any, Any]:
    """Those arguments as the kernels' `Target` and `Loss`."""
    indptr, indices, rows, values, weights, kind, activation = against
    return (pattern(indptr, indices, rows, cols), values, weights), (kind, activation)


@operator(f"(Tensor prediction, float unobserved_weight, bool mean, {TARGET}) -> (Tensor loss, Tensor factor)")
def _masked_loss(
    space: Space, prediction: Array, unobserved_weight: float, mean: bool, *against: Any
) -> tuple[Array, Array]:
    dtype = space.dtype_name(prediction)
    out = space.empty((), dtype), space.empty((), dtype)
    target = kernel_target(against, prediction.shape[1])
    space.launch(f"masked_loss_{dtype}", prediction, *target, unobserved_weight, (*out, mean))
    return out


@operator(f"(Tensor prediction, float unobserved_weight, Tensor upstream, Tensor factor, {TARGET}) -> Tensor")
def _masked_loss_backward(
    space: Space, prediction: Array, unobserved_weight: float, upstream: Array, factor: Array, *against: Any
) -> Array:
    dtype = space.dtype_name(prediction)
    grad = space.empty(prediction.shape, dtype)
    target = kernel_target(against, prediction.shape[1])
    space.launch(f"masked_loss_backward_{dtype}", prediction, *target, unobserved_weight, upstream, factor, grad)
    return grad
