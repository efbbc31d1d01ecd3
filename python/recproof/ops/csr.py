"""Sparse arguments: checked, sorted and in the layout that the kernels read."""

from typing import Any

import numpy as np

from recproof.errors import InputError, RangeError
from recproof.ops import _native
from recproof.ops._space import NUMPY, Array, Shape, Space, is_tensor, operator, space_of, tensors_on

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
    # What the kernels read without checking again, so it is never handed out. Indices ascend in each row; where the
    # caller's did not, `_order` lists its entries so.
    offsets: Array
    sorted_indices: Array
    _values: Array
    _order: Array | None = None
    _single: Array | None = None  # float64 values as float32, so that a minibatch need not convert them all
    _lent = False  # the values are the caller's, who may have resized or moved them since

    def __init__(self, matrix: Sparse, device: Any = None) -> None:
        if device is None:
            space = space_of(matrix)
        else:
            kind, _, index = str(device).partition(":")
            space = tensors_on(f"{_native.resolve_device(kind)}:{index}".rstrip(":"))
        *arrays, shape = _parts(matrix)
        arrays = [a.to(space.device, copy=True) if is_tensor(a) else np.array(a) for a in arrays]
        self._check(space, *arrays, shape=shape)
        if space.dtype_name(self._values) == "float64" and not getattr(self._values, "requires_grad", False):
            self._single = space.convert(self._values, "float32")

    def __repr__(self) -> str:
        place = self.offsets.device if is_tensor(self.offsets) else "NumPy"
        return f"<CSR {self.shape[0]} x {self.shape[1]}, {self.nnz} stored, {place}>"

    @property
    def nnz(self) -> int:
        return self.sorted_indices.shape[0]

    @property
    def indptr(self) -> Array:
        return _harmless(self.offsets)

    @property
    def indices(self) -> Array:
        return _harmless(self.to_stored(self.sorted_indices))

    @property
    def values(self) -> Array:
        return _harmless(self.to_stored(self._values))

    def with_values(self, values: Array) -> "CSR":
        """The same pattern with other values, which may require gradients and are not checked for NaN."""
        space = space_of(self, values)
        csr = as_csr(self, space)
        values = csr.per_entry(space, values, "values")
        csr = _assemble(csr.shape, csr.offsets, csr.sorted_indices, values, csr._order)
        csr._lent = True
        return csr

    def take(self, rows: Array) -> "CSR":
        """These rows as a matrix of their own. On a GPU this waits for the device, which `rows=` does not."""
        space = space_of(self, rows)
        csr, rows, xp = as_csr(self, space), space.integers(rows, "rows"), space.xp
        if len(rows) and (rows.min() < 0 or rows.max() >= self.shape[0]):
            raise RangeError("a row number is out of range")
        starts = csr.offsets[rows]
        counts = csr.offsets[rows + 1] - starts
        indptr = xp.concat([csr.offsets[:1], counts.cumsum(0)])
        entries = space.repeat(starts - indptr[:-1], counts)
        entries = entries + xp.arange(len(entries), device=space.device)
        parts = indptr, csr.to_stored(csr.sorted_indices)[entries], csr.to_stored(csr.sorted_values(space))[entries]
        shape = len(rows), self.shape[1]
        if csr._order is None:
            return _assemble(shape, *parts, None)
        return object.__new__(CSR)._check(space, *parts, shape=shape)

    def dense(self, rows: Array | None = None) -> Array:
        """All rows, or the given ones, with zeros where nothing is stored. No gradient flows through it."""
        space = space_of(self, rows)
        csr = as_csr(self, space)
        values = csr.sorted_values(space)
        return space.run(_dense_rows, values, csr.offsets, csr.sorted_indices, pick(space, rows, csr), csr.shape[1])

    # The rest serves the primitives.

    def sorted_values(self, space: Space, dtype: str | None = None) -> Array:
        if self._lent:
            space_of(self, self._values)
            return space.floats(self._values, "values", self.sorted_indices.shape, dtype)
        if dtype is None or dtype == space.dtype_name(self._values):
            return self._values
        return space.convert(self._values, dtype) if self._single is None else self._single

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
        indices = space.convert(space.integers(indices, "indices", (None,), "int32"))
        values = space.floats(values, "the stored values", indices.shape)
        self.shape, self.offsets = shape, indptr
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
    csr.shape, csr.offsets, csr.sorted_indices = shape, indptr, indices
    csr._values, csr._order = values, order
    return csr


