import numpy as np
import pytest
import scipy.sparse as sp
import torch
from threadpoolctl import threadpool_limits

from recproof import ops
from recproof.errors import InputError
from recproof.ops._torch import transpose
from tests.ops.samples import DTYPES, assert_close, host, normal, sparse


def test_worked_example(backend):
    matrix = sp.csr_array(np.array([[0, 0, 0], [1, 0, 2], [0, 3, 0]], np.float32))
    dense = backend.put(np.array([[1, 10], [2, 20], [3, 30]], np.float32))
    assert host(ops.spmm(matrix, dense)).tolist() == [[0, 0], [7, 70], [6, 60]]
    assert host(ops.spmm(matrix, dense, transpose=True)).tolist() == [[2, 20], [9, 90], [4, 40]]


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("width", [1, 3, 16, 50, 64, 100, 129, 260])
def test_widths(backend, width, dtype):
    matrix = sparse(37, 45, dtype=dtype)
    right, left = normal(45, width, dtype=dtype), normal(37, width, dtype=dtype)
    product = ops.spmm(matrix, backend.put(right))
    assert host(product).dtype == dtype
    assert_close(product, matrix.astype(float) @ right)
    assert_close(ops.spmm(matrix, backend.put(left), transpose=True), matrix.T.astype(float) @ left)


@pytest.mark.parametrize(
    ("rows", "cols", "density"), [(0, 5, 1), (5, 0, 1), (4, 6, 0), (60, 2500, 0.01), (9, 1500, 0.7), (2100, 7, 0.3)]
)
@pytest.mark.parametrize("width", [0, 8, 132])
def test_empty_long_and_many_rows(backend, rows, cols, density, width):
    matrix = sparse(rows, cols, density, skewed=density > 0)
    right, left = normal(cols, width), normal(rows, width)
    assert_close(ops.spmm(matrix, backend.put(right)), matrix.astype(float) @ right)
    assert_close(ops.spmm(matrix, backend.put(left), transpose=True), matrix.T.astype(float) @ left)


def on_any_threads(call):
    with threadpool_limits(1, "openmp"):
        alone = call()
    with threadpool_limits(4, "openmp"):
        np.testing.assert_array_equal(call(), alone)
    return alone


@pytest.mark.parametrize("width", [1, 17, 135])
def test_rows_that_threads_share(cpu_level, poisoned_memory, width):
    matrix = sp.vstack([sparse(4, 40_000, 0.01), sparse(1, 40_000, 0.9)], format="csr")
    right, rows = normal(40_000, width), [4, 2, 0, 4, 1]
    assert_close(on_any_threads(lambda: ops.spmm(matrix, right, rows=rows)), matrix[rows].astype(float) @ right)


# With many entries a column the sums are staged, and with few they go straight to the output. Widths of 15 and 31 end
# in every narrower piece.
@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize(("cols", "per_row"), [(150, 12), (9000, 4)])
@pytest.mark.parametrize("width", [1, 15, 16, 31, 140])
def test_the_transposed_product_of_many_rows(cpu_level, poisoned_memory, cols, per_row, width, dtype):
    rng = np.random.default_rng(0)
    matrix = sp.random_array((4000, cols), density=per_row / cols, format="csr", dtype=dtype, rng=rng)
    matrix = sp.vstack([sp.csr_array((3, cols), dtype=dtype), matrix, sparse(3, cols, dtype=dtype)], format="csr")
    left = normal(matrix.shape[0], width, dtype=dtype)
    assert_close(on_any_threads(lambda: ops.spmm(matrix, left, transpose=True)), matrix.T.astype(float) @ left)


@pytest.mark.parametrize("count", [0, 5, 1100])
def test_rows_pick_a_minibatch(backend, count):
    matrix = sparse(20, 30)
    rows = np.random.default_rng(0).integers(20, size=count)
    right, left, batch = normal(30, 12), normal(count, 12), matrix.toarray().astype(float)[rows]
    csr = backend.csr(matrix)
    assert_close(ops.spmm(csr, backend.put(right), rows=backend.put(rows)), batch @ right)
    assert_close(ops.spmm(csr, backend.put(left), rows=backend.put(rows), transpose=True), batch.T @ left)


def test_an_empty_tensor_picks_nothing_from_long_rows(backend):
    rows = backend.tensor(np.empty(0, np.int64))
    assert ops.spmm(sparse(4, 3000), backend.tensor(normal(3000, 128)), rows=rows).shape == (0, 128)


def test_one_row_from_a_reversed_array(device):
    matrix, right = sparse(4, 5), normal(5, 2)
    found = ops.spmm(ops.CSR(matrix, device), right, rows=np.arange(3)[::-5])
    assert_close(found, matrix.toarray().astype(float)[[2]] @ right)


def test_unstored_cells_never_touch_the_dense_rows(backend):
    matrix = sparse(9, 11)
    right, left = normal(11, 8), normal(9, 8)
    expected = matrix.astype(float) @ right, matrix.T.astype(float) @ left
    right[0] = left[0] = np.nan
    assert_close(ops.spmm(matrix, backend.put(right)), expected[0])
    assert_close(ops.spmm(matrix, backend.put(left), transpose=True), expected[1])


@pytest.mark.parametrize("flipped", [False, True])
@pytest.mark.parametrize("rows", [None, [2, 1, 2]])
def test_two_derivatives(backend, flipped, rows):
    csr = ops.CSR(sparse(4, 5, 0.4), device=backend.device)
    values = backend.tensor(normal(csr.nnz, dtype=float), grad=True)
    dense = backend.tensor(normal(len(rows or range(4)) if flipped else 5, 2, dtype=float), grad=True)

    def product(values, dense):
        return ops.spmm(csr.with_values(values), dense, rows=rows, transpose=flipped)

    assert torch.autograd.gradcheck(product, (values, dense), fast_mode=True)
    assert torch.autograd.gradgradcheck(product, (values, dense), fast_mode=True)


def test_transposed_pattern(device):
    matrix = sparse(13, 9)
    csr, expected = ops.CSR(matrix, device=device), matrix.T.tocsr()
    indptr, indices, order = map(host, transpose(csr.indptr, csr.indices, 9))
    assert (indptr.tolist(), indices.tolist()) == (expected.indptr.tolist(), expected.indices.tolist())
    assert matrix.data[order].tolist() == expected.data.tolist()


def test_wrong_shapes_raise():
    with pytest.raises(InputError, match=r"dense must have shape \(5, any\)"):
        ops.spmm(sparse(4, 5), normal(4, 2))
    with pytest.raises(InputError, match="rows must hold integers"):
        ops.spmm(sparse(4, 5), normal(5, 2), rows=[True, False, True, True])


@pytest.mark.parametrize("row", [-1, 4])
@pytest.mark.parametrize("flipped", [False, True])
def test_a_row_out_of_range_raises(cpu_level, row, flipped):
    with pytest.raises(IndexError, match="out of range"):
        ops.spmm(sparse(4, 2), normal(2, 3), rows=[0, row], transpose=flipped)
