"""Many small symmetric matrices, on the CPU. Each is a float32 row: its upper triangle, as `np.triu_indices`."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from recproof.errors import InputError
from recproof.ops._space import NUMPY, launch_on_cpu


def outer(vectors: Any) -> NDArray[np.float32]:
    """The product of each row with itself."""
    vectors = NUMPY.floats(vectors, "vectors", (None, None), "float32")
    out = NUMPY.empty((len(vectors), _size(vectors.shape[1])), "float32")
    launch_on_cpu("symmetric_outer", vectors.shape, vectors, out)
    return out


def inverse(matrices: Any, diagonal: Any) -> NDArray[np.float32]:
    """Of each matrix plus diag(`diagonal`), which must be positive definite. Further columns are passed over."""
    matrices = NUMPY.floats(matrices, "matrices", (None, None), "float32")
    diagonal = NUMPY.floats(diagonal, "diagonal", (None,), "float64")
    (count, stride), side = matrices.shape, len(diagonal)
    if stride < _size(side):
        raise InputError(f"matrices of side {side} need {_size(side)} columns, not {stride}")
    out = NUMPY.empty((count, _size(side)), "float32")
    launch_on_cpu("symmetric_inverse", (count, side), matrices, stride, diagonal, out)
    return out


def product(matrices: Any, vectors: Any) -> NDArray[np.float32]:
    """Each matrix times its own vector."""
    vectors = NUMPY.floats(vectors, "vectors", (None, None), "float32")
    matrices = NUMPY.floats(matrices, "matrices", (len(vectors), _size(vectors.shape[1])), "float32")
    out = NUMPY.empty(vectors.shape, "float32")
    launch_on_cpu("symmetric_product", vectors.shape, matrices, vectors, out)
    return out


def _size(side: int) -> int:
    return side * (side + 1) // 2
