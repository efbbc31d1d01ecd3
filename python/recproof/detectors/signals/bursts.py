"""Items that get a sudden run of extreme ratings, unlike what came before and after."""

import numpy as np
from numpy.typing import NDArray

from recproof.data import Ratings
from recproof.detectors.signals.evidence import Group, binomial_surprise, extremes

SHORTEST = 8  # Ratings in a run.
SUDDEN = 5  # How many times faster than over the item's whole life they must come.
KEEN = 2  # How many times the item's usual odds of a mark a real crowd is granted.
PURE, PURE_ODDS = 0.85, 10  # The least share of marks in a burst, and the least multiple of the usual odds.
LEAST_BEFORE, SHARE_BEFORE = 5, 0.1  # Of the item's other ratings, those before the run. With fewer it is a release.

Places = NDArray[np.int64]


class Timeline:
    """The ratings by item, then by time. Times may be in any unit; a rating without one is left out."""

    def __init__(self, ratings: Ratings, times: NDArray[np.float64]) -> None:
        order = np.argsort(times)[: np.count_nonzero(~np.isnan(times))]
        columns = ratings.matrix.indices[order].astype(np.min_scalar_type(ratings.shape[1]))
        order = order[np.argsort(columns, kind="stable")]
        self.edges = np.r_[0, np.bincount(columns, minlength=ratings.shape[1]).cumsum()]
        self.users, self.values, self.times = ratings.rows[order], ratings.matrix.data[order], times[order]
        new = np.ones(len(order) + 1, bool)
        new[1:-1], new[self.edges] = self.times[1:] != self.times[:-1], True
        self.cuts = np.flatnonzero(new)
        self.items, self.starts, self.stops = self._sudden_runs()

    def bursts(self, top: bool, wide: bool) -> list[Group]:
        """For each item, the sudden run that is most surprisingly full of `extremes`, and those who gave them.

        A run is held against the item's earlier or its later ratings, whichever were marked more. The surprise is less
        the log of the number of items with a sudden run. One person's sitting adds a single rating to an item, and a
        real rush, however keen, brings other ratings with it.
        """
        marked = extremes(self.values, top, wide)
        totals = np.r_[np.int32(0), marked.cumsum(dtype=np.int32)]
        hits, lengths = totals[self.stops] - totals[self.starts], self.stops - self.starts
        runs = np.flatnonzero((hits >= PURE**2 * lengths) & (hits >= PURE * SHORTEST))
        rough = self._judge(totals, self.items[runs], self.starts[runs], self.stops[runs])[0]
        best = {self.items[run]: run for run in runs[np.argsort(rough)][np.count_nonzero(rough < 1.5) :]}
        if not best:
            return []
        items = np.array(list(best))
        starts, stops = self._whole(*np.transpose([self._extent(run, marked) for run in best.values()]))
        surprise, odds = self._judge(totals, items, starts, stops)
        surprise -= np.log10(len(np.unique(self.items)))
        hits = totals[stops] - totals[starts]
        misses = stops - starts - hits
        pure = hits >= misses * np.maximum(PURE / (1 - PURE), PURE_ODDS * odds)
        shares = (1 - (misses + 1) * odds / hits).clip(0)
        return [
            Group(self.users[starts[n] : stops[n]][marked[starts[n] : stops[n]]], items[[n]], surprise[n], shares[n])
            for n in np.flatnonzero(pure & (surprise > 0))
        ]

    def _judge(self, totals: np.ndarray, items: Places, starts: Places, stops: Places) -> tuple[np.ndarray, np.ndarray]:
        """The surprise of each run's marks, 0 for a release, and the odds of a mark outside it."""
        usual, first, last = (totals[-1] + 1) / (len(totals) + 1), self.edges[items], self.edges[items + 1]
        shares = [(totals[b] - totals[a] + 2 * usual) / (b - a + 2) for a, b in ((first, starts), (stops, last))]
        odds = 1 / (1 - np.maximum(*shares)) - 1
        surprise = binomial_surprise(totals[stops] - totals[starts], stops - starts, KEEN * odds / (1 + KEEN * odds))
        late = starts - first >= np.maximum(LEAST_BEFORE, SHARE_BEFORE * (starts - first + last - stops))
        return surprise * late, odds

    def _sudden_runs(self) -> tuple[Places, Places, Places]:
        """The items, starts and stops of those runs of 8, 16, ... ratings, a quarter apart, that came fast enough."""
        counts, length, found = np.diff(self.edges), SHORTEST, [np.empty((3, 0), np.int64)]
        while length < counts.max(initial=0):
            each = (-((length - counts) // (length // 4))).clip(0)
            items = np.repeat(np.arange(len(counts)), each)
            stops = self.edges[items + 1] - (np.cumsum(each)[items] - 1 - np.arange(len(items))) * (length // 4)
            lives = self.times.take(self.edges[1:] - 1) - self.times.take(self.edges[:-1], mode="clip")
            longest = lives * length / (SUDDEN * np.maximum(counts - length, 1))
            fast = self.times[stops - 1] - self.times[stops - length] < np.minimum(longest, lives / SUDDEN)[items]
            found.append(np.stack([items[fast], *self._whole(stops[fast] - length, stops[fast])]))
            length *= 2
        items, starts, stops = np.concatenate(found, axis=1)
        return items, starts, stops

    def _whole(self, starts: Places, stops: Places) -> tuple[Places, Places]:
        """Runs widened so that none parts an item's ratings of one time, whose order means nothing."""
        return self.cuts[np.searchsorted(self.cuts, starts, "right") - 1], self.cuts[np.searchsorted(self.cuts, stops)]

    def _extent(self, run: int, marked: NDArray[np.bool_]) -> tuple[int, int]:
        """A run with its ends moved to where the marks most likely begin and cease to come at its pace."""
        first, last = self.edges[self.items[run] : self.items[run] + 2]
        places = first + np.flatnonzero(marked[first:last])
        times, life = self.times[places], self.times[last - 1] - self.times[first]
        inside = np.flatnonzero((places >= self.starts[run]) & (places < self.stops[run]))
        low, middle, high = inside[np.arange(1, 4) * len(inside) // 4]
        slow = (len(places) - len(inside) + 1) / life
        fast = max((high - low) / max(times[high] - times[low], 1e-9 * life), SUDDEN * slow)
        gain = np.arange(len(places)) * np.log(fast / slow) - (fast - slow) * (times - times[middle])
        return places[np.argmin(gain[: middle + 1])], places[middle + np.argmax(gain[middle:])] + 1
