"""Noise from four distributions at once."""

import math
from collections.abc import Sequence

import numpy as np

from recproof.errors import InputError
from recproof.ops._space import Array, Space, finite_number, operator, random_state, space_of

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
    sizes = list(shape) if isinstance(shape, (tuple, list)) else [shape]
    for axis, size in enumerate(sizes):
        if isinstance(size, np.integer):  # whose product would wrap around
            size = sizes[axis] = int(size)
        if not isinstance(size, int) or not 0 <= size < 2**63:
            raise InputError(f"shape must hold whole numbers, none negative, not {shape}")
    mean, std, low = finite_number("mean", mean), finite_number("std", std, 0), finite_number("low", low)
    settings = [mean, std, low, finite_number("high", high, low), finite_number("df", df)]
    if df <= 2:
        raise InputError(f"df must be above 2, not {df}")
    return space.differentiate(_mixture_noise, (weights,), sizes, *random_state(space, seed), settings)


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
