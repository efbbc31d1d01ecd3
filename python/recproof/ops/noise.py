"""Noise from four distributions at once."""

import math
from collections.abc import Sequence

from recproof.errors import InputError
from recproof.ops._space import Array, Space, operator, random_state, space_of

_SETTINGS = "Tensor? key, int seed, float[] settings"


def mixture_noise(
    shape: int | Sequence[int],
    weights: Array,
    *,
    mean: float = 0,
    std: float = 1,
    low: float = -1,
    high: float = 1,
    df: float = 5,
    seed: int | None = None,
) -> Array:
    """MDM-GANSA's Eq. 16 in float32: ``w0 normal + w1 uniform(low, high) + w2 Laplace + w3 t(df)``.

    The three unbounded sources have the given `mean` and `std`. A seed gives the same draws on every device and thread
    count; without one, tensors follow ``torch.manual_seed``. The gradient for `weights` draws them again.
    """
    space = space_of(weights)
    weights = space.floats(weights, "weights", (4,), "float32")
    sizes = list(shape) if isinstance(shape, Sequence) else [shape]
    if any(size < 0 for size in sizes):
        raise InputError(f"shape must not be negative: {shape}")
    if not (abs(mean) < math.inf and 0 <= std < math.inf and -math.inf < low <= high < math.inf and 2 < df < math.inf):
        raise InputError("mixture_noise needs finite settings with std >= 0, low <= high and df > 2")
    settings = [float(mean), float(std), float(low), float(high), float(df)]
    if not space.tensors:
        return _mixture_noise(space, weights, sizes, *random_state(space, seed), settings)

    from recproof.ops import _gradients

    return _gradients.mixture_noise(weights, sizes, *random_state(space, seed), settings)


@operator(f"(Tensor weights, SymInt[] shape, {_SETTINGS}) -> Tensor")
def _mixture_noise(
    space: Space, weights: Array, shape: list[int], key: Array | None, seed: int, settings: list[float]
) -> Array:
    out = space.empty(shape, "float32")
    space.launch("mixture_noise", (key, seed, *settings), weights, math.prod(shape), out)
    return out


@operator(f"(Tensor grad, {_SETTINGS}) -> Tensor")
def _mixture_noise_backward(space: Space, grad: Array, key: Array | None, seed: int, settings: list[float]) -> Array:
    out = space.empty((4,), "float32")
    space.launch("mixture_noise_backward", (key, seed, *settings), grad, math.prod(grad.shape), out)
    return out
