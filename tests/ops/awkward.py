"""Other forms of an argument: those that mean the same, and those that are wrong."""

import numpy as np
import scipy.sparse as sp

from tests.ops.samples import host


def unaligned(array):
    moved = np.zeros(array.nbytes + 1, np.uint8)[1:].view(array.dtype).reshape(array.shape)
    moved[...] = array
    return moved


def read_only(array):
    return np.frombuffer(array.tobytes(), array.dtype).reshape(array.shape)


LAYOUTS = [
    lambda array: np.repeat(array, 2, -1)[..., ::2],
    lambda array: array[::-1].copy()[::-1],
    lambda array: array.astype(array.dtype.newbyteorder()),
    np.asfortranarray,
    unaligned,
    read_only,
]
INDEX_TYPES = [np.int16, np.uint16, np.int32, np.uint32, np.int64, np.uint64]


def any_layout(array, rng):
    if array.dtype.kind == "i":
        array = array.astype(rng.choice(INDEX_TYPES))
    for layout in rng.choice(LAYOUTS, 2):
        array = layout(array)
    return array


def unchecked(shape, indptr, indices, data):
    """A SciPy matrix that SciPy has not looked at."""
    matrix = sp.csr_array(shape)
    matrix.indptr, matrix.indices, matrix.data = indptr, indices, data
    return matrix


def parts(csr):
    return [host(array).copy() for array in (csr.indptr, csr.indices, csr.values)]


def with_one(array, value, rng, among=None):
    """A copy with `value` in one random place."""
    array = array.astype(np.result_type(array, np.asarray(value)) if array.dtype.kind == "i" else array.dtype)
    array.flat[rng.choice(array.size if among is None else among)] = value
    return array


def wrong_matrices(csr, rng):
    indptr, indices, data = parts(csr)
    for index in (-1, csr.shape[1], 2**32, -(2**63)):
        yield unchecked(csr.shape, indptr, with_one(indices, index, rng), data)
    for offset in (-1, csr.nnz + 1, 2**40):
        yield unchecked(csr.shape, with_one(indptr, offset, rng), indices, data)
    for value in (np.nan, np.inf, -np.inf):
        yield unchecked(csr.shape, indptr, indices, with_one(data, value, rng))
    row = np.diff(indptr).argmax()
    yield unchecked(csr.shape, indptr, with_one(indices, indices[indptr[row]], rng, range(*indptr[row:][:2])[1:]), data)
    for place in range(3):
        for change in (lambda a: a[:-1], lambda a: np.append(a, a[-1]), lambda a: a[None], lambda a: a + 0j):
            yield unchecked(csr.shape, *(change(a) if n == place else a for n, a in enumerate(parts(csr))))
    good = sp.csr_array((data, indices, indptr), csr.shape)
    for other, name in [(good.tocsc(), "indices"), (good.tobsr(), "indptr"), (good.tocoo(copy=True), "row")]:
        getattr(other, name)[1] = 10**6
        yield other
    yield from (good.toarray(), "ratings.csv")


def wrong_arrays(array):
    yield from (array + 0j, array.astype(str), array.astype(object), array.astype("timedelta64[s]"))
    yield from (array[None], array.flat[0], [[1, 2], [3]], sp.csr_array(np.eye(2)))
    if array.dtype.kind == "i":
        yield from (array + 0.5, array > 0)


def wrong_scalars(value):
    if isinstance(value, str):
        return ["nonsense", 1, np.array([value] * 2)]
    if isinstance(value, tuple):
        return [(-1, 2), (1.5, 2), "12", None, (2**64,)]
    return ["1", [1, 2], 1j, np.nan, np.inf, *([-1, 1.5, 2**64] if isinstance(value, int) else [])]
