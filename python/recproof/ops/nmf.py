"""The training loop of non-negative matrix factorization, on the CPU."""

from typing import Any

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from recproof.errors import InputError
from recproof.ops._factors import checked_weights, factor_table
from recproof.ops._graph import on_host
from recproof.ops._space import NUMPY, finite_number, launch_on_cpu, philox_key, whole_number
from recproof.ops.csr import Sparse, pattern


def fit_nmf(
    matrix: Sparse, *, weights: Any = None, factors: int = 15, epochs: int = 50, penalty: float = 0.06, seed: int = 0
) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """User and item factors, none negative, whose products fit the stored ratings.

    They start uniform on (0, 1). Each epoch multiplies p_uf by ``sum(w r q_if) / sum(w (p_u . q_i) q_if + w penalty
    p_uf)`` over u's ratings r with weights w, and q_if likewise, both from the same old factors. Users and items
    without ratings get zeros. The result does not depend on the number of threads.
    """
    csr = on_host("fit_nmf", matrix, weights)
    factors, epochs = whole_number("factors", factors, 1), whole_number("epochs", epochs)
    values = csr.sorted_values(NUMPY, "float32")
    if values.min(initial=0) < 0 or finite_number("penalty", penalty) < 0:
        raise InputError("NMF needs ratings and a penalty that are not negative")
    weights = None if weights is None else checked_weights(csr, weights)

    # One transposition moves the values and the weights together, as the two parts of complex numbers.
    payload = values if weights is None else values + np.complex64(1j) * weights
    indptr = csr.offsets.astype(np.int32) if csr.nnz < 2**31 else csr.offsets
    flipped = sp.csr_array((payload, csr.sorted_indices, indptr), csr.shape).tocsc()
    by_user = pattern(csr.offsets, csr.sorted_indices, None, csr.shape[1]), values, weights
    by_item = (
        pattern(NUMPY.convert(flipped.indptr, "int64"), NUMPY.convert(flipped.indices, "int32"), None, csr.shape[0]),
        NUMPY.convert(flipped.data.real),
        None if weights is None else NUMPY.convert(flipped.data.imag),
    )

    tables, spare = ([factor_table(size, factors) for size in csr.shape] for _ in range(2))
    # Separate streams, so that more users leave the items' start unchanged.
    for table, rng in zip(tables, np.random.default_rng(philox_key(seed) % 2**64).spawn(2), strict=True):
        rng.random(dtype=np.float32, out=table)
        table[:, factors:] = 0
    for _ in range(epochs):
        for side, own, other, out in zip((by_user, by_item), tables, tables[::-1], spare, strict=True):
            launch_on_cpu("nmf_update", *side, own, other, own.shape[1], penalty, out)
        tables, spare = spare, tables
    if not all(np.isfinite(table).all() for table in tables):
        raise InputError("NMF diverged; scale the ratings down")
    return tables[0][:, :factors], tables[1][:, :factors]
