"""Synthetic ratings with a campaign in them."""

import functools

import numpy as np

from recproof.attacks import ATTACKS
from recproof.attacks.budget import profile_lengths
from recproof.data import demo

CLEAN = demo(600, 500, ratings=20_000)
RARE = np.flatnonzero((CLEAN.item_counts >= 3) & (CLEAN.item_counts <= 15))


@functools.cache
def attacked(attack="copy", targets=4, fakes=30):
    """The injected ratings and the targets, which are rarely rated."""
    chosen = RARE[:targets]
    profiles = ATTACKS.resolve(attack).fit(CLEAN).generate(chosen, profile_lengths(CLEAN, fakes, chosen), seed=0)
    return CLEAN.inject(profiles), chosen
