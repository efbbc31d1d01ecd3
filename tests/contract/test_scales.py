"""Every registered method works on each kind of scale, and gives the same on an affine copy of it."""

from functools import cache

import numpy as np
import pytest

from recproof.attacks import ATTACKS
from recproof.data import Scale, load
from recproof.defenses import DEFENSES
from recproof.detectors import DETECTORS
from tests.contract.test_methods import EVERY, RATINGS, output

HALF_STARS, CONTINUOUS = Scale(0.5, 5, 0.5), Scale(-10, 10, None)
COPIES = {HALF_STARS: Scale(-19, -1, 2), CONTINUOUS: Scale(0, 160, None)}


@cache
def ratings_on(scale):
    """The same opinions on any scale, read as a user's would be. The finest steps are exact in float32."""
    share = ((RATINGS.matrix.data - 1) / 4 + np.random.default_rng(0).uniform(-0.12, 0.12, RATINGS.nnz)).clip(0, 1)
    values = scale.round(scale.low + np.rint(share * 4096) / 4096 * (scale.high - scale.low))
    ratings = load(RATINGS.to_frame().assign(rating=values))
    assert (ratings.scale, ratings.shape, ratings.nnz) == (scale, RATINGS.shape, RATINGS.nnz)
    return ratings


@pytest.mark.parametrize(("registry", "name"), EVERY)
def test_any_scale(registry, name):
    method = registry.tiny(name)
    for scale in (HALF_STARS, Scale(0, 10, 1), Scale(0, 100, 1), CONTINUOUS):
        made = output(registry, method.prepared(1), ratings_on(scale))
        if registry is DETECTORS:  # The users whose labels it learned have no score.
            assert np.isfinite(made[0][24:]).all()
        else:
            assert all(part is None or np.isfinite(part).all() for part in made)
        if registry is ATTACKS:
            np.testing.assert_allclose(scale.standard.round(made[-1]), made[-1], atol=1e-6)
        if registry is DEFENSES:
            assert (np.abs(made[-1] - 3) <= 2).all()
        if scale in COPIES:
            copied = output(registry, method.prepared(1), ratings_on(COPIES[scale]))
            np.testing.assert_equal(copied[0], made[0])
            for ours, theirs in zip(made[1:], copied[1:], strict=True):
                np.testing.assert_allclose(theirs, ours, atol=1e-6)
