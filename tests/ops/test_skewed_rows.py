"""The CUDA kernels cut long rows into pieces. One row here holds half of the entries, and minibatches repeat it."""

import numpy as np
import pytest
import scipy.sparse as sp

from recproof import ops
from tests.ops import test_masked_linear_loss
from tests.ops.dense_losses import leaves, reference
from tests.ops.samples import assert_close, host, normal, sparse

MATRIX = sparse(40, 1100, 0.025)
FULL = 20
BATCHES = {
    "all": None,
    "once": np.array([3, 0, FULL, 0, 7]),
    "more than expected": np.array([FULL] * 7 + [0]),
    "only empty": np.array([0, 0]),
}


@pytest.mark.parametrize("rows", [*BATCHES.values(), np.arange(2100) % 40], ids=[*BATCHES, "three chunks"])
def test_spmm(backend, rows):
    dense = normal(1100, 4)
    found = ops.spmm(backend.csr(MATRIX), backend.put(dense), rows=None if rows is None else backend.put(rows))
    assert_close(found, (MATRIX if rows is None else MATRIX[rows]).astype(float) @ dense)


@pytest.mark.parametrize("batch", BATCHES)
def test_the_losses(backend, batch):
    options = {} if BATCHES[batch] is None else {"rows": BATCHES[batch]}
    test_masked_linear_loss.compare(backend, MATRIX, 4, reduction="sum", **options)
    scores = normal(len(options.get("rows", range(40))), 1100)
    (exact,), given = leaves(scores), backend.tensor(scores, grad=True)
    losses = (
        reference(exact, MATRIX, reduction="sum", **options),
        ops.masked_loss(given, MATRIX, reduction="sum", **options),
    )
    sum(loss.cpu() for loss in losses).backward()
    assert_close(losses[1], losses[0])
    assert_close(given.grad, exact.grad)


@pytest.mark.parametrize("density", [0, 0.2])
def test_the_linear_loss_of_an_item_that_everyone_rates(backend, density):
    target = sparse(600, 6, density, skewed=density > 0)
    test_masked_linear_loss.compare(backend, target, 4, weights=np.abs(normal(target.nnz)), reduction="sum")


def test_pairs_in_no_order_with_half_on_one_row(backend):
    rng = np.random.default_rng(0)
    rows, cols = rng.integers(300, size=1500) * rng.integers(2, size=1500), rng.integers(9, size=1500)
    values, dense = normal(1500), normal(9, 4)
    found = ops.pair_spmm(*map(backend.put, (values, dense, rows, cols)), 300)
    assert_close(found, sp.coo_array((values.astype(float), (rows, cols)), (300, 9)) @ dense)


def test_a_few_users_get_the_predictions_that_they_get_among_many(backend):
    """Several blocks share a user's items unless the users alone fill the card."""
    matrix, users = sparse(12, 700, 0.3), np.array([4, 0])
    expected = ops.knn_predict(matrix.astype(np.float32), np.resize(users, 270), k=3, items=np.arange(690, 700))
    found = host(ops.knn_predict(backend.csr(matrix), backend.put(users), k=3))
    np.testing.assert_allclose(found[:, 690:], expected[:2], rtol=1e-5)
    items = np.array([699, 0, 256, 255, 512])
    np.testing.assert_array_equal(host(ops.knn_predict(backend.csr(matrix), users, k=3, items=items)), found[:, items])


@pytest.mark.parametrize(
    ("name", "call"),
    [
        ("rows", lambda matrix, table: ops.spmm(matrix, table, rows=[0, 40])),
        ("rows", lambda matrix, table: ops.pair_dots(table, table[:5], [[1100]], [[0]])),
        ("cols", lambda matrix, table: ops.pair_dots(table, table[:5], [5], [5])),
        ("rows", lambda matrix, table: ops.pair_spmm([1.0], table, [3], [3], 3)),
        ("cols", lambda matrix, table: ops.pair_spmm([1.0], table, [0], [2**32], 3)),
        ("users", lambda matrix, table: ops.knn_predict(matrix, [40])),
        ("items", lambda matrix, table: ops.knn_predict(matrix, pairs=([0], [-1]))),
    ],
)
def test_numbers_from_the_host_are_checked_before_they_reach_a_card(backend, name, call):
    with pytest.raises(IndexError, match=f"a number in {name} is out of range"):
        call(ops.CSR(MATRIX, backend.device), backend.tensor(normal(1100, 4)))
