from collections import Counter

import numpy as np
import pytest
from scipy import stats

from recproof.errors import InputError
from recproof.ops.subsets import sample_each


def test_each_subset_is_distinct_and_inside_its_pool(cpu_level):
    rng = np.random.default_rng(0)
    pools = rng.integers(60, size=300)
    sizes = rng.integers(pools, endpoint=True)
    subsets = np.split(sample_each(rng, pools, sizes), sizes.cumsum()[:-1])
    for pool, size, subset in zip(pools, sizes, subsets, strict=True):
        assert len(subset) == len(set(subset) & set(range(pool))) == size


def test_all_subsets_are_equally_likely():
    drawn = sample_each(np.random.default_rng(0), 6, np.full(20_000, 3)).reshape(-1, 3)
    counts = Counter(map(frozenset, drawn.tolist()))
    assert len(counts) == 20
    assert stats.chisquare(list(counts.values())).pvalue > 0.001


@pytest.mark.parametrize(("pools", "sizes"), [(3, [4]), (3, [-1]), (2**31, [1]), ([3, 3], [1]), (3.5, [1])])
def test_impossible_sizes_are_refused(pools, sizes):
    with pytest.raises(InputError):
        sample_each(np.random.default_rng(0), pools, sizes)
