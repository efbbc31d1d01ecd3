import numpy as np
import pytest
from numpy.testing import assert_array_equal

from recproof.data.blocks import BLOCK, compress, count_codes, count_values, gather, in_double


@pytest.mark.parametrize("count", [0, 5, BLOCK, 2 * BLOCK + 7])
def test_blocks_agree_with_whole_arrays(count):
    rng = np.random.default_rng(count)
    codes, mask = rng.integers(9, size=count, dtype=np.int32), rng.random(count) < 0.8
    offsets = np.sort([0, 0, min(BLOCK, count), count, *rng.integers(count + 1, size=50)])
    assert_array_equal(gather(np.arange(9) * 2, codes), codes * 2)
    assert_array_equal(count_codes(codes, 10), np.bincount(codes, minlength=10))
    assert_array_equal(in_double(np.sqrt, codes), np.sqrt(codes).astype(np.float32))
    for values in np.where(mask, codes / 2, np.nan).astype(np.float32), rng.random(count, np.float32):
        assert_array_equal(count_values(values), np.unique(values, return_counts=True))
    kept, before = compress(mask, [codes], offsets)
    assert_array_equal(kept, codes[mask])
    assert_array_equal(before, np.append(0, mask.cumsum())[offsets])
