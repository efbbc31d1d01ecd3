"""The densest block of a sparse matrix's pattern, by greedy peeling on the CPU."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from recproof.errors import InputError
from recproof.ops._graph import both_ways, on_host
from recproof.ops._space import NUMPY, launch_on_cpu
from recproof.ops.csr import Sparse

_STEPS = 1 << 28  # Weights become whole numbers up to this, so that degrees never drift and ties are exact.


class Block(NamedTuple):
    rows: NDArray[np.bool_]
    columns: NDArray[np.bool_]
    density: float


def densest_block(matrix: Sparse, weights: Any) -> Block:
    """Rows and columns whose stored entries have at least half the most possible weight per row and column.

    An entry weighs what `weights` gives its column. A matrix with no weight has an empty block.
    """
    csr = on_host("densest_block", matrix)
    weights = NUMPY.floats(weights, "weights", csr.shape[1:], "float64")
    if not (np.isfinite(weights) & (weights >= 0)).all():
        raise InputError("weights must be finite and not negative")
    unit = (weights.max(initial=0) or 1) / _STEPS
    inside, density = np.empty(sum(csr.shape), bool), np.empty(1)
    whole = np.rint(weights / unit).astype(np.int64)
    launch_on_cpu("densest_block", *both_ways(csr), whole, inside, density)
    return Block(inside[: csr.shape[0]], inside[csr.shape[0] :], float(density[0] * unit))
