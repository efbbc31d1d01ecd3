import itertools

import numpy as np
import pytest
import torch

from recproof import ops
from recproof.errors import InputError
from tests.ops.samples import DTYPES, assert_close, host


def masses(sources, count, dtype=float):
    return np.moveaxis(np.random.default_rng(0).dirichlet([1, 1, 1], (sources, count)), 2, 0)[:2].astype(dtype)


def enumerated(reliable, noisy, rule):
    """Intersects every choice of one focal set per source: 1 is reliable, 2 noisy, 3 either and 0 empty."""
    given = {1: reliable.astype(float), 2: noisy.astype(float), 3: 1 - reliable.astype(float) - noisy}
    fused = np.zeros((4, reliable.shape[1]))
    for sets in itertools.product(given, repeat=len(reliable)):
        fused[np.bitwise_and.reduce([3, *sets])] += np.prod([given[s][j] for j, s in enumerate(sets)], axis=0)
    r, n, u = fused[1:] / (1 - fused[0]) if rule == "dempster" else (*fused[1:3], fused[3] + fused[0])
    return r, n, u, r + u / 2, fused[0]


def test_worked_example(backend):
    given = backend.put(np.array([[0.3], [0.1], [0.4]])), backend.put(np.array([[0], [0.7], [0.2]]))
    assert [float(x[0]) for x in ops.combine_evidence(*given)] == pytest.approx(
        [0.3274, 0.573, 0.0996, 0.3772, 0.438], abs=5e-5
    )
    assert float(ops.combine_evidence(*given, rule="yager").confidence[0]) == pytest.approx(0.431)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("rule", ["dempster", "yager"])
@pytest.mark.parametrize(("sources", "count"), [(0, 3), (2, 0), (1, 5), (3, 300), (5, 37)])
def test_against_enumeration(backend, sources, count, rule, dtype):
    given = masses(sources, count, dtype)
    for found, expected in zip(
        ops.combine_evidence(*map(backend.put, given), rule=rule), enumerated(*given, rule), strict=True
    ):
        assert host(found).dtype == dtype
        assert_close(found, expected)


@pytest.mark.parametrize("rule", ["dempster", "yager"])
def test_total_conflict_is_ignorance(backend, rule):
    given = backend.tensor([[1.0], [0]], grad=True), backend.tensor([[0.0], [1]], grad=True)
    combined = ops.combine_evidence(*given, rule=rule)
    assert [x.item() for x in combined] == [0, 0, 1, 0.5, 1]
    assert all(grad.isfinite().all() for grad in torch.autograd.grad(sum(combined), given))


@pytest.mark.parametrize("rule", ["dempster", "yager"])
def test_gradcheck(backend, rule):
    given = [backend.tensor(array, grad=True) for array in masses(3, 2)]
    assert torch.autograd.gradcheck(lambda *given: tuple(ops.combine_evidence(*given, rule=rule)), given)


@pytest.mark.parametrize("bad", [(-0.1, 0), (0, -0.1), (0.6, 0.5), (np.nan, 0), (0, np.nan), (np.inf, 0)])
def test_bad_masses_never_give_a_number(backend, bad):
    given = [backend.put(np.array([[0.2, value]])) for value in bad]
    if backend.name in ("baseline", "v3", "v4"):
        with pytest.raises(InputError, match="must not exceed 1"):
            ops.combine_evidence(*given)
    else:
        assert [np.isnan(host(x)).tolist() for x in ops.combine_evidence(*given)] == [[False, True]] * 5
