"""Items on which unusual accounts agree."""

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, logit

from recproof.detectors.signals.evidence import CROWD, Group, Marks, binomial_surprise, poisson_surprise
from recproof.ops.sums import column_sums

LEAST_USERS = 5
_TASTE = 2  # So many times its share of the marks can an item get from those whose taste it suits.
_TELLING = 20  # Among fewer accounts, a shared taste may not show.
AGREEING = 0.75, 0.9  # The least share of an item's unusual raters; the second is for two levels, or a crowd.


def unusual_raters(marks: Marks, unusual: NDArray[np.bool_]) -> list[Group]:
    """Items that too many of the `unusual` users marked, each with those users.

    The surprise is the lesser of two, less the log of the number of items that enough of them marked, and less 1 for
    marks on two levels. One is that of so many marks, were theirs spread as the others' are, or evenly. The other is
    that of so few of them rating the item otherwise. A real niche may love an item, so that is judged by their habits
    and by its other raters; but accounts that have nothing else in common are no niche, and get the usual rate.
    """
    theirs = marks.ratings.select_users(unusual).matrix
    marked, (own, other) = marks.among(theirs.data), (habit[unusual] for habit in marks.habits)
    hits = column_sums(theirs, None, marked)
    if not (tests := np.count_nonzero(hits >= LEAST_USERS)):
        return []
    trials, other_hits = column_sums(theirs), marks.item_counts - hits
    many, allowance = _crowding(hits, other_hits, _TASTE), np.log10(tests) + marks.wide
    habits = column_sums(theirs, own, marked) + column_sums(theirs, other, ~marked)
    agreeing, groups = np.take(AGREEING, marks.wide | (trials > CROWD)), []
    for item in np.flatnonzero((hits >= np.maximum(LEAST_USERS, agreeing * trials)) & (many > allowance)):
        users, habit = np.extract(unusual[marks.markers(item)], marks.markers(item)), habits[item] / trials[item]
        # An item that few others rated may simply deserve its marks, so it starts well above their habits.
        deserved = (other_hits[item] + 4 * np.sqrt(habit)) / (marks.ratings.item_counts[item] - trials[item] + 4)
        rate = max(habit, expit(logit(deserved) + min(logit(habit) - logit(marks.share), 0) / 2))
        if rate > marks.share and len(users) >= _TELLING and not _niche(marks, users, item):
            rate = marks.share
        surprise = min(many[item], float(binomial_surprise(hits[item], trials[item], rate))) - allowance
        bystanders = (trials[item] - hits[item]) * rate / (1 - rate)
        groups.append(Group(users, np.array([item]), surprise, 1 - bystanders / hits[item]))
    return [group for group in groups if group.surprise > 0]


def _crowding(counts: np.ndarray, others: np.ndarray, times: float = 1) -> NDArray[np.float64]:
    """By item, the surprise of `counts`, given so many `times` their share of the `others`, or of an even spread."""
    return poisson_surprise(counts, times * counts.sum() * np.maximum(others / max(others.sum(), 1), 1 / len(counts)))


def _niche(marks: Marks, users: np.ndarray, item: np.integer) -> bool:
    """Whether these users also crowd on some other item, or rate too little to tell."""
    ratings = marks.ratings
    counts = np.bincount(ratings.matrix.indices[ratings.entries(users)[0]], minlength=ratings.shape[1])
    counts[item] = 0
    strongest = _crowding(counts, ratings.item_counts - counts).max() - np.log10(len(counts))
    return bool(counts.sum() < LEAST_USERS * len(users) or strongest > 1)
