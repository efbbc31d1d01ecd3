"""The search for groups of accounts that act together, signal by signal."""

import dataclasses
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from recproof.data import Ratings
from recproof.detectors.signals.bursts import Timeline
from recproof.detectors.signals.evidence import Group, Marks, extremes
from recproof.detectors.signals.excess import excess
from recproof.detectors.signals.lockstep import lockstep
from recproof.detectors.signals.unusual_raters import unusual_raters
from recproof.ops.transpose import transpose

# What a group of each signal did.
SIGNALS = {
    "lockstep": "accounts that all {gave} the items {items}",
    "unusual raters": "unusual accounts that all {gave} item {items}",
    "burst": "accounts that {gave} item {items} in one burst",
    "excess": "accounts that {gave} item {items}, far more than its other ratings explain",
}
_ROUNDS = 4  # Of the search for lockstep, while it finds more.


class Sign(NamedTuple):
    signal: str
    top: bool
    wide: bool
    group: Group

    def describe(self, ratings: Ratings) -> str:
        levels = ("the bottom rating", "the top rating"), ("low ratings", "high ratings")
        gave = "chose" if ratings.scale.implicit else f"gave {levels[self.wide][self.top]} to"
        items = ", ".join(np.sort(ratings.items[self.group.items]))
        return f"one of {len(self.group.users):,} " + SIGNALS[self.signal].format(gave=gave, items=items)


def find_campaigns(ratings: Ratings, unusual: list[NDArray[np.bool_]], threshold: float) -> list[Sign]:
    """Every group with any surprise, in ratings on 1..5. `unusual` has a mask of accounts for each way of being so.

    The signals that name their accounts exactly go first, and those of a group beyond `threshold` are then set aside.
    So a large campaign neither hides a small one nor makes suspects of the real raters of its items.
    """
    search = _Search(ratings, threshold)
    for _ in range(_ROUNDS):
        if not search.exact("lockstep", lockstep):
            break
    search.exact("unusual raters", partial(_widest, unusual, threshold))
    # Some of a campaign may look usual, and be left behind on the item that gave the others away.
    exposed = [sign for sign in search.signs if len(sign.group.items) == 1 and sign.group.surprise >= threshold]
    rest = search.run("excess", lambda marks: excess(marks, [s.group.items[0] for s in exposed if s.top == marks.top]))
    return [*search.signs, *_one_way([*_bursts(search), *rest])]


class _Search:
    def __init__(self, ratings: Ratings, threshold: float) -> None:
        self.threshold, self.times = threshold, ratings.timestamps
        self.signs: list[Sign] = []
        self.marks: list[Marks] = []
        self._look_at(dataclasses.replace(ratings, timestamps=None, weights=None, criteria={}))

    def run(self, signal: str, find: Callable[[Marks], list[Group]]) -> list[Sign]:
        return [Sign(signal, marks.top, marks.wide, group) for marks in self.marks for group in find(marks)]

    def exact(self, signal: str, find: Callable[[Marks], list[Group]]) -> bool:
        """Run a signal, and set aside the accounts that it is sure of. Whether there were any."""
        sure = np.zeros(self.ratings.shape[0], bool)
        for sign in sorted(self.run(signal, find), key=lambda sign: -sign.group.surprise):
            # Where a stronger group explains most of this one, the next round judges the rest.
            if sure[sign.group.users].mean() <= 0.5:
                self.signs.append(sign)
                sure[sign.group.users] |= sign.group.surprise >= self.threshold
        if sure.any():
            kept, self.marks = ~sure[self.ratings.rows], []
            self.times = None if self.times is None else self.times[kept]
            self._look_at(self.ratings.keep(kept))
        return bool(sure.any())

    def _look_at(self, ratings: Ratings) -> None:
        self.ratings, values, raters = ratings, ratings.matrix.data, transpose(ratings)
        for top in True, False:
            one, two = (np.count_nonzero(extremes(values, top, wide)) for wide in (False, True))
            self.marks += [Marks(ratings, top, wide, raters) for wide, new in ((False, one), (True, two - one)) if new]


def _widest(unusual: list[NDArray[np.bool_]], threshold: float, marks: Marks) -> list[Group]:
    """For each item, the largest group of unusual raters beyond `threshold`, or else the most surprising.

    Setting aside only the most unusual of a campaign would leave too few to convict the rest.
    """
    groups = [group for accounts in unusual for group in unusual_raters(marks, accounts)]
    groups.sort(key=lambda group: (min(group.surprise, threshold), len(group.users), group.surprise))
    return list({group.items[0]: group for group in groups}.values())


def _bursts(search: _Search) -> Iterator[Sign]:
    if search.times is not None and not search.ratings.scale.implicit:
        timeline = Timeline(search.ratings, search.times)
        yield from search.run("burst", lambda marks: timeline.bursts(marks.top, marks.wide))


def _one_way(signs: list[Sign]) -> list[Sign]:
    """For each item, each signal's strongest sign at the end of the scale that has the strongest of all.

    Fake bottom ratings make an item's real top ratings look too many, and the other way round.
    """
    ranked = sorted(signs, key=lambda sign: sign.group.surprise)
    ends = {sign.group.items[0]: sign.top for sign in ranked}
    agreeing = (sign for sign in ranked if sign.top == ends[sign.group.items[0]])
    return list({(sign.signal, sign.group.items[0]): sign for sign in agreeing}.values())
