import numpy as np
import pytest
import torch

from recproof import ops
from tests.ops.dense_losses import FORMS, leaves, reference
from tests.ops.samples import DTYPES, assert_close, normal, sparse


def compare(backend, target, width, dtype=np.float32, **options):
    batch, cols = len(options.get("rows", range(target.shape[0]))), target.shape[1]
    layer = normal(batch, width, dtype=dtype), normal(cols, width, seed=2, dtype=dtype) / 8, normal(cols, dtype=dtype)
    exact, given = leaves(*layer), [backend.tensor(array, grad=True) for array in layer]
    expected = reference(exact[0] @ exact[1].T + exact[2], target, **options)
    loss = ops.masked_linear_loss(*given, target, **options)
    (3 * expected).backward()
    (3 * loss).backward()
    assert_close(loss, expected)
    assert_close(ops.masked_linear_loss(*map(backend.put, layer), target, **options), expected)
    for found, wanted in zip(given, exact, strict=True):
        assert_close(found.grad, wanted.grad)


@pytest.mark.parametrize(("kind", "activation"), FORMS)
def test_each_loss(backend, kind, activation):
    compare(backend, sparse(7, 40) / 5, 12, kind=kind, activation=activation)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize(
    ("rows", "cols", "width"), [(0, 4, 4), (4, 0, 4), (5, 6, 0), (40, 9, 1), (40, 70, 37), (6, 90, 260), (3, 2200, 4)]
)
def test_shapes(backend, rows, cols, width, dtype):
    compare(backend, sparse(rows, cols), width, dtype)


@pytest.mark.parametrize(("count", "reduction"), [(5, "mean"), (1100, "sum")])
def test_weights_and_rows(backend, count, reduction):
    target, rows = sparse(12, 40), np.random.default_rng(0).integers(12, size=count)
    compare(backend, target, 8, weights=np.abs(normal(target.nnz)), rows=rows, reduction=reduction)


@pytest.mark.parametrize("trained", [(True, True), (True, False), (False, True)])
def test_gradcheck_without_a_bias(backend, trained):
    target = sparse(3, 4, 0.5)
    layer = [backend.tensor(normal(rows, 2, dtype=float), grad) for rows, grad in zip((3, 4), trained, strict=True)]
    assert torch.autograd.gradcheck(lambda *layer: ops.masked_linear_loss(*layer, None, target), layer)
