"""Accounts that give the same extreme ratings to the same items."""

import math
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from recproof.data import Ratings
from recproof.detectors.signals.evidence import Group, binomial_surprise, poisson_surprise, raters, row
from recproof.ops.overlaps import overlaps

LEAST_USERS = 5
MOST_ITEMS = 12
LEAST_LIFT = 2.5  # Of the pair of items from which a set grows.
STAYING = 0.6  # The share of a set's accounts that must have marked an item for it to join.
SEEDS = 200
CERTAIN = 30  # The surprise beyond which a pair gains no precedence.


def lockstep(ratings: Ratings, marked: NDArray[np.bool_], wide: bool = False) -> list[Group]:
    """Sets of items with the accounts that gave all of them a `marked` rating. Its surprise is the lesser of two.

    One is that of so many accounts, given how many ratings each account and each item has marked, less the log of the
    number of sets of that size. Sequels pass that test, but their audiences fray: many rate most of a series, or rate
    it all and not every part alike. So the other is that of so few such near misses, if a near miss became a member
    at the rate at which this data's ratings are marked (at least a quarter; for two items, its cube root).

    Where the marks span two levels, `wide`, liking a whole series is common: the rate is at least a half, and two
    items prove nothing.
    """
    search = _Search(ratings, marked, wide)
    groups: list[Group] = []
    uses = np.zeros(ratings.shape[1], int)
    for first, second in search.seeds():
        if uses[first] + uses[second] < 2:
            path = list(search.grow(first, second))
            best = max(path, key=lambda group: group.surprise)
            # A longer set of nearly the same accounts names more of their items, and fewer bystanders.
            whole = [group for group in path if len(group.users) >= 0.9 * len(best.users)][-1]
            groups.append(whole._replace(surprise=best.surprise))
            uses[whole.items] += 1
            if len(groups) == SEEDS:
                break
    return [group for group in groups if group.surprise > 0]


class _Search:
    def __init__(self, ratings: Ratings, marked: NDArray[np.bool_], wide: bool) -> None:
        self.marks = ratings.keep(marked)
        self.markers, self.raters = raters(self.marks), raters(ratings)
        self.shares = self.marks.item_counts / max(self.marks.nnz, 1)
        self.degrees, self.degree_counts = np.unique(self.marks.user_counts, return_counts=True)
        rate = max(self.marks.nnz / max(ratings.nnz, 1), 0.5 if wide else 0.25)
        self.pair_rate, self.set_rate = 1.0 if wide else np.cbrt(rate), min(rate, 0.85)

    def seeds(self) -> Iterator[tuple[int, int]]:
        """Pairs of items that are marked together far more often than chance, the closest of the certain ones first.

        By surprise alone, the many large audiences of a large file would crowd out a small campaign.
        """
        levels = self.shares * np.sqrt(self.degree_counts @ (self.degrees * (self.degrees - 1.0)))
        pairs = overlaps(self.markers, LEAST_USERS, levels * np.sqrt(LEAST_LIFT)).tocoo()
        surprise = poisson_surprise(pairs.data, levels[pairs.row] * levels[pairs.col])
        closeness = pairs.data / np.sqrt(self.shares[pairs.row] * self.shares[pairs.col])
        order = np.argsort(-closeness * surprise.clip(max=CERTAIN), kind="stable")[: 500 * SEEDS]
        return zip(pairs.row[order].tolist(), pairs.col[order].tolist(), strict=True)

    def grow(self, first: int, second: int) -> Iterator[Group]:
        """Add the item that most of the accounts marked, the rarest of equals, for as long as most of them stay."""
        items, users = [first], row(self.markers, first)
        rated = np.bincount(row(self.raters, first), minlength=self.marks.shape[0])
        item = second
        while True:
            items.append(item)
            users = np.intersect1d(users, row(self.markers, item), assume_unique=True)
            rated[row(self.raters, item)] += 1
            near = int(np.count_nonzero(rated >= max(2, 2 * len(items) / 3)))
            yield Group(users, np.array(items), self._surprise(len(users), items, near))
            counts = np.bincount(self.marks.matrix.indices[self.marks.entries(users)[0]], minlength=len(self.shares))
            counts[items] = 0
            item = int(np.argmax(counts - self.shares))
            if counts[item] < max(LEAST_USERS, STAYING * len(users)) or len(items) == MOST_ITEMS:
                return

    def _surprise(self, members: int, items: list[int], near: int) -> float:
        expected = self.degree_counts @ np.outer(self.degrees, self.shares[items]).clip(max=1).prod(axis=1)
        together = poisson_surprise(members, expected) - math.log10(math.comb(len(self.shares), len(items)))
        alone = binomial_surprise(members, near, self.pair_rate if len(items) == 2 else self.set_rate)
        return float(min(together, alone))
