"""Other ways to look at the criteria that stand beside the overall rating."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from recproof.data.ratings import Ratings
from recproof.data.synthetic import demo


def filled_criteria(ratings: Ratings) -> list[str]:
    """The names of the criteria that hold at least one rating."""
    return [name for name, values in ratings.criteria.items() if not np.isnan(values).all()]


def stack_criteria(ratings: Ratings) -> NDArray[np.float32]:
    """Filled criteria x stored ratings, NaN where empty."""
    return np.stack([ratings.criteria[name] for name in filled_criteria(ratings)])


def criterion_ratings(ratings: Ratings, name: str) -> Ratings:
    """One criterion as ratings of its own, on the same users and items, without its empty cells."""
    values = ratings.criteria[name]
    return replace(ratings, criteria={}).with_values(values).keep(~np.isnan(values))


def criteria_mean(ratings: Ratings) -> NDArray[np.float32]:
    """For each stored rating, the mean of its filled criteria, or the rating itself where all are empty."""
    criteria = stack_criteria(ratings)
    filled = (~np.isnan(criteria)).sum(axis=0)
    return np.where(filled, np.nansum(criteria, axis=0) / np.maximum(filled, 1), ratings.matrix.data).astype(np.float32)


def with_demo_criteria(source: Any) -> Any:
    """`source` as it is, except that "demo" becomes synthetic ratings with four criteria, by 400 users of 500 items."""
    return demo(400, 500, 18_000, criteria=4) if isinstance(source, str) and source == "demo" else source
