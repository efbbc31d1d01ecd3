import numpy as np
import pytest
import scipy.sparse as sp
import torch

from recproof import ops
from tests.ops.samples import DTYPES, assert_close, host, normal, sparse, stored


def test_worked_example(backend):
    pattern = sp.csr_array(np.array([[0, 0, 0], [1, 0, 1]]))
    layer = [[1, 1], [2, 3]], [[1, 0], [5, 5], [1, 1]], [10, 20, 30]
    assert host(ops.sampled_linear(*(backend.put(np.array(a)) for a in layer), pattern)).tolist() == [12, 35]


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize(
    ("rows", "cols", "width"), [(0, 3, 4), (3, 0, 4), (5, 6, 0), (23, 70, 1), (23, 70, 37), (40, 300, 256)]
)
def test_against_the_dense_layer(backend, rows, cols, width, dtype):
    pattern = sparse(rows, cols)
    hidden, weight, bias = normal(rows, width, dtype=dtype), normal(cols, width, seed=2, dtype=dtype), normal(cols)
    product = hidden.astype(float) @ weight.T
    layer = backend.put(hidden), backend.put(weight)
    assert_close(ops.sampled_linear(*layer, backend.put(bias), pattern), (product + bias)[stored(pattern)])
    assert_close(ops.sampled_linear(*layer, None, pattern), product[stored(pattern)])


def test_tables_beyond_the_cache_and_runs_of_empty_rows(cpu_level, poisoned_memory):
    pattern = sp.random_array((3000, 4000), density=2e-4, format="csr", rng=np.random.default_rng(0))
    hidden, weight, (rows, cols) = normal(3000, 135), normal(4000, 135, seed=2), pattern.tocoo().coords
    expected = (hidden[rows].astype(float) * weight[cols]).sum(1)
    assert_close(ops.sampled_linear(hidden, weight, None, pattern), expected)
    assert_close(ops.pair_dots(hidden, weight, rows, cols), expected)


def test_two_derivatives(backend):
    pattern = ops.CSR(sparse(4, 5, 0.4), device=backend.device)
    layer = [backend.tensor(normal(*shape, dtype=float), grad=True) for shape in [(4, 3), (5, 3), (5,)]]
    assert torch.autograd.gradcheck(lambda *layer: ops.sampled_linear(*layer, pattern), layer, fast_mode=True)
    assert torch.autograd.gradgradcheck(lambda *layer: ops.sampled_linear(*layer, pattern), layer, fast_mode=True)
