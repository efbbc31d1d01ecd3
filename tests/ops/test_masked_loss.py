import numpy as np
import pytest
import scipy.sparse as sp
import torch

from recproof import ops
from recproof.errors import InputError
from tests.ops.dense_losses import FORMS, leaves, reference
from tests.ops.samples import DTYPES, assert_close, host, normal, sparse, stored


def compare(backend, prediction, target, **options):
    (exact,), given = leaves(prediction), backend.tensor(prediction, grad=True)
    expected, loss = reference(exact, target, **options), ops.masked_loss(given, target, **options)
    (3 * expected).backward()
    (3 * loss).backward()
    assert loss.dtype == given.dtype
    assert_close(loss, expected)
    assert_close(given.grad, exact.grad)


def test_worked_example(backend):
    target = sp.csr_array(([4.0, 0.0], [0, 2], [0, 0, 2]), (2, 3))
    prediction = backend.put(np.array([[1, 1, 1], [2, 3, 1]], np.float32))
    assert float(ops.masked_loss(prediction, target)) == (4 + 1) / 2
    assert float(ops.masked_loss(prediction, target, unobserved_weight=0.5)) == (4 + 1 + 0.5 * 12) / (2 + 0.5 * 4)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("unobserved_weight", [0, 0.3])
@pytest.mark.parametrize(("kind", "activation"), FORMS)
def test_each_loss(backend, kind, activation, unobserved_weight, dtype):
    target = sparse(6, 70, dtype=dtype) / 5
    prediction = 3 * normal(6, 70, dtype=dtype)
    compare(backend, prediction, target, kind=kind, activation=activation, unobserved_weight=unobserved_weight)


@pytest.mark.parametrize("unobserved_weight", [0, 1])
@pytest.mark.parametrize(("rows", "cols", "density"), [(0, 4, 1), (4, 0, 1), (3, 5, 0), (3, 5, 1), (5, 2501, 0.1)])
def test_empty_full_and_long_rows(backend, rows, cols, density, unobserved_weight):
    target = sparse(rows, cols, density, skewed=0 < density < 1)
    compare(backend, normal(rows, cols), target, unobserved_weight=unobserved_weight)


@pytest.mark.parametrize("reduction", ["mean", "sum"])
def test_weights_and_rows(backend, reduction):
    target = sparse(12, 41)
    options = {"weights": np.abs(normal(target.nnz)), "rows": np.array([6, 0, 11, 6, 3]), "reduction": reduction}
    compare(backend, normal(5, 41), target, unobserved_weight=0.1, **options)


def test_extreme_logits_stay_finite(backend):
    target = sp.csr_array(([0.0, 1, 0, 1, 1], range(5), [0, 5]), (1, 5))
    compare(backend, np.array([[-1e4, -200, 90, 1e4, 0]], np.float32), target, kind="bce")
    assert_close(
        ops.masked_loss(backend.put(np.full((1, 1), -20, np.float32)), target[:, :1], kind="bce"), 2.0611536e-9
    )


def test_a_perfect_prediction_has_no_loss(backend):
    target = sparse(9, 50)
    assert float(ops.masked_loss(backend.put(target.toarray()), target, unobserved_weight=0.5)) == 0


@pytest.mark.parametrize(("kind", "activation"), FORMS)
def test_nan_counts_only_where_it_has_weight(backend, kind, activation):
    target = sparse(5, 9)
    prediction = backend.tensor(np.where(stored(target), np.float32(1), np.nan), grad=True)
    ops.masked_loss(prediction, target, kind=kind, activation=activation).backward()
    assert np.isfinite(host(prediction.grad)).all()
    assert ops.masked_loss(prediction, target, kind=kind, activation=activation, unobserved_weight=1).isnan()


def test_gradcheck(backend):
    target, prediction = sparse(3, 4, 0.5), backend.tensor(normal(3, 4, dtype=float), grad=True)
    assert torch.autograd.gradcheck(
        lambda p: ops.masked_loss(p, target, kind="huber", unobserved_weight=0.2), prediction
    )


def test_a_second_derivative_raises():
    (prediction,) = leaves(normal(3, 4))
    (grad,) = torch.autograd.grad(ops.masked_loss(prediction, sparse(3, 4)), prediction, create_graph=True)
    with pytest.raises(RuntimeError, match="differentiated only once"):
        (grad.sum() + prediction.sum()).backward()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"kind": "l2"}, "kind must be one of"),
        ({"reduction": "none"}, "reduction must be one of"),
        ({"kind": "bce", "activation": "relu"}, "its own sigmoid"),
        ({"unobserved_weight": -1}, "a finite number from 0"),
        ({"weights": np.ones(2)}, "weights must have shape"),
        ({"weights": torch.ones(12, requires_grad=True)}, "detach"),
        ({"rows": [0]}, r"prediction must have shape \(1, 4\)"),
    ],
)
def test_bad_options_raise(options, message):
    with pytest.raises(InputError, match=message):
        ops.masked_loss(normal(3, 4), sparse(3, 4, 1, skewed=False), **options)
