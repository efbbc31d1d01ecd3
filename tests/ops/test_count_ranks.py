import numpy as np
import pytest

from recproof.ops.count_ranks import count_ranks, count_ranks_scores
from recproof.protocols import to_numpy
from tests.ops.samples import DTYPES, normal, sparse, stored
from tests.ops.test_top_k import reference


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize(("users", "items", "width"), [(0, 5, 2), (3, 5, 0), (70, 101, 3), (5, 3200, 9), (2200, 8, 4)])
def test_against_counting(backend, users, items, width, dtype):
    left, right = np.round(normal(users, width, dtype=dtype)), np.round(normal(items, width, seed=2, dtype=dtype))
    right[3] = np.nan
    scores, seen = left @ right.T, sparse(users, items)
    targets = [4, 1, 3, 0] * (9 if users == 70 else 1)
    for exclude, barred in ((None, False), (backend.csr(seen), stored(seen)))[users > 1000 :]:
        others = np.where(np.eye(items, dtype=bool)[targets, None] | barred, np.nan, scores)
        bars = scores.T[targets, :, None]
        expected = np.where(np.isnan(bars[..., 0]), -1, (others > bars).sum(2)).T, (others == bars).sum(2).T
        *counted, top = count_ranks(backend.put(left), backend.put(right), targets, 6, exclude=exclude)
        np.testing.assert_array_equal(to_numpy(top), reference(scores, 6, None if exclude is None else seen)[0])
        for counts in (
            counted,
            count_ranks_scores(backend.put(scores), targets, exclude=exclude),
        ):
            np.testing.assert_array_equal([to_numpy(part) for part in counts], expected)


def test_equal_items_tie_despite_rounding(backend):
    factors = normal(20, 100), np.repeat(normal(1, 100), 50, axis=0)
    above, tied, _ = count_ranks(*map(backend.put, factors), [0, 49])
    assert (above == 0).all()
    assert (tied == 49).all()


def test_infinite_scores(backend):
    above, tied = count_ranks_scores(backend.put(np.array([[np.inf, -np.inf, np.inf, 0, -np.inf]])), [0, 1, 3])
    assert (above.tolist(), tied.tolist()) == ([[0, -1, 2]], [[1, 0, 0]])


@pytest.mark.parametrize("target", [-1, 3])
def test_a_target_out_of_range_raises(backend, target):
    with pytest.raises(IndexError):
        count_ranks_scores(backend.put(normal(2, 3)), [target])
