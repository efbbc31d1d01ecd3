"""Sparse arguments: checked, sorted and in the layout that the kernels read."""

from typing import Any

from recproof.errors import InputError
from recproof.ops import _native
from recproof.ops._space import NUMPY, Array, Space, is_tensor, operator, space_of, tensors_on

# A SciPy sparse matrix, a torch CSR tensor, a Ratings or a CSR.
Sparse = Any

_FAULTS = {
    1: "its indptr does not rise from 0 to the number of stored entries",
    2: "it has column indices out of range",
    4: "it stores NaN or infinity",
}


class CSR:
    """A sparse matrix that is checked, copied and moved once, for use in many calls.

    Without `device`, SciPy input stays in NumPy and a tensor stays where it is. Whatever is given or returned per
    stored entry follows the order of the original matrix, sorted or not.
    """

    shape: tuple[int, int]
    indptr: Array
    # What the kernels read. Indices ascend in each row; where the caller's did not, `_order` lists its entries so.
    sorted_indices: Array
    _values: Array
    _order: Array | None
    _single: Array | None  # float64 values as float32, so that a minibatch need not convert them all

    def __init__(self, matrix: Sparse, device: Any = None) -> None:
        if device is None:
            space = space_of(matrix)
        else:
            kind, _, index = str(device).partition(":")
            space = tensors_on(f"{_native.resolve_device(kind)}:{index}".rstrip(":"))
        *arrays, shape = _parts(matrix)
        arrays = [a.to(space.device, copy=True) if is_tensor(a) else a.copy() for a in arrays]
        self._check(space, *arrays, shape=shape)
        if space.dtype_name(self._values) == "float64" and not getattr(self._values, "requires_grad", False):
            self._single = space.convert(self._values, "float32")

    def __repr__(self) -> str:
        place = self.indptr.device if is_tensor(self.indptr) else "NumPy"
        return f"<CSR {self.shape[0]} x {self.shape[1]}, {self.nnz} stored, {place}>"

    @property
    def nnz(self) -> int:
        return self.sorted_indices.shape[0]

    @property
    def indices(self) -> Array:
        return self.to_stored(self.sorted_indices)

    @property
    def values(self) -> Array:
        return self.to_stored(self._values)

    def with_values(self, values: Array) -> "CSR":
        """The same pattern with other values, which may require gradients and are not checked for NaN."""
        space = space_of(self, values)
        csr = as_csr(self, space)
        values = csr.per_entry(space, values, "values")
        return _assemble(csr.shape, csr.indptr, csr.sorted_indices, values, csr._order)

    def take(self, rows: Array) -> "CSR":
        """These rows as a matrix of their own. On a GPU this waits for the device, which `rows=` does not."""
        space = space_of(self, rows)
        csr, rows, xp = as_csr(self, space), space.integers(rows, "rows"), space.xp
        if len(rows) and (rows.min() < 0 or rows.max() >= self.shape[0]):
            raise IndexError("a row number is out of range")
        starts = csr.indptr[rows]
        counts = csr.indptr[rows + 1] - starts
        indptr = xp.concat([csr.indptr[:1], counts.cumsum(0)])
        entries = space.repeat(starts - indptr[:-1], counts)
        entries = entries + xp.arange(len(entries), device=space.device)
        parts = indptr, csr.indices[entries], csr.values[entries]
        shape = len(rows), self.shape[1]
        if csr._order is None:
            return _assemble(shape, *parts, None)
        return object.__new__(CSR)._check(space, *parts, shape=shape)

    def dense(self, rows: Array | None = None) -> Array:
        """All rows, or the given ones, with zeros where nothing is stored. No gradient flows through it."""
        space = space_of(self, rows)
        csr = as_csr(self, space)
        return space.run(_dense_rows, csr._values, csr.indptr, csr.sorted_indices, pick(space, rows), csr.shape[1])

    # The rest serves the primitives.

    def sorted_values(self, space: Space, dtype: str | None = None) -> Array:
        if dtype == "float32" and self._single is not None:
            return self._single
        return space.convert(self._values, dtype)

    def per_entry(self, space: Space, values: Any, name: str, dtype: str | None = None) -> Array:
        """The caller's value per stored entry, checked and in the kernels' order."""
        return self.to_sorted(space.floats(values, name, (self.nnz,), dtype))

    def to_sorted(self, values: Array) -> Array:
        return values if self._order is None else values[..., self._order]

    def to_stored(self, values: Array) -> Array:
        return values if self._order is None else values[..., self._order.argsort()]

    def _check(self, space: Space, indptr: Array, indices: Array, values: Array, *, shape: tuple[int, int]) -> "CSR":
        if max(shape) >= 2**31:
            raise InputError(f"a sparse matrix may have up to 2**31 - 1 rows and columns, not {shape}")
        indptr = space.integers(indptr, "indptr", (shape[0] + 1,))
        indices = space.convert(indices)
        if space.dtype_name(indices) != "int32" or indices.ndim != 1:
            # Clipping keeps an index that is out of range so.
            indices = space.convert(space.integers(indices, "indices").clip(-1, shape[1]), "int32")
        values = space.floats(values, "the stored values", (len(indices),))
        self.shape, self.indptr, self._order, self._single = shape, indptr, None, None
        if _descents(space, values, indptr, indices, shape[1]):
            rows = space.repeat(space.xp.arange(shape[0], device=space.device), indptr[1:] - indptr[:-1])
            self._order = (rows * shape[1] + indices).argsort()
            indices, values = indices[self._order], values[self._order]
            if _descents(space, values, indptr, indices, shape[1]):
                raise InputError("the sparse matrix stores an entry twice")
        self.sorted_indices, self._values = indices, values
        return self


