"""Inputs and comparisons that the kernel tests share."""

import numpy as np
import scipy.sparse as sp

DTYPES = [np.float32, np.float64]


def sparse(rows, cols, density=0.2, seed=0, dtype=np.float32, skewed=True):
    """Ratings from 0 to 5, stored zeros included. A skewed matrix has an empty first row, a full row and column."""
    rng = np.random.default_rng(seed)
    mask = rng.random((rows, cols)) < density
    if skewed and rows > 2 and cols > 2:
        mask[rows // 2], mask[:, 1] = True, True
        mask[0], mask[:, 0] = False, False
    matrix = sp.csr_array(mask).astype(dtype)
    matrix.data[:] = rng.integers(0, 6, matrix.nnz)
    return matrix


def normal(*shape, seed=1, dtype=np.float32):
    return np.random.default_rng(seed).standard_normal(shape).astype(dtype)


def spread(matrix, values):
    """One value per stored entry as a dense float64 array."""
    return sp.csr_array((np.asarray(values, float), matrix.indices, matrix.indptr), matrix.shape).toarray()


def stored(matrix):
    return spread(matrix, np.ones(matrix.nnz)) > 0


def shuffled(matrix, seed=0):
    """The same matrix with each row's entries out of order, and where each came from."""
    keys = np.repeat(np.arange(matrix.shape[0]), np.diff(matrix.indptr)) + np.random.default_rng(seed).random(
        matrix.nnz
    )
    order = keys.argsort()
    return sp.csr_array((matrix.data[order], matrix.indices[order], matrix.indptr), matrix.shape), order


def host(array):
    return array.detach().cpu().numpy() if hasattr(array, "detach") else np.asarray(array)


def assert_close(found, expected):
    """Within rounding, for the result's type, of a float64 reference. NaN never passes."""
    found, expected = host(found), host(expected)
    assert found.shape == expected.shape
    tolerance = 1e-5 if found.dtype == np.float32 else 1e-12
    scale = np.abs(expected).max(initial=0)
    np.testing.assert_allclose(found, expected, rtol=tolerance, atol=tolerance * scale, equal_nan=False)
