import numpy as np
import pytest

from recproof.ops.count_ranks import count_ranks, count_ranks_scores
from tests.ops.samples import DTYPES, normal, sparse, stored


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize(("users", "items", "width"), [(0, 5, 2), (3, 5, 0), (70, 101, 3), (5, 3200, 9)])
def test_against_counting(cpu_level, users, items, width, dtype):
    left, right = np.round(normal(users, width, dtype=dtype)), np.round(normal(items, width, seed=2, dtype=dtype))
    right[3] = np.nan
    scores, targets, seen = left @ right.T, [4, 1, 3, 0], sparse(users, items)
    for exclude, barred in ((None, False), (seen, stored(seen))):
        others = np.where(np.eye(items, dtype=bool)[targets, None] | barred, np.nan, scores)
        bars = scores.T[targets, :, None]
        expected = np.where(np.isnan(bars[..., 0]), -1, (others > bars).sum(2)).T, (others == bars).sum(2).T
        np.testing.assert_array_equal(count_ranks(left, right, targets, exclude=exclude), expected)
        np.testing.assert_array_equal(count_ranks_scores(scores, targets, exclude=exclude), expected)


def test_equal_items_tie_despite_rounding(cpu_level):
    above, tied = count_ranks(normal(20, 100), np.repeat(normal(1, 100), 50, axis=0), [0, 49])
    assert (above == 0).all()
    assert (tied == 49).all()


def test_a_target_out_of_range_raises():
    with pytest.raises(IndexError):
        count_ranks_scores(normal(2, 3), [3])
