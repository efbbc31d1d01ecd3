"""The transpose of a sparse matrix, on the CPU."""

from typing import Any

import numpy as np
from scipy.sparse import csr_array

from recproof.ops._graph import flipped, on_host
from recproof.ops._space import NUMPY
from recproof.ops.csr import Sparse


def transpose(matrix: Sparse) -> "csr_array[Any]":
    """``matrix.T.tocsr()`` in float32, with sorted indices."""
    csr = on_host("transpose", matrix)
    indptr, indices, values = flipped(csr, csr.sorted_values(NUMPY, "float32"))
    return csr_array((values, indices, indptr.astype(np.int32) if csr.nnz < 2**31 else indptr), shape=csr.shape[::-1])
