"""The one affine map between a data set's rating scale and the 1..5 that every method works in."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from recproof.data.blocks import in_double
from recproof.errors import InputError

MAX_STEPS = 2000  # a finer grid than -10..10 in hundredths counts as continuous


@dataclass(frozen=True)
class Scale:
    """Ratings from `low` to `high` in steps of `step` (None: continuous).

    `low == high` is implicit feedback. Its one value maps to 5, and the unrounded inverse keeps the order of scores.
    """

    low: float = 1.0
    high: float = 5.0
    step: float | None = 1.0

    def __post_init__(self) -> None:
        if not (np.isfinite([self.low, self.high]).all() and self.low <= self.high):
            raise InputError(f"a scale needs finite ends with low <= high, not ({self.low}, {self.high})")
        if self.step is not None and not self.implicit:
            steps = (self.high - self.low) / self.step if self.step > 0 else 0
            if steps < 0.5 or abs(steps - round(steps)) > 1e-3:
                raise InputError(f"steps of {self.step} do not lead from {self.low} to {self.high}")

    @classmethod
    def infer(cls, values: ArrayLike, bounds: tuple[float, float] | None = None) -> Self:
        """The coarsest even grid through `values` (NaN ignored), between `bounds` or else their extremes."""
        levels = np.unique(np.asarray(values, dtype=np.float32))
        levels = levels[~np.isnan(levels)]
        if bounds is None:
            if not levels.size:
                raise InputError("there are no ratings to take a scale from")
            bounds = float(str(levels[0])), float(str(levels[-1]))  # the shortest decimal: 0.1, not 0.10000000149
        scale = cls(float(bounds[0]), float(bounds[1]), None)
        if scale.implicit or levels.size > MAX_STEPS + 1:
            return scale
        position = (levels.astype(np.float64) - scale.low) / scale._span
        counts = np.arange(1, MAX_STEPS + 1)
        for share in position:
            counts = counts[np.abs(counts * share - np.rint(counts * share)) <= counts * scale._tolerance]
        return cls(scale.low, scale.high, scale._span / int(counts[0])) if counts.size else scale

    @property
    def implicit(self) -> bool:
        return self.low == self.high

    @property
    def standard(self) -> "Scale":
        """This scale as methods see it: 1..5 with as many steps."""
        if self.implicit:
            return Scale(5.0, 5.0, None)
        return Scale(1.0, 5.0, None if self.step is None else 4 / self._steps)

    @property
    def unit(self) -> float:
        """The length on this scale of one point of 1..5; it converts errors and shifts."""
        return self._span / 4

    def to_standard(self, values: ArrayLike) -> NDArray[np.float32]:
        """Map to 1..5. Values on the steps land exactly on its steps, so that every affine copy of a scale agrees."""

        def mapped(block: NDArray[np.float64]) -> NDArray[np.float64]:
            share = (block - self.high) / self._span + 1
            if self.step is not None and not self.implicit:
                snapped = np.rint(share * self._steps) / self._steps
                share = np.where(np.abs(share - snapped) <= self._tolerance, snapped, share)
            return 1 + 4 * share

        return in_double(mapped, values)

    def from_standard(self, values: ArrayLike, *, rounded: bool = True) -> NDArray[np.float32]:
        """Map back from 1..5: to the nearest legal rating, or with `rounded=False` neither rounded nor clipped."""
        finish = self._nearest if rounded else np.asarray
        return in_double(lambda block: finish(self.high + (block - 5) * self.unit), values)

    def round(self, values: ArrayLike) -> NDArray[np.float32]:
        """The nearest legal rating to each value on this scale. NaN stays NaN."""
        return in_double(self._nearest, values)

    def _nearest(self, values: NDArray[np.float64]) -> NDArray[np.float64]:
        legal = values.clip(self.low, self.high)
        if self.step is None or self.implicit:
            return legal
        steps = np.rint((legal - self.low) * (self._steps / self._span))
        return (self.low * (self._steps - steps) + self.high * steps) / self._steps

    def __str__(self) -> str:
        if self.implicit:
            return "implicit feedback"
        return f"{self.low:g} to {self.high:g}" + (" continuous" if self.step is None else f" by {self.step:g}")

    @property
    def _span(self) -> float:
        return self.high - self.low or 1.0

    @property
    def _steps(self) -> int:
        return round(self._span / (self.step or self._span))

    @property
    def _tolerance(self) -> float:
        """How far float32 can move a rating, as a share of the span."""
        return 2.0**-22 * max(abs(self.low), abs(self.high)) / self._span


def find_outlier(levels: NDArray[np.float32], counts: NDArray[np.int64]) -> float | None:
    """A value that a wide gap parts from most ratings, given their sorted distinct values and how often each occurs.

    The gap must exceed the span of the rest if it cuts off under 1% of the ratings, and otherwise three spans.
    Among very few distinct values only a gap of fifty spans counts.
    """
    for sign in (1, -1) if len(levels) > 1 else ():
        values = sign * levels[::sign].astype(np.float64)
        share = np.cumsum(counts[::sign])[:-1] / counts.sum()  # of the ratings before each gap
        first = np.searchsorted(share, 0.01)
        span, distinct = values[:-1] - values[first], np.arange(len(share)) - first + 1
        span = np.where(distinct > 1, span, np.where(values[:-1] == 0, np.inf, np.abs(values[:-1])))
        allowed = np.where((share > 0.99) & (distinct >= 3), 1, np.where(distinct >= 4, 3, 50))
        wide = (share > 0.5) & (np.diff(values) > allowed * span)
        if wide.any():
            return float(sign * values[wide.argmax() + 1])
    return None