def _assemble(shape: tuple[int, int], indptr: Array, indices: Array, values: Array, order: Array | None) -> CSR:
    csr = object.__new__(CSR)
    csr.shape, csr.indptr, csr.sorted_indices = shape, indptr, indices
    csr._values, csr._order, csr._single = values, order, None
    return csr


def _parts(matrix: Sparse) -> tuple[Array, Array, Array, tuple[int, int]]:
    matrix = getattr(matrix, "matrix", matrix)
    if isinstance(matrix, CSR):
        return matrix.indptr, matrix.indices, matrix.values, matrix.shape
    if getattr(matrix, "is_sparse_csr", False) and matrix.ndim == 2:
        return matrix.crow_indices(), matrix.col_indices(), matrix.values(), tuple(matrix.shape)
    if not hasattr(matrix, "tocsr") or matrix.ndim != 2:
        raise InputError(
            f"expected a 2-D SciPy sparse matrix, a torch CSR tensor, Ratings or ops.CSR, not {type(matrix).__name__}"
        )
    if matrix.format == "csc":  # SciPy converts without checking, so check its transpose, which is CSR
        object.__new__(CSR)._check(NUMPY, matrix.indptr, matrix.indices, matrix.data, shape=matrix.shape[::-1])
    csr = matrix.tocsr()
    if matrix.format == "coo" and csr.nnz != matrix.nnz:
        raise InputError("the sparse matrix stores an entry twice")
    return csr.indptr, csr.indices, csr.data, csr.shape


def as_csr(matrix: Sparse, space: Space) -> CSR:
    """A sparse argument in the call's space, sharing its memory where it can."""
    if not isinstance(matrix, CSR):
        *arrays, shape = _parts(matrix)
        return object.__new__(CSR)._check(space, *arrays, shape=shape)
    if is_tensor(matrix.indptr) == space.tensors:
        return matrix
    arrays = [matrix.indptr, matrix.sorted_indices, matrix._values, matrix._order]
    return _assemble(matrix.shape, *(None if array is None else space.convert(array) for array in arrays))


def pick(space: Space, rows: Any) -> Array | None:
    """A `rows=` argument. The kernels check its range."""
    return None if rows is None else space.integers(rows, "rows")


def row_count(indptr: Array, rows: Array | None) -> int:
    return indptr.shape[0] - 1 if rows is None else rows.shape[0]


def pattern(indptr: Array, indices: Array, rows: Array | None, cols: int) -> tuple[Any, ...]:
    """The fields of the kernels' `Pattern`."""
    return indptr, indices, rows, row_count(indptr, rows), indptr.shape[0] - 1, cols, indices.shape[0]


def _descents(space: Space, values: Array, indptr: Array, indices: Array, cols: int) -> int:
    """Raise on any fault but the order of the indices, and count the faults of that."""
    report = space.empty((2,), "int64")
    space.launch(f"check_csr_{space.dtype_name(values)}", pattern(indptr, indices, None, cols), values, report)
    faults, descents = report.tolist()
    if faults:
        raise InputError("bad sparse matrix: " + "; ".join(text for bit, text in _FAULTS.items() if faults & bit))
    return descents


@operator("(Tensor values, Tensor indptr, Tensor indices, Tensor? rows, SymInt cols) -> Tensor")
def _dense_rows(space: Space, values: Array, indptr: Array, indices: Array, rows: Array | None, cols: int) -> Array:
    dtype = space.dtype_name(values)
    out = space.empty((row_count(indptr, rows), cols), dtype)
    space.launch(f"dense_rows_{dtype}", pattern(indptr, indices, rows, cols), values, out)
    return out
