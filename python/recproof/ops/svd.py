"""The training loop of biased matrix factorization, on the CPU."""

import functools
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from recproof.errors import InputError
from recproof.ops._factors import checked_weights, factor_table
from recproof.ops._graph import on_host
from recproof.ops._space import NUMPY, finite_number, launch_on_cpu, philox_key, whole_number
from recproof.ops.csr import Sparse, pattern

_MOST_KEPT = 1 << 21  # Random numbers in a table that is remembered.


class Factorization(NamedTuple):
    mean: float
    user_bias: NDArray[np.float32]
    item_bias: NDArray[np.float32]
    user_factors: NDArray[np.float32]
    item_factors: NDArray[np.float32]


def fit_svd(
    matrix: Sparse,
    *,
    weights: Any = None,
    factors: int = 100,
    epochs: int = 20,
    rate: float = 0.005,
    penalty: float = 0.02,
    init_std: float = 0.1,
    seed: int = 0,
) -> Factorization:
    """Fit ``mean + user_bias[u] + item_bias[i] + user_factors[u] . item_factors[i]`` by per-rating SGD.

    A rating's weight scales its whole step, so 0 leaves it out. Users and items without ratings get zeros. The result
    does not depend on the number of threads.
    """
    csr = on_host("fit_svd", matrix, weights)
    factors, epochs, key = whole_number("factors", factors), whole_number("epochs", epochs), philox_key(seed)
    rate, penalty = finite_number("rate", rate, 0), finite_number("penalty", penalty, 0)
    values = csr.sorted_values(NUMPY, "float32")
    if weights is None:
        total, mass = values.sum(dtype=float), len(values)
    else:
        weights = checked_weights(csr, weights)
        total, mass = (values * weights).sum(dtype=float), weights.sum(dtype=float)
    mean = float(total / mass) if mass else 0.0

    tables = [_start(key % 2**64, side, rows, factors, init_std) for side, rows in enumerate(csr.shape)]
    biases = [np.zeros(size, np.float32) for size in csr.shape]
    model = mean, *biases, *tables, factors, tables[0].shape[1]
    ratings = pattern(csr.offsets, csr.sorted_indices, None, csr.shape[1])
    launch_on_cpu("fit_svd", ratings, values, weights, model, epochs, rate, penalty, key)
    if not all(np.isfinite(array).all() for array in (*biases, *tables)):
        raise InputError(f"SVD diverged at rate {rate}; lower the rate or scale the ratings down")
    return Factorization(mean, biases[0], biases[1], tables[0][:, :factors], tables[1][:, :factors])


def _start(seed: int, side: int, rows: int, factors: int, std: float) -> NDArray[np.float32]:
    """Normal factors. Each side has its own stream, so that more users leave the items' start unchanged."""
    table = factor_table(rows, factors)
    if table.size > _MOST_KEPT:
        draws = _normals(seed, side, table.size)
    else:  # The fits of an audit have one seed and a few more users each, so rounding up lets them share the draws.
        unit = 1 << max(table.size.bit_length() - 4, 0)
        draws = _kept_normals(seed, side, -(-table.size // unit) * unit)
    np.multiply(draws[: table.size].reshape(table.shape), std, out=table)
    table[:, factors:] = 0
    return table


def _normals(seed: int, side: int, count: int) -> NDArray[np.float32]:
    return np.random.default_rng(seed).spawn(2)[side].standard_normal(count, np.float32)


_kept_normals = functools.lru_cache(maxsize=4)(_normals)
