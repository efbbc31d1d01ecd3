import numpy as np
import pytest
import scipy.sparse as sp
import torch

from recproof import ops
from recproof.errors import InputError
from tests.ops.samples import assert_close, host, normal, shuffled, sparse, stored

pytestmark = pytest.mark.filterwarnings("ignore:Sparse")


def raw(indptr, indices, data, index_type=np.int32):
    """A 3 x 4 SciPy matrix that SciPy has not checked."""
    matrix = sp.csr_array((3, 4))
    matrix.indptr, matrix.indices = np.array(indptr, index_type), np.array(indices, index_type)
    matrix.data = np.array(data, float)
    return matrix


@pytest.mark.parametrize(
    ("matrix", "message"),
    [
        (raw([0, 2, 2, 2], [1, 1], [1, 2]), "twice"),
        (raw([0, 3, 3, 3], [1, 0, 1], [1, 2, 3]), "twice"),
        (sp.coo_array(([1, 2], ([0, 0], [1, 1]))), "twice"),
        (raw([0, 1, 1, 1], [4], [1]), "out of range"),
        (raw([0, 1, 1, 1], [-1], [1]), "out of range"),
        (raw([0, 1, 1, 1], [2**32], [1], np.int64), "out of range"),
        (raw([0, 2, 1, 2], [0, 1], [1, 1]), "indptr"),
        (raw([1, 1, 1, 2], [0, 1], [1, 1]), "indptr"),
        (raw([0, 1, 1, 1], [0, 1], [1, 1]), "indptr"),
        (raw([0, 1, 9**9, 2], [0, 1], [1, 1]), "indptr"),
        (raw([0, -(9**9), 1, 2], [0, 1], [1, 1]), "indptr"),
        (raw([0, 1, 2], [0, 1], [1, 1]), "indptr must have shape"),
        (raw([0, 1, 2, 2], [0, 1], [1]), "values must have shape"),
        (raw([0, 1, 1, 1], [0], [np.nan]), "NaN"),
        (raw([0, 1, 1, 1], [0], [-np.inf]), "NaN or infinity"),
        (sp.csr_array(np.eye(2, dtype=complex)), "real numbers"),
        (np.eye(3), "expected a 2-D SciPy sparse matrix"),
    ],
)
def test_malformed_matrices_raise(backend, matrix, message):
    with pytest.raises(InputError, match=message):
        backend.csr(matrix)


def test_every_form_of_a_matrix_agrees(backend):
    matrix, dense = sparse(9, 14), normal(14, 5)
    wide = sp.csr_array((matrix.data.astype(float), matrix.indices.astype(np.int64), matrix.indptr.astype(np.int64)))
    frozen = matrix.copy()
    frozen.data, frozen.indices = np.repeat(matrix.data, 2)[::2], np.repeat(matrix.indices, 2)[::2]
    frozen.indptr.flags.writeable = False
    tensor = torch.sparse_csr_tensor(*map(backend.tensor, (matrix.indptr, matrix.indices, matrix.data)), matrix.shape)
    forms = [
        wide,
        frozen,
        tensor,
        shuffled(matrix)[0],
        matrix.tocsc(),
        matrix.tocoo(),
        sp.csr_matrix(matrix, dtype=int),
    ]
    for form in forms + [ops.CSR(form) for form in forms]:
        assert_close(ops.spmm(form, backend.put(dense)), matrix.astype(float) @ dense)


def test_strided_and_read_only_arrays_agree():
    matrix, dense = sparse(9, 14), normal(14, 5)
    frozen = dense.copy()
    frozen.flags.writeable = False
    for form in (frozen, np.asfortranarray(dense), dense[::-1].copy()[::-1], torch.tensor(dense.T.copy()).T):
        for csr in (ops.CSR(matrix), ops.CSR(matrix, device="cpu")):
            assert_close(ops.spmm(csr, form), matrix.astype(float) @ dense)


def test_unaligned_tensors_agree(backend):
    matrix, dense = sparse(9, 14), normal(14 * 8 + 1)
    assert_close(
        ops.spmm(matrix, backend.tensor(dense)[1:].view(14, 8)), matrix.astype(float) @ dense[1:].reshape(14, 8)
    )


def test_values_per_entry_follow_the_callers_order(backend):
    matrix = sparse(9, 14)
    mixed, order = shuffled(matrix)
    csr, weights = backend.csr(mixed), np.abs(normal(matrix.nnz))
    hidden, weight, prediction = normal(9, 3), normal(14, 3), backend.put(normal(9, 14))
    assert (host(csr.indices).tolist(), host(csr.values).tolist()) == (mixed.indices.tolist(), mixed.data.tolist())
    assert_close(
        ops.sampled_linear(hidden, weight, None, csr), (hidden.astype(float) @ weight.T)[stored(matrix)][order]
    )
    assert_close(csr.with_values(2 * csr.values).dense(), 2 * matrix.toarray())
    assert ops.masked_loss(prediction, csr, weights=weights[order]) == ops.masked_loss(
        prediction, matrix, weights=weights
    )


@pytest.mark.parametrize("rows", [[], [4, 0, 4, 8]])
@pytest.mark.parametrize("in_order", [True, False])
def test_take_and_dense(backend, rows, in_order):
    matrix = sparse(9, 14) if in_order else shuffled(sparse(9, 14))[0]
    csr = backend.csr(matrix)
    assert_close(csr.dense(rows), matrix.toarray()[rows])
    assert_close(csr.take(rows).dense(), matrix.toarray()[rows])
    assert host(csr.take(rows).indices).tolist() == matrix[rows].indices.tolist()
    with pytest.raises(IndexError):
        csr.take([9])


@pytest.mark.parametrize("place", [None, "cpu"])
def test_a_checked_matrix_is_its_own_copy(place):
    matrix = sparse(4, 5)
    csr, expected = ops.CSR(matrix, device=place), matrix.toarray()
    matrix.indices[:] = 10**6
    assert_close(csr.dense(), expected)


def test_a_torch_matrix_gets_its_gradient():
    matrix, dense = sparse(4, 5), torch.tensor(normal(5, 2))
    values = torch.tensor(matrix.data, requires_grad=True)
    ops.spmm(torch.sparse_csr_tensor(matrix.indptr, matrix.indices, values, (4, 5)), dense).sum().backward()
    assert_close(values.grad, dense.sum(1)[matrix.indices])


def test_mixed_devices_raise():
    with pytest.raises(InputError, match="different devices"):
        ops.spmm(ops.CSR(sparse(4, 5), device="cpu"), torch.zeros(5, 2, device="meta"))
