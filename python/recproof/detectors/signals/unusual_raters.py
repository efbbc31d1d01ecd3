"""Items on which unusual accounts agree."""

import numpy as np
from numpy.typing import NDArray

from recproof.data import Ratings
from recproof.detectors.averages import item_means
from recproof.detectors.signals.evidence import Group, binomial_surprise, habits, poisson_surprise, raters, row

LEAST_USERS = 5


def unusual_raters(ratings: Ratings, marked: NDArray[np.bool_], unusual: NDArray[np.bool_]) -> list[Group]:
    """Items to which too many of the `unusual` users gave a `marked` rating, each with those users.

    The surprise is the lesser of two, less the log of the number of items that enough of them marked. One is that of
    so many marks, were theirs spread as the others' are, or evenly. The other is that of so few of them rating the item
    otherwise, given their habits and the share of the others who marked it.
    """
    theirs, columns, items = unusual[ratings.rows], ratings.matrix.indices, ratings.shape[1]
    hits, trials, other_hits = (
        np.bincount(columns[m], minlength=items) for m in (theirs & marked, theirs, ~theirs & marked)
    )
    tested = np.flatnonzero(hits >= LEAST_USERS)
    if not len(tested):
        return []
    habit = item_means(ratings, theirs * habits(ratings, marked)) * ratings.item_counts / np.maximum(trials, 1)
    # An item that few others rated may simply deserve its marks, so it starts well above their habits.
    rates = np.maximum(habit, (other_hits + 4 * np.sqrt(habit)) / (ratings.item_counts - trials + 4))
    expected = hits.sum() * np.maximum(other_hits / max(other_hits.sum(), 1), 1 / items)
    surprise = np.minimum(poisson_surprise(hits, expected), binomial_surprise(hits, trials, rates)) - np.log10(
        len(tested)
    )
    markers = raters(ratings.keep(theirs & marked))
    return [Group(row(markers, item), np.array([item]), float(surprise[item])) for item in tested if surprise[item] > 0]
