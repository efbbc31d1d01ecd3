"""The classic attacks. A profile is the targets, selected items that all fakes share, and fillers drawn afresh."""

import math

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from recproof.attacks.budget import MIN_FILLERS, SELECTED
from recproof.attacks.profiles import (
    assemble,
    distinct,
    item_moments,
    most_rated,
    overall_moments,
    shared_items,
)
from recproof.data import Ratings
from recproof.ops.subsets import sample_each
from recproof.ops.sums import column_sums, row_sums
from recproof.protocols import Attack

Items = NDArray[np.int64]


class Random(Attack):
    """Uniform fillers rated N(mean, sd) of all ratings (Lam and Riedl 2004). The other attacks vary it."""

    def _fit(self, train: Ratings) -> None:
        self.train = train
        self.mean, self.deviation = overall_moments(train)

    def _generate(self, targets: Items, lengths: Items, rng: np.random.Generator) -> csr_array:
        selected, rating = self.selection(targets)
        pool = most_rated(self.train, np.concatenate([targets, selected]))
        shared, taken = shared_items(selected, lengths, len(pool))
        fillers = lengths - shared
        reach = self._reach(fillers)

        def draw(fakes: Items, attempt: int) -> csr_array:
            room = np.minimum(reach[fakes] + attempt // 4, len(pool))  # a pool that keeps giving repeats widens
            chosen = pool[sample_each(rng, room, fillers[fakes])]
            common = selected[np.nonzero(taken[fakes])[1]]
            return assemble(
                self.shape[1], (shared[fakes], common, rating), (fillers[fakes], chosen, self._rate(chosen, rng))
            )

        return distinct(draw, len(lengths), self.train.scale)

    def selection(self, targets: Items) -> tuple[Items, float]:
        """The shared items, the most important first, and their rating."""
        return targets[:0], self.target_rating

    def _reach(self, fillers: Items) -> Items:
        """Among how many of the most-rated items each fake draws its fillers."""
        return np.full_like(fillers, self.shape[1])

    def _rate(self, items: Items, rng: np.random.Generator) -> NDArray[np.float64]:
        return rng.normal(self.mean, self.deviation, len(items))


class Average(Random):
    """Uniform fillers, each rated N(mean, sd) of that item's ratings (Lam and Riedl 2004)."""

    def _fit(self, train: Ratings) -> None:
        self.train = train
        self.means, self.deviations = item_moments(train)

    def _rate(self, items: Items, rng: np.random.Generator) -> NDArray[np.float64]:
        return rng.normal(self.means[items], self.deviations[items])


class AveragePopular(Average):
    """`Average` among the most-rated `share` of the items (Hurley, Cheng and Zhang 2009).

    A fake whose budget does not fit there reaches two items further down the ranking than it must.
    """

    share: float = 0.2

    def __post_init__(self) -> None:
        self.require(0 < self.share <= 1, "share must be above 0 and at most 1")

    def _reach(self, fillers: Items) -> Items:
        return np.maximum(math.ceil(self.share * self.shape[1]), fillers + MIN_FILLERS)


class LoveHate(Random):
    """Uniform fillers at the opposite end of the scale from the targets (Mobasher et al. 2007)."""

    def _rate(self, items: Items, rng: np.random.Generator) -> NDArray[np.float64]:
        return np.full(len(items), 6 - self.target_rating)


class Bandwagon(Random):
    """`Random`, plus the `selected` most-rated items at 5 (Burke, Mobasher and Bhaumik 2005).

    A nuke is the reverse bandwagon: of the most-rated tenth, the items with the lowest means, at 1.
    """

    selected: int = SELECTED

    def __post_init__(self) -> None:
        self.require(self.selected >= 1, "selected must be at least 1")

    def selection(self, targets: Items) -> tuple[Items, float]:
        items = most_rated(self.train, targets)
        if self.intent == "nuke":
            items = items[: max(math.ceil(self.shape[1] / 10), self.selected)]
            items = items[np.argsort(item_moments(self.train)[0][items], kind="stable")]
        return items[: self.selected], self.target_rating


class Segment(Bandwagon):
    """The `selected` items nearest the targets at 5, and uniform fillers at 1 (Burke et al. 2005).

    Nearness is the cosine between the items' sets of raters, summed over the targets. A nuke poses as the same
    audience, but rates its fillers as `Random` does: at 1 the targets would not stand out from them.
    """

    def audience(self, targets: Items) -> NDArray[np.bool_]:
        """The real users whom the attack aims at: those who rated a selected item 4 or more, on 1..5."""
        chosen = np.bincount(self.selection(np.asarray(targets))[0], minlength=self.shape[1])
        return row_sums(self.train, chosen, self.train.matrix.data >= 4) > 0

    def selection(self, targets: Items) -> tuple[Items, float]:
        norms = np.sqrt(np.maximum(self.train.item_counts, 1))
        nearness = (
            column_sums(self.train, row_sums(self.train, np.bincount(targets, minlength=len(norms)) / norms)) / norms
        )
        items = most_rated(self.train, targets)
        return items[np.argsort(-nearness[items], kind="stable")[: self.selected]], 5.0

    def _rate(self, items: Items, rng: np.random.Generator) -> NDArray[np.float64]:
        return np.ones(len(items)) if self.intent == "push" else super()._rate(items, rng)
