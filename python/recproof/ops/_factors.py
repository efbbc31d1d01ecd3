"""What the training loops of the factorizations share."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from recproof.errors import InputError
from recproof.ops import _native
from recproof.ops._space import NUMPY
from recproof.ops.csr import CSR


def checked_weights(csr: CSR, weights: Any) -> NDArray[np.float32]:
    """A weight per stored entry, in the kernels' order."""
    weights = csr.per_entry(NUMPY, weights, "weights", "float32")
    if not (np.isfinite(weights) & (weights >= 0)).all():
        raise InputError("weights must be finite and not negative")
    return weights


def factor_table(rows: int, factors: int) -> NDArray[np.float32]:
    """Uninitialized rows of at least `factors` columns, each padded to whole, aligned cache lines."""
    padding = _native.cpu.factor_padding
    width = -(-factors // padding) * padding
    memory = np.empty(rows * width + padding, np.float32)
    first = -memory.ctypes.data // memory.itemsize % padding
    return memory[first : first + rows * width].reshape(rows, width)