def _harmless(array: Array) -> Array:
    """A read-only view. Tensors have none, and are copied."""
    if is_tensor(array):
        return array.clone()
    view = array.view()
    view.flags.writeable = False
    return view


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
    if matrix.format != "csr":
        matrix = _converted(matrix)
    return matrix.indptr, matrix.indices, matrix.data, matrix.shape


def _converted(matrix: Sparse) -> Sparse:
    """Another of SciPy's formats as CSR. SciPy converts without checking, and sums duplicates."""
    try:
        if matrix.format == "csc":
            object.__new__(CSR)._check(NUMPY, matrix.indptr, matrix.indices, matrix.data, shape=matrix.shape[::-1])
        elif matrix.format == "coo":
            type(matrix)((matrix.data, matrix.coords), matrix.shape)
        elif matrix.format == "bsr":
            matrix.check_format()
        csr = matrix.tocsr()
    except InputError:
        raise
    except ValueError as error:
        raise InputError(f"bad sparse matrix: {error}") from error
    if matrix.format == "coo" and csr.nnz != matrix.nnz:
        raise InputError("the sparse matrix stores an entry twice")
    return csr


def as_csr(matrix: Sparse, space: Space) -> CSR:
    """A sparse argument in the call's space, sharing its memory where it can."""
    if isinstance(matrix, CSR):
        if isinstance(matrix.offsets, space.array_type):
            return matrix
        if not space.tensors:
            raise InputError("this call takes SciPy and NumPy arrays, not tensors")
        arrays = [matrix.offsets, matrix.sorted_indices, matrix.sorted_values(NUMPY), matrix._order]
        return _assemble(matrix.shape, *(None if array is None else space.convert(array) for array in arrays))
    indptr, indices, values, shape = _parts(matrix)
    if space.tensors and space.xp.is_grad_enabled() and not is_tensor(indices):
        # The backward pass reads them again, and autograd cannot see a change that was made through NumPy.
        indptr, indices = np.array(indptr), np.array(indices)
    return object.__new__(CSR)._check(space, indptr, indices, values, shape=shape)


def numbers_below(
    space: Space, numbers: Any, name: str, limit: int, shape: Shape = (None,), dtype: str = "int64"
) -> Array:
    """Row or column numbers. The kernels check them, but cannot raise on a GPU, so this checks what it sends there."""
    if space.tensors and not is_tensor(numbers):
        numbers = NUMPY.integers(numbers, name, shape, dtype)
        if numbers.size and not 0 <= numbers.min() <= numbers.max() < limit:
            raise RangeError(f"a number in {name} is out of range")
    return space.integers(numbers, name, shape, dtype)


def pick(space: Space, rows: Any, csr: CSR) -> Array | None:
    """A `rows=` argument."""
    return None if rows is None else numbers_below(space, rows, "rows", csr.shape[0])


def row_count(indptr: Array, rows: Array | None) -> int:
    return indptr.shape[0] - 1 if rows is None else rows.shape[0]


def pattern(indptr: Array, indices: Array, rows: Array | None, cols: int) -> tuple[Any, ...]:
    """The fields of the kernels' `Pattern`."""
    stored = indptr.shape[0] - 1
    return indptr, indices, rows, stored if rows is None else rows.shape[0], stored, cols, indices.shape[0]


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
