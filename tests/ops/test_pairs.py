import numpy as np
import pytest
import torch

from recproof import ops
from recproof.errors import InputError
from tests.ops.samples import DTYPES, assert_close, host, normal


def cells(shape, rows=70, cols=9):
    """Runs of one row, as a batch has them, and many repeats."""
    rng = np.random.default_rng(0)
    return np.sort(rng.integers(rows, size=shape)), rng.integers(cols, size=shape).astype(np.int32)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize(
    ("shape", "width"), [((0,), 4), ((5,), 0), ((1,), 1), ((3, 45), 7), ((70,), 64), ((33,), 150), ((1100,), 2)]
)
def test_against_gathered_rows(backend, shape, width, dtype):
    (rows, cols), put = cells(shape), backend.put
    left, right, values = normal(70, width, dtype=dtype), normal(9, width, seed=2, dtype=dtype), normal(*shape, seed=3)
    dots = ops.pair_dots(put(left), put(right), put(rows), put(cols))
    assert_close(dots, (left[rows].astype(float) * right[cols]).sum(-1))
    sums = np.zeros((70, width))
    np.add.at(sums, rows, values[..., None].astype(float) * right[cols])
    assert_close(ops.pair_spmm(put(values), put(right), put(rows), put(cols), 70), sums)


@pytest.mark.parametrize("size", [0, 1e-30, 1e15])
def test_sums_keep_their_precision_at_any_size(backend, size):
    zeros = backend.put(np.zeros(300, np.int32))
    dense = np.float32([[3, -1e-3]])
    found = ops.pair_spmm(backend.put(np.full(300, size, np.float32)), backend.put(dense), zeros, zeros, 1)
    np.testing.assert_allclose(host(found), 300 * size * dense, rtol=1e-5)


@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_a_sum_that_is_not_finite_shows(backend, bad):
    values, index = backend.put(np.float32([1, bad])), backend.put(np.arange(2))
    assert not np.isfinite(host(ops.pair_spmm(values, backend.put(normal(2, 3)), index, index, 2))[1]).any()


def test_gradients_of_both_orders(device):
    rows, cols = (torch.tensor(index, device=device) for index in cells((2, 6), 4, 3))
    left, right, values = (
        torch.tensor(normal(*shape, dtype=float), device=device, requires_grad=True)
        for shape in [(4, 2), (3, 2), (2, 6)]
    )
    for check in (torch.autograd.gradcheck, torch.autograd.gradgradcheck):
        assert check(lambda a, b: ops.pair_dots(a, b, rows, cols), (left, right))
        assert check(lambda v, b: ops.pair_spmm(v, b, rows, cols, 4), (values, right))


@pytest.mark.parametrize(("row", "col"), [(-1, 0), (2, 0), (0, 3), (0, 2**32)])
def test_numbers_out_of_range_raise(row, col):
    with pytest.raises(IndexError, match="out of range"):
        ops.pair_dots(normal(2, 4), normal(3, 4), [0, row], [0, col])
    with pytest.raises(IndexError, match="out of range"):
        ops.pair_spmm([1, 1], normal(3, 4), [0, row], [0, col], 2)


def test_mixed_shapes_raise():
    with pytest.raises(InputError, match="right must have shape"):
        ops.pair_dots(normal(2, 4), normal(3, 5), [0], [0])
    with pytest.raises(InputError, match="cols must have shape"):
        ops.pair_dots(normal(2, 4), normal(3, 4), [0], np.zeros(2, np.int32))
    with pytest.raises(InputError, match="values must have shape"):
        ops.pair_spmm([1, 1], normal(3, 4), [0], [0], 2)
    with pytest.raises(InputError, match="integers"):
        ops.pair_spmm([1], normal(3, 4), [0.5], [0], 2)
