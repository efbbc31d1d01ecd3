"""Many samples without replacement at once, on the CPU."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from recproof.errors import InputError
from recproof.ops._space import NUMPY, launch_on_cpu


def sample_each(rng: np.random.Generator, pools: Any, sizes: Any) -> NDArray[np.int64]:
    """For each size in turn, so many distinct numbers below its pool, uniformly (Floyd's method); all in one array.

    `pools` is one number, or one for each size.
    """
    sizes = NUMPY.integers(sizes, "sizes")
    pools = NUMPY.integers(pools, "pools", sizes.shape if np.ndim(pools) else ())
    if ((sizes < 0) | (sizes > pools) | (pools >= 2**31)).any():
        raise InputError("sizes must be from 0 to their pools, which must be below 2**31")
    offsets = np.append(0, sizes.cumsum())
    last = np.arange(offsets[-1]) + np.repeat(pools - offsets[1:], sizes)
    draws = rng.integers(last, endpoint=True)
    launch_on_cpu("settle_subsets", offsets, len(sizes), last, int(pools.max(initial=0)), draws)
    return draws
