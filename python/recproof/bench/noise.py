"""mixture_noise against the libraries' own generators."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import torch
from scipy import stats

from recproof import ops
from recproof.bench.setup import Setup, Shape
from recproof.bench.timing import Case, host

WEIGHTS = 0.4, 0.1, 0.3, 0.2
LAPLACE, T5 = 0.5**0.5, 0.6**0.5  # the scales for unit variance
# Noise has no pattern, so a shape only sets the size.
SIZES = {"tiny": [(4, 8)], "ml-1m": [(128, 128), (32_768, 128)], "douban": [(1001, 77)], "large": [(524_288, 128)]}


def mixture_noise(setup: Setup, shape: Shape) -> Iterator[Case]:
    for rows, cols in SIZES.get(shape.name, []):
        yield _case(setup, (setup.size(rows), cols))


def _case(setup: Setup, shape: tuple[int, int]) -> Case:
    def in_numpy(rng: Any) -> Any:
        out = WEIGHTS[0] * rng.standard_normal(shape, dtype=np.float32)
        out += WEIGHTS[1] * (2 * rng.random(shape, dtype=np.float32) - 1)
        for sign in (1, -1):
            out += sign * WEIGHTS[2] * LAPLACE * rng.standard_exponential(shape, dtype=np.float32)
        out += WEIGHTS[3] * T5 * _t5(np, rng.random(shape, dtype=np.float32), rng.random(shape, dtype=np.float32))
        return out

    def in_torch() -> torch.Tensor:
        uniform, side, radius, angle = torch.rand(4, *shape, device=setup.device)
        side = 2 * side - 1
        laplace = side.sign() * (1 - side.abs()).clamp(min=1e-8).log()
        out = WEIGHTS[0] * torch.randn(shape, device=setup.device) + WEIGHTS[1] * (2 * uniform - 1)
        return out + WEIGHTS[2] * LAPLACE * laplace + WEIGHTS[3] * T5 * _t5(torch, radius, angle)

    peers = setup.in_torch("torch", in_torch)
    if not setup.cuda:
        peers["NumPy"] = partial(in_numpy, np.random.default_rng(0))
    elif setup.cupy:
        peers["CuPy"] = partial(in_numpy, setup.cupy.random.default_rng(0))
    weights = np.array(WEIGHTS, np.float32)
    ours = partial(ops.mixture_noise, shape, setup.tensor(weights) if setup.cuda else weights, seed=0)
    return Case(f"{shape[0]:,} x {shape[1]}", ours, peers, 4 * shape[0] * shape[1], _same_law)


def _t5(library: Any, radius: Any, angle: Any) -> Any:
    """The polar formula, which is faster than the libraries' own t."""
    return library.sqrt(5 * ((1 - radius) ** -0.4 - 1)) * library.cos(2 * np.pi * angle)


def _same_law(ours: Any, theirs: Any) -> None:
    if not stats.ks_2samp(host(ours.ravel()[:200_000]), host(theirs.ravel()[:200_000])).pvalue > 1e-6:
        raise AssertionError("the two samples differ in distribution")
