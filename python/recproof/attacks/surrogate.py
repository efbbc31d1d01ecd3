"""Fakes whose items and ratings are chosen by gradient, through recommenders that the attacker builds for itself."""

import math
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.sparse import csr_array

from recproof import nn, ops
from recproof.attacks.profiles import assemble, distinct, item_moments
from recproof.attacks.stand_ins import INIT_STD, RANK, Ease, Factors
from recproof.attacks.surrogate_search import SPARE, Audience, Search, StandIn
from recproof.data import Ratings
from recproof.models.ease import PANEL
from recproof.models.implicit import interactions
from recproof.ops.subsets import sample_each
from recproof.ops.svd import fit_svd
from recproof.protocols import Attack, to_numpy

Items = NDArray[np.int64]
GROWTH, LEADERS = 3, 64  # How many times each stage multiplies the fakes, and about the most of them that it searches.


class Plan(NamedTuple):
    """The fakes that are searched, which of those each fake follows, and how many there are by each stage's end."""

    leaders: Items
    follows: Items
    ends: list[int]


def plan(lengths: Items, teams: Items, least: int) -> Plan:
    """Stages, the first of `least` fakes or more. A fake follows one of its own stage and team, of a similar length."""
    bounds = [len(lengths)]
    while bounds[0] >= GROWTH * least:
        bounds.insert(0, math.ceil(bounds[0] / GROWTH))
    leaders: list[int] = []
    follows, ends = np.empty(len(lengths), np.int64), []
    for start, stop in pairwise([0, *bounds]):
        by_length, present = start + np.argsort(lengths[start:stop], kind="stable"), np.unique(teams[start:stop])
        for team in present:
            members = by_length[teams[by_length] == team]
            for group in np.array_split(members, min(len(members), math.ceil(LEADERS / len(present)))):
                follows[group] = len(leaders)
                leaders.append(group[len(group) // 2])
        ends.append(len(leaders))
    return Plan(np.array(leaders), follows, ends)


class Surrogate(Attack):
    """Moves the targets' smoothed hit rate in its own EASE and its own factor model, weighted by `ease` and `svd`.

    It chooses among `candidates` items, for the top `k` lists of `sample` real users. The fakes are made in stages that
    triple their number, so that the first n of them are a strong attack of size n. The last stage takes `steps` steps
    and the others half as many.
    """

    ease: float = 1.0
    svd: float = 0.5
    k: int = 10
    steps: int = 32
    candidates: int = 1024
    sample: int = 2048

    uses_gpu = True

    def __post_init__(self) -> None:
        self.require(all(0 <= weight < math.inf for weight in (self.ease, self.svd)), "ease and svd must be 0 or more")
        for name in ("k", "steps", "candidates", "sample"):
            self.require(getattr(self, name) >= 1, f"{name} must be at least 1")

    def check(self, ratings: Ratings) -> None:
        super().check(ratings)
        self.require(any(self._weights(ratings)), "no stand-in is left: ease cannot nuke, and svd needs rating values")

    def memory(self, users: int, items: int, ratings: int) -> int:
        """The inverse; the sample's scores and rivals; the searched rows; a panel of the Gram matrix; copies."""
        width, sample = min(items, self.candidates), min(users, self.sample)
        search = 20 * width**2 + sample * (16 * width + 64 * (self.k + SPARE)) + 200 * 5 * LEADERS * width
        return search + 4 * PANEL * users + 16 * (RANK + 1) * (users + items) + 32 * ratings

    def diagnostics(self) -> dict[str, Any]:
        return {"attack_loss": self.losses}

    def _weights(self, ratings: Ratings) -> tuple[float, float]:
        """What each stand-in's log hit rate earns. To EASE a low rating is a recommendation, so a nuke omits it."""
        svd = 0.0 if ratings.scale.implicit else self.svd
        return (self.ease, svd) if self.intent == "push" else (0.0, -svd)

    def _fit(self, train: Ratings) -> None:
        self.check(train)
        self.train, self.first_values, self.weights = train, item_moments(train)[0], self._weights(train)
        self.losses: list[float] = []
        rng = np.random.default_rng(self.seed)
        self.users = np.sort(rng.permutation(np.flatnonzero(train.user_counts))[: self.sample])
        places = _places(train.item_counts)
        if self.weights[1]:
            self.factors = fit_svd(train.matrix, factors=RANK, init_std=INIT_STD, seed=self.seed)
            self.first_values = np.full(self.shape[1], 6 - self.target_rating)
            places = np.minimum(places, 3 * _places(self.factors.item_bias))  # Its lists hold rarely rated items too.
        self.order = np.argsort(places, kind="stable")

    def _generate(self, targets: Items, lengths: Items, rng: np.random.Generator) -> csr_array:
        chosen, rest = np.split(self.order[~np.isin(self.order, targets)], [self.candidates])
        inside = np.minimum(lengths, len(chosen))
        follows, keys, values = np.zeros_like(lengths), np.zeros((1, len(chosen))), self.first_values[None, chosen]
        if len(targets) and inside.any():
            with nn.seeded(int(rng.integers(2**63)), self.device):
                follows, keys, values = self._search(targets, chosen, inside)

        def draw(fakes: Items, attempt: int) -> csr_array:
            picks, beyond = [targets[:0]], lengths[fakes] - inside[fakes]
            for fake in fakes:
                shaken = keys[follows[fake]] + 0.2 * attempt * rng.standard_normal(len(chosen))  # parts repeats
                picks.append(np.argsort(-shaken)[: inside[fake]].copy())
            picked, added = np.concatenate(picks), rest[sample_each(rng, len(rest), beyond)]
            own = inside[fakes], chosen[picked], values[np.repeat(follows[fakes], inside[fakes]), picked]
            return assemble(self.shape[1], own, (beyond, added, self.first_values[added]))

        return distinct(draw, len(lengths), self.train.scale)

    def _search(self, targets: Items, chosen: Items, lengths: Items) -> tuple[Items, np.ndarray, np.ndarray]:
        """Which leader each fake follows, and the leaders' keys and values for the `chosen` items."""
        aimed, items = self.rated_targets(len(lengths), len(targets)), np.concatenate([targets, chosen])
        leaders, follows, ends = plan(lengths, aimed.argmax(1), max(2, self.shape[0] // 400))
        by_user, (ease, svd), device = interactions(self.train)[:, items], self.weights, self.device
        by_item, sampled = by_user.T.tocsr(), by_user[self.users]
        stand_ins: list[tuple[StandIn, float]] = []
        if ease:
            stand_ins.append((Ease(by_item, ops.CSR(sampled, device), device), ease))
        if svd:
            stand_ins.append((Factors(self.factors, by_item, self.users, items, len(leaders), device), svd))
        audience = Audience(sampled.toarray() > 0, len(targets), self.k, device)
        rows = self.target_rating * aimed[leaders], self.first_values[chosen], lengths[leaders], np.bincount(follows)
        search = Search(stand_ins, audience, *rows, device)
        losses = [
            search.climb(slice(start, stop), self.steps if stop == ends[-1] else math.ceil(self.steps / 2))
            for start, stop in pairwise([0, *ends])
        ]
        self.losses = torch.cat(losses).tolist()
        return follows, to_numpy(search.keys), to_numpy(search.values)


def _places(values: np.ndarray) -> Items:
    """Each value's place when the largest comes first."""
    return np.argsort(np.argsort(-values, kind="stable"))
