"""Accounts that give the same extreme ratings to the same items."""

import math

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from recproof.detectors.signals.evidence import CROWD, Group, Marks, binomial_surprise, extremes, poisson_surprise
from recproof.ops.overlaps import overlaps
from recproof.ops.transpose import transpose

LEAST_USERS = 5
MOST_ITEMS = 12
LEAST_LIFT = 2.5  # Of the pair of items from which a set grows.
STAYING = 0.6  # The share of a set's accounts that must have marked an item for it to join.
CERTAIN = 30  # The surprise beyond which a pair gains no precedence.
PAIRED = 100  # Only so many of an account's marks are paired up, which keeps the time linear.
_MOST_RATE = 0.85
_CROWD_RATES = 0.95, 0.6  # To which the rate rises in a crowd: for two items, and for more.
_TASTE = 1.25  # So much likelier than by chance is each mark of a real audience.
_PATIENCE = 5  # A set of so many items that has never been surprising grows no further.
_VOTERS = 50  # About so many of a set's accounts choose its next item.
_BATCH_CELLS = 1 << 23


def lockstep(marks: Marks) -> list[Group]:
    """Sets of items with the accounts that marked all of them. Its surprise is the lesser of two.

    One is that of so many accounts, given how many ratings each account and each item has marked, less the log of the
    number of sets of that size. Sequels pass that test, but their audiences fray: many rate most of a series, or rate
    it all and not every part alike. So the other is that of so few near misses, who rated two thirds of the set and
    some of it on that side of the scale, if each became a member at the rate at which this data's ratings are marked
    (at least a quarter; for two items, its cube root).

    Where the marks span two levels, liking a whole series is common: the rate is at least a half, and two items prove
    nothing.
    """
    search = _Search(marks)
    seeds, step = search.seeds(), max(1, _BATCH_CELLS // sum(marks.ratings.shape))
    groups = [group for start in range(0, len(seeds), step) for group in search.grow(seeds[start : start + step])]
    return list({np.sort(group.items).tobytes(): group for group in sorted(groups, key=lambda g: g.surprise)}.values())


class _Search:
    def __init__(self, marks: Marks) -> None:
        self.marks, self.shares = marks, marks.item_counts / max(marks.by_user.nnz, 1)
        self.degrees, self.degree_counts = np.unique(marks.user_counts, return_counts=True)

    def seeds(self) -> NDArray[np.int64]:
        """Each item with its closest partner, if they are marked together far more often than chance.

        The closest come first. By surprise alone, the large audiences of a large file would crowd out a small campaign.
        """
        paired, degrees = _rarest(self.marks), self.degrees.clip(max=PAIRED)
        shares = np.diff(paired.indptr) / max(paired.nnz, 1)
        levels = shares * np.sqrt(self.degree_counts @ (degrees * (degrees - 1.0)))
        pairs = overlaps(paired, LEAST_USERS, levels * np.sqrt(LEAST_LIFT)).tocoo()
        merit = poisson_surprise(pairs.data, levels[pairs.row] * levels[pairs.col]).clip(max=CERTAIN)
        merit *= pairs.data / np.sqrt(self.shares[pairs.row] * self.shares[pairs.col])
        best = np.zeros(len(shares))
        for ends in pairs.row, pairs.col:
            np.maximum.at(best, ends, merit)
        chosen = np.flatnonzero((merit == best[pairs.row]) | (merit == best[pairs.col]))
        chosen = chosen[np.argsort(-merit[chosen], kind="stable")[: 2 * math.isqrt(len(shares))]]
        return np.column_stack([pairs.row[chosen], pairs.col[chosen]]).astype(np.int64)

    def grow(self, sets: NDArray[np.int64]) -> list[Group]:
        """To each set add the item that most of its accounts marked, the rarest of equals, while most of them stay."""
        paths: list[list[Group]] = [[] for _ in sets]
        growing, tallies = np.arange(len(sets)), np.zeros((3, len(sets), len(self.marks.user_counts)), np.uint8)
        self._tally(tallies, sets[:, 0])
        while len(sets):
            self._tally(tallies, sets[:, -1])
            (rated, leaned, marked), size = tallies, sets.shape[1]
            owner, users = np.divmod(np.flatnonzero(marked == size), marked.shape[1])
            counts = np.bincount(owner, minlength=len(sets))
            near = np.count_nonzero((rated >= max(2, math.ceil(2 * size / 3))) & (leaned > 0), axis=1)
            alone = binomial_surprise(counts, near, self._rate(size, near))
            for number in np.flatnonzero(alone > 1):
                surprise = min(alone[number], self._together(counts[number], sets[number]))
                paths[growing[number]].append(Group(users[owner == number], sets[number], surprise))
            hopeful = [size < (MOST_ITEMS if paths[number] else _PATIENCE) for number in growing]
            if not any(hopeful):
                break
            items, shares = self._favorites(sets, owner, users, counts)
            go_on = hopeful & (shares >= STAYING) & (shares * counts >= LEAST_USERS)
            sets = np.column_stack([sets, items])[go_on]
            growing, tallies = growing[go_on], tallies.compress(go_on, axis=1)
        return [group for group in map(_whole, filter(None, paths)) if group.surprise > 0]

    def _tally(self, tallies: NDArray[np.uint8], items: np.ndarray) -> None:
        """Count one more item for each set: who rated it, who did so in that half of the scale, and who marked it."""
        cells = self.marks.raters[items].tocoo()
        places = cells.row * np.int64(tallies.shape[2]) + cells.col
        steps = True, extremes(cells.data, self.marks.top, wide=True), self.marks.among(cells.data)
        for tally, step in zip(tallies, steps, strict=True):
            tally.reshape(-1)[places] += step

    def _favorites(
        self, sets: np.ndarray, owner: np.ndarray, users: np.ndarray, counts: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """For each set, the further item that most of its `users` marked, and their share."""
        votes = np.arange(len(users)) % -(-counts // _VOTERS)[owner] == 0
        voters = np.bincount(owner[votes], minlength=len(sets))
        layout = users[votes].astype(np.int32), np.r_[0, voters.cumsum()].astype(np.int32)
        shape = len(sets), len(self.marks.user_counts)
        ballots = csr_array((np.ones(voters.sum(), np.float32), *layout), shape=shape)
        tally = (ballots @ self.marks.by_user).toarray()
        np.put_along_axis(tally, sets, 0, axis=1)
        items = np.argmax(tally - self.shares.astype(np.float32), axis=1)
        return items, tally[np.arange(len(sets)), items] / np.maximum(voters, 1)

    def _rate(self, size: int, near: np.ndarray) -> float | np.ndarray:
        """The share of a real set's audience, its members and `near` misses, that are members."""
        rate = max(self.marks.share, 0.5 if self.marks.wide else 0.25)
        if size == 2:
            rate = 1.0 if self.marks.wide else np.cbrt(rate)
        elif rate > _MOST_RATE:  # With no values to differ in, a large audience can be close to whole; a small one not.
            return _MOST_RATE - self.marks.ratings.scale.implicit * 25 / (100 + near)
        crowded = 1 - (1 - rate) * CROWD / np.maximum(near, CROWD)
        return np.maximum(rate, np.minimum(crowded, _CROWD_RATES[size > 2]))

    def _together(self, members: int, items: np.ndarray) -> float:
        expected = self.degree_counts @ np.outer(self.degrees, _TASTE * self.shares[items]).clip(max=1).prod(axis=1)
        return float(poisson_surprise(members, expected)) - math.log10(math.comb(len(self.shares), len(items)))


def _rarest(marks: Marks) -> csr_array:
    """Items x users, with only the `PAIRED` marks of each user that are on the least marked items."""
    if marks.user_counts.max(initial=0) <= PAIRED:
        return marks.by_item
    order = np.argsort(marks.item_counts, kind="stable")
    by_user = transpose(marks.by_item[order])
    ends = np.repeat(by_user.indptr[:-1] + PAIRED, marks.user_counts)
    by_user.data[np.arange(by_user.nnz, dtype=ends.dtype) >= ends] = 0
    by_user.eliminate_zeros()
    return transpose(by_user)[np.argsort(order)]


def _whole(path: list[Group]) -> Group:
    """Of the steps about as large as the most surprising, the longest set of those accounts that stayed the longest.

    An item more sheds bystanders, until it begins to shed members who lack some shared filler.
    """
    best = max(path, key=lambda group: group.surprise)
    alike = [group for group in reversed(path) if 0.9 <= len(group.users) / len(best.users) <= 1.1]
    sizes = [len(group.users) for group in alike]
    return max(alike, key=lambda group: sizes.count(len(group.users)))._replace(surprise=best.surprise)
