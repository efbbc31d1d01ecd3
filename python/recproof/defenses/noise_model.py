"""How true ratings come about and how they get corrupted, with every rate learned from the corrupted ratings.

Arrays with a value per level and rating are levels x ratings, so that each operation runs along the long axis.
"""

import numpy as np

from recproof.ops import causes
from recproof.ops.causes import Batch, Explanation

CHANGES = ("uniform", "flip", "to top", "to bottom")
AFFINITY_BINS = 40

_HABIT_PRIOR = 8.0  # A user's habits count for half after this many ratings.
_STRAY_KNOTS = (0, 0.05, 0.15, 0.35, 0.6)  # Quantiles of affinity. The stray rate is linear between, and 0 above.
_LEAST_RATE, _MOST_RATE, _MOST_CHANGED, _MOST_STRAY = 0.002, 0.48, 0.8, 0.9
_RATE_COST = 30.0  # An exponential prior on each rate of change: noise that the data do not demand is not assumed.
_STRAY_COST = 20.0
_STEPS = 2


class NoiseModel:
    """The true level follows an ordinal logit on the signal, tilted toward the levels that its user favors.

    It is then changed in one of the `CHANGES` ways, each at its own rate. Or the rating is a stray: a top rating with
    no opinion behind it, at a rate that depends on how unlikely its user was to rate that item at all.
    """

    def __init__(self, level_counts: np.ndarray) -> None:
        self.levels = levels = len(level_counts)
        same = np.eye(levels)
        ways = [(1 - same) / (levels - 1), same[::-1], same[[-1] * levels], same[[0] * levels]]
        self.shifts = (np.stack(ways) - same).astype(np.float32)  # Way x true level x given level.
        centers, hats = (np.arange(AFFINITY_BINS) + 0.5) / AFFINITY_BINS, np.eye(len(_STRAY_KNOTS))[:-1]
        self.hats = np.array([np.interp(centers, _STRAY_KNOTS, hat) for hat in hats], np.float32)

        below = np.cumsum(level_counts + 0.5)[:-1] / (level_counts + 0.5).sum()
        cuts = 1.25 * np.log(below / (1 - below))
        # The start and the bounds of: the first cut, the log gaps, the slope, the habits' power, the two sets of rates.
        parts = [
            (cuts[:1], -30, 30),
            (np.log(np.diff(cuts)), -9, 3),
            ([2], 0, 12),
            ([0.7], 0, 1.5),
            ([0.02] * len(CHANGES), _LEAST_RATE, _MOST_RATE),
            ([0] * len(hats), 0, _MOST_STRAY),
        ]
        sizes = [len(start) for start, _, _ in parts]
        self.ends = np.cumsum(sizes)[:-1]
        self.low, self.high = (np.repeat([part[end] for part in parts], sizes) for end in (1, 2))
        self.cost = np.repeat([0, 0, 0, 0, _RATE_COST, _STRAY_COST], sizes)
        self._set(np.concatenate([start for start, _, _ in parts]))

    def explain(self, batch: Batch) -> Explanation:
        return causes.explain(batch, self._for_kernel())

    def fit(self, batch: Batch, weights: np.ndarray, stride: int) -> None:
        """Climb the weighted likelihood of each `stride`-th rating by a few steps of projected Fisher scoring."""
        habits = np.ascontiguousarray(causes.habits(batch, self._for_kernel())[:, ::stride])
        sample = batch.level[::stride], batch.signal[::stride], batch.affinity[::stride], habits, weights[::stride]
        height, scores = self._likelihood(*sample)
        for _ in range(_STEPS):
            start, slope = self.parameters, scores.sum(axis=1, dtype=np.float64) - self.cost
            free = ((start > self.low) | (slope > 0)) & ((start < self.high) | (slope < 0))
            information = (scores @ scores.T + np.diag(1 + 10 * self.cost))[np.ix_(free, free)]
            step = np.zeros_like(start)
            step[free] = np.linalg.solve(information, slope[free])
            for length in 1, 0.3, 0.1:
                self._set(start + length * step)
                reached, scores = self._likelihood(*sample)
                if reached >= height:
                    height = reached
                    break
            else:
                self._set(start)
                return

    def _set(self, parameters: np.ndarray) -> None:
        self.parameters = np.clip(parameters, self.low, self.high)
        rates = np.split(self.parameters, self.ends)[4]
        rates *= min(1, _MOST_CHANGED / rates.sum())
        first, gaps, self.slope, self.power, self.rates, self.strays = np.split(
            self.parameters.astype(np.float32), self.ends
        )
        self.gaps = np.exp(gaps)
        self.cuts = np.cumsum(np.concatenate([first, self.gaps]))
        self.channel = np.eye(self.levels, dtype=np.float32) + np.tensordot(self.rates, self.shifts, 1)

    def _ordinal(self, signal: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The probability of each level, and of lying below each cut."""
        below = np.empty((self.levels + 1, len(signal)), np.float32)
        below[0], below[-1] = 0, 1
        odds = np.exp(np.clip(self.slope * signal, -30, 30)) * np.exp(-self.cuts)[:, None]
        np.divide(1, 1 + odds, out=below[1:-1])
        return below[1:] - below[:-1] + 1e-6, below[1:-1]

    def _for_kernel(self) -> causes.Parameters:
        strays = self.strays @ self.hats
        return causes.Parameters(self.cuts, self.channel, strays, self.slope.item(), self.power.item(), _HABIT_PRIOR)

    def _likelihood(
        self, level: np.ndarray, signal: np.ndarray, affinity: np.ndarray, habits: np.ndarray, weights: np.ndarray
    ) -> tuple[float, np.ndarray]:
        """The log posterior, and each rating's gradient of its log likelihood: parameters x ratings."""
        ordinal, below = self._ordinal(signal)
        true = ordinal * np.exp(self.power * habits)
        true *= 1 / true.sum(axis=0)
        joint = true * self.channel.take(level, axis=1)
        hats, top = self.hats.take(affinity, axis=1), level == self.levels - 1
        stray, opinion = self.strays @ hats, joint.sum(axis=0)
        total = (1 - stray) * opinion + stray * top
        share = weights * (1 - stray) / total
        by_logit = (joint - true * opinion) * share
        by_ordinal = by_logit / ordinal
        by_cut = (by_ordinal[:-1] - by_ordinal[1:]) * below * (1 - below)
        from_cut = np.triu(np.ones((len(below), len(below)), np.float32)) @ by_cut
        scores = [
            from_cut[:1],
            from_cut[1:] * self.gaps[:, None],
            -from_cut[:1] * signal,
            (by_logit * habits).sum(axis=0, keepdims=True),
            [(true * shift.take(level, axis=1)).sum(axis=0) * share for shift in self.shifts],
            hats * (weights * (top - opinion) / total),
        ]
        height = (weights * np.log(total)).sum(dtype=np.float64) - self.cost @ self.parameters
        return float(height), np.concatenate(scores)
