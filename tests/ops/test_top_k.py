import numpy as np
import pytest
import scipy.sparse as sp
import torch

from recproof import ops
from recproof.errors import InputError
from tests.ops.samples import DTYPES, assert_close, host, normal, sparse, stored


def reference(scores, k, exclude=None):
    scores = np.where(np.isnan(scores) if exclude is None else np.isnan(scores) | stored(exclude), -np.inf, scores)
    scores = np.pad(scores, [(0, 0), (0, k)], constant_values=-np.inf)
    indices = np.argsort(-scores, axis=1, kind="stable")[:, :k]
    best = np.take_along_axis(scores, indices, 1)
    return np.where(best == -np.inf, -1, indices), best


def assert_ranking(found, expected):
    assert host(found[0]).dtype == np.int64
    np.testing.assert_array_equal(host(found[0]), expected[0])
    np.testing.assert_array_equal(host(found[1]), expected[1])


def test_worked_example(backend):
    scores = np.array([[1, 7, np.nan, 7, 9, -np.inf], [0, -0.0, 0, np.inf, -1, -2]], np.float32)
    exclude = sp.csr_array(([0.0], [4], [0, 1, 1]), (2, 6))
    indices, best = ops.top_k_scores(backend.put(scores), 4, exclude=exclude)
    assert host(indices).tolist() == [[1, 3, 0, -1], [3, 0, 1, 2]]
    assert host(best).tolist() == [[7, 7, 1, -np.inf], [np.inf, 0, 0, 0]]


# Small whole factors make every product exact, and ties common.
@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize(
    ("users", "items", "width", "k"),
    [
        (0, 5, 3, 2),
        (3, 0, 3, 2),
        (3, 5, 0, 2),
        (3, 5, 3, 0),
        (5, 7, 1, 40),
        (70, 300, 20, 10),
        (17, 600, 37, 33),
        (35, 3300, 4, 5),
        (3, 400, 8, 100),
        (1, 17000, 4, 7),
        (1, 17001, 37, 7),
        (2, 200, 140, 70),
    ],
)
def test_against_sorting(backend, users, items, width, k, dtype):
    left, right = (
        np.round(2 * normal(users, width, dtype=dtype)),
        np.round(2 * normal(items, width, seed=2, dtype=dtype)),
    )
    scores = left @ right.T
    for exclude in (None, sparse(users, items, 0.3)):
        expected = reference(scores, k, exclude)
        assert_ranking(ops.top_k(backend.put(left), backend.put(right), k, exclude=exclude), expected)
        assert_ranking(ops.top_k_scores(backend.put(scores), k, exclude=exclude), expected)


def test_real_valued_factors(backend):
    users, items = normal(20, 64), normal(500, 64, seed=2)
    items[7] = np.nan
    indices, scores = ops.top_k(backend.put(users), backend.put(items), 10)
    expected = reference(users.astype(float) @ items.T, 10)
    np.testing.assert_array_equal(host(indices), expected[0])
    assert_close(scores, expected[1])


def test_items_beyond_the_cache(cpu_level):
    users, items = np.round(2 * normal(20, 70)), np.round(2 * normal(12_001, 70, seed=2))
    items[-3], items[-5] = 9 * users[0], np.nan
    exclude = sparse(20, 12_001, 0.1)
    assert_ranking(ops.top_k(users, items, 5, exclude=exclude), reference(users @ items.T, 5, exclude))


def test_ascending_scores(backend):
    scores = np.arange(1500, dtype=np.float32)[None]
    assert_ranking(ops.top_k_scores(backend.put(scores), 40), reference(scores, 40))


def test_scores_carry_gradients(device):
    exclude = sparse(3, 6, 0.3)
    factors = [torch.tensor(normal(n, 2, seed=n, dtype=float), device=device, requires_grad=True) for n in (3, 6)]
    for rank in (
        lambda u, v: ops.top_k(u, v, 4, exclude=exclude),
        lambda u, v: ops.top_k_scores(u @ v.T, 4, exclude=exclude),
    ):
        assert torch.autograd.gradcheck(lambda *factors, rank=rank: rank(*factors)[1].clamp(min=-1e3), factors)


def test_bad_arguments_raise():
    with pytest.raises(InputError, match="item_factors must have shape"):
        ops.top_k(normal(3, 2), normal(4, 3), 1)
    with pytest.raises(InputError, match=r"exclude must have shape \(3, 4\)"):
        ops.top_k_scores(normal(3, 4), 1, exclude=sparse(4, 4))
    with pytest.raises(InputError, match="k must be a whole number"):
        ops.top_k_scores(normal(3, 4), -1)
