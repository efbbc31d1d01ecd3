"""A defense in front of a group recommender, where an account acts through its vote as well as its ratings."""

from typing import NamedTuple

import numpy as np

from recproof.data import Ratings
from recproof.errors import InputError
from recproof.protocols import Defense, Model, trusted


class Electorate(NamedTuple):
    """`voters` masks the accounts that the defense keeps. The model and both sets of ratings have only their rows."""

    voters: np.ndarray
    model: Model
    ratings: Ratings
    trusted: Ratings  # What still counts as a member's own opinion of an item.


def defend(defense: Defense, model: Model, ratings: Ratings) -> Electorate:
    """Fit `model` without the accounts that `defense` accuses or leaves no rating of. Both are prepared."""
    defended = defense.apply(ratings)
    kept, flags = trusted(ratings, defended), defense.flags()
    voters = (kept.user_counts > 0) | (ratings.user_counts == 0)
    if flags is not None:
        voters &= ~flags
    if not voters.any():
        raise InputError(f"the defense removes every account of {ratings.name}")
    if not voters.all():
        ratings, defended, kept = (part.select_users(voters) for part in (ratings, defended, kept))
    return Electorate(voters, defense.train(model, ratings, defended), ratings, kept)
