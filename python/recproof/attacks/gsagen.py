"""GSAGen (Wang et al. 2012): groups of fakes that share their targets and next to nothing else."""

from functools import cached_property
from typing import Any, Literal

import numpy as np
from scipy.sparse import csr_array

from recproof.attacks.profiles import assemble, distinct, item_moments, overall_moments
from recproof.data import Ratings
from recproof.data.criteria import criterion_ratings, filled_criteria
from recproof.protocols import Attack

_FREE, _FULL = -1, -2  # An item that no member of the attack group holds, and one that no other may take.


class GSAGen(Attack):
    """Every fake rates the same number of fillers, the mean of the budget.

    Within an attack group, `strict` fakes share no filler. Loose ones share at most two with each other fake, and a
    filler has at most two raters. When the items run out, another attack group opens; after `generate`, `groups` has
    each fake's group.

    A filler's rating is normal, with the mean and deviation of all ratings (`fillers="random"`) or of its item
    (`"average"`); `noise` scales the deviation. With `opposed`, two fakes that share two fillers rate them in
    opposite ways, which makes their correlation on those two -1.
    """

    strict: bool = False
    fillers: Literal["random", "average"] = "average"
    noise: float = 1.0
    opposed: bool = False

    fixed_length = True

    def __post_init__(self) -> None:
        self.require(self.noise >= 0, "noise cannot be negative")
        self.require(not (self.strict and self.opposed), "strict fakes share no fillers to rate in opposite ways")

    def _fit(self, train: Ratings) -> None:
        self.train, self.groups = train, np.empty(0, np.int64)
        self.moments = self._moments(train)
        self.__dict__.pop("_criterion_moments", None)

    def _generate(self, targets: np.ndarray, lengths: np.ndarray, rng: np.random.Generator) -> csr_array:
        count, items = len(lengths), self.shape[1]
        length = round(lengths.mean()) if count else 0
        pool = np.delete(np.arange(items), targets)
        self.groups = np.full(count, -1)

        def draw(fakes: np.ndarray, attempt: int) -> csr_array:
            # Fakes that came out equal to another are dealt again, in attack groups of their own.
            chosen, groups = deal(rng, len(fakes), len(pool), length, self.strict)
            self.groups[fakes] = groups + self.groups.max(initial=-1) + 1
            values = self._rate(self.moments, pool[chosen], rng)
            if self.opposed:
                self._oppose(chosen, groups, values)
            return assemble(items, (np.full(len(fakes), length), pool[chosen].ravel(), values.ravel()))

        return distinct(draw, count, self.train.scale)

    def criteria(self, profiles: csr_array, targets: np.ndarray, seed: int) -> dict[str, np.ndarray]:
        """The same fillers on every criterion, each drawn from its own statistics; targets repeat their rating."""
        rng, on_target = np.random.default_rng(seed), np.isin(profiles.indices, targets)
        return {
            name: np.where(
                on_target, profiles.data, self.scale.from_standard(self._rate(moments, profiles.indices, rng))
            )
            for name, moments in self._criterion_moments.items()
        }

    def diagnostics(self) -> dict[str, Any]:
        return {"attack_groups": len(np.unique(self.groups))}

    @cached_property
    def _criterion_moments(self) -> dict[str, np.ndarray]:
        return {name: self._moments(criterion_ratings(self.train, name)) for name in filled_criteria(self.train)}

    def _moments(self, ratings: Ratings) -> np.ndarray:
        """The fillers' means and deviations, 2 x items."""
        moments = item_moments(ratings) if self.fillers == "average" else overall_moments(ratings)
        return np.broadcast_to(np.reshape(moments, (2, -1)), (2, self.shape[1]))

    def _rate(self, moments: np.ndarray, items: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        means, deviations = moments[:, items]
        return self.train.scale.round(rng.normal(means, self.noise * deviations) + 1e-9)  # Halves go upward.

    def _oppose(self, chosen: np.ndarray, groups: np.ndarray, values: np.ndarray) -> None:
        """Where fakes a and b share fillers i and j, make a's ratings of them differ, and give b the two swapped."""
        keys = (groups[:, None] * self.shape[1] + chosen).ravel()
        cells = np.argsort(keys, kind="stable")
        shared = np.flatnonzero(np.diff(keys[cells]) == 0)
        first, second = cells[shared], cells[shared + 1]
        pairs = first // chosen.shape[1] * len(chosen) + second // chosen.shape[1]
        order = np.argsort(pairs, kind="stable")
        twice = np.flatnonzero(np.diff(pairs[order]) == 0)
        i, j, flat, step = order[twice], order[twice + 1], values.reshape(-1), self.train.scale.step or 1.0
        one, other = flat[first[i]], flat[first[j]]
        other = np.where(one == other, np.where(other >= 3, other - step, other + step), other)
        flat[first[j]], flat[second[i]], flat[second[j]] = other, other, one


def deal(rng: np.random.Generator, count: int, items: int, length: int, strict: bool) -> tuple[np.ndarray, np.ndarray]:
    """The fillers, count x length, as numbers below `items`, and each fake's attack group.

    A fake walks the items in a random order and takes the first that it may: those that nobody in the open group
    holds and, unless `strict`, the first two that each member holds alone. If they are too few, it opens a new group.
    """
    if strict:  # One walk then serves a whole group.
        size = max(items // length if length else count, 1)
        walks = [rng.choice(items, min(size, count - first) * length, replace=False) for first in range(0, count, size)]
        return np.concatenate([np.empty(0, np.int64), *walks]).reshape(count, length), np.arange(count) // size
    chosen, groups = np.empty((count, length), np.int64), np.empty(count, np.int64)
    holder, group = np.full(items, _FREE), 0
    for fake in range(count):
        walk = rng.permutation(items)
        # Whether an item may be taken depends only on the walk before it, so its start is usually enough.
        taken = _allowed(walk[: 4 * length], holder)
        if len(taken) < length:
            taken = _allowed(walk, holder)
        if len(taken) < length:
            holder[:], group, taken = _FREE, group + 1, walk
        taken = taken[:length]
        holder[taken] = np.where(holder[taken] == _FREE, fake, _FULL)
        chosen[fake], groups[fake] = taken, group
    return chosen, groups


def _allowed(walk: np.ndarray, holder: np.ndarray) -> np.ndarray:
    walk = walk[holder[walk] != _FULL]
    order = holder[walk].argsort(kind="stable")
    holders = holder[walk[order]]
    allowed = np.ones(len(walk), bool)
    allowed[order[2:]] = (holders[2:] != holders[:-2]) | (holders[2:] == _FREE)
    return walk[allowed]
