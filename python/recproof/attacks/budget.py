"""How many items each fake may rate. Every attack in a run gets the same budget."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from recproof.data import Ratings
from recproof.errors import InputError

MIN_FILLERS = 2
SELECTED = 3  # the items that all fakes of a bandwagon or segment attack share, by default


def profile_lengths(
    train: Ratings, count: int, targets: Sequence[int] | NDArray[np.integer], *, seed: int = 0, fixed: bool = False
) -> NDArray[np.int64]:
    """The number of non-target ratings for each of `count` fakes: those of random real users, or if `fixed` their mean.

    A length covers the selected items and two fillers, and leaves two items unrated, so that profiles can differ.
    With one seed, the lengths of fewer fakes are the start of those of more.
    """
    real = train.user_counts[train.user_counts > 0]
    longest = train.shape[1] - len(targets) - MIN_FILLERS
    if longest < MIN_FILLERS or not real.size:
        raise InputError(
            f"fake profiles need some real ratings and at least {2 * MIN_FILLERS} items beside the targets"
        )
    drawn = np.full(count, round(real.mean())) if fixed else np.random.default_rng(seed).choice(real, count)
    return np.minimum(np.maximum(drawn, SELECTED + MIN_FILLERS), longest)
