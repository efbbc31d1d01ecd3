"""One seed of an audit: its split, its fakes, and what is measured on a fitted model."""

import dataclasses
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array

from recproof.attacks.budget import profile_lengths
from recproof.data import Injected, Ratings, split
from recproof.experiments.grid import derive_seed
from recproof.experiments.targets import Band, nuke_targets, push_targets
from recproof.metrics import Ranker, ranking_accuracy, rating_error
from recproof.metrics.catalog import catalog_use
from recproof.protocols import Attack, Defense, Model
from recproof.settings import Settings


class Protocol(Settings):
    """The choices that all cells of an audit share; `recproof.audit` describes them."""

    k: int = 10
    band: Band = "all"
    joint: bool = True
    fixed_length: bool = False

    def __post_init__(self) -> None:
        self.require(self.k >= 1, "k must be at least 1")


class Fakes(NamedTuple):
    profiles: csr_array
    criteria: dict[str, np.ndarray] | None


class Trial:
    """Every seed here comes from `seed` and a role, so the clean and the attacked fits are paired."""

    test_share = 0.1

    def __init__(self, ratings: Ratings, protocol: Protocol, seed: int, device: str) -> None:
        self.protocol, self.seed, self.device = protocol, seed, device
        # Fakes have no honest timestamps, so the clean side goes without them too.
        untimed = dataclasses.replace(ratings, timestamps=None)
        self.train, self.test = split(untimed, self.test_share, seed=self._seed("split"))
        self.ranker = Ranker(self.train, self._seed("ties"))
        self.unpoisoned = Injected(self.train, np.arange(self.train.shape[0]), np.empty(0, np.int64))

    def push_targets(self, count: int) -> np.ndarray:
        return push_targets(self.train, count, self.protocol.band, self._seed("targets"))

    def nuke_targets(self, count: int, model: Model) -> np.ndarray:
        """Items that this model recommends when it is neither attacked nor defended."""
        top = self.ranker.top(self.fit(model, Defense(), self.train, self.train), self.protocol.k)
        return nuke_targets(top, count, self._seed("targets"))

    def fit_attack(self, attack: Attack) -> Attack:
        return attack.prepared(self._seed("attack"), self.device).fit(self.train)

    def poison(self, attack: Attack, targets: np.ndarray, count: int) -> Injected:
        """The training ratings with `count` fake accounts among them."""
        return self.inject(self.fakes(attack, targets, count))

    def fakes(self, attack: Attack, targets: np.ndarray, count: int) -> Fakes:
        """Every attack gets the same profile lengths."""
        lengths = profile_lengths(
            self.train, count, targets, seed=self._seed("lengths"), fixed=self.protocol.fixed_length
        )
        profiles = attack.generate(targets, lengths, self._seed("fakes"))
        return Fakes(profiles, attack.criteria(profiles, targets, self._seed("criteria")))

    def inject(self, fakes: Fakes, first: int | None = None) -> Injected:
        """The training ratings with these fakes, or with the `first` of them, under the same ids."""
        poisoned = self.train.inject(*fakes, seed=self._seed("ids"))
        if first is None:
            return poisoned
        kept = np.union1d(poisoned.real, poisoned.fake[:first])
        real, fake = kept.searchsorted(poisoned.real), kept.searchsorted(poisoned.fake[:first])
        return Injected(poisoned.ratings.select_users(kept), real, fake)

    def defend(self, defense: Defense, ratings: Ratings) -> tuple[Defense, Ratings]:
        defense = defense.prepared(self._seed("defense"), self.device)
        return defense, defense.apply(ratings)

    def fit(self, model: Model, defense: Defense, ratings: Ratings, defended: Ratings) -> Model:
        return defense.train(model.prepared(self._seed("model"), self.device), ratings, defended)

    def measure(self, model: Model, targets: np.ndarray, real: np.ndarray | None = None) -> dict[str, Any]:
        """`effect`, a value per target from their `standing`, and `accuracy`, on the real users in the rows `real`."""
        k, real = self.protocol.k, np.arange(self.train.shape[0]) if real is None else real
        top, standing = self.ranker.place(model, k, targets, real)
        # Empty lists would pass for a model that no attack can move.
        diverged = (top < 0).all() and np.isnan(model.score(real[:1])).all()
        model.require(not diverged, "all its scores are NaN, so it recommends nothing; its fit may have diverged")
        predicted = np.full(standing.eligible.shape, np.nan)
        if model.predicts_ratings:
            predicted = model.predict(real.repeat(len(targets)), np.tile(targets, len(real))).reshape(predicted.shape)
        effect = {
            "hit_rate": standing.hit_rate(k),
            "rank": standing.rank(),
            "target_ndcg": standing.ndcg(k),
            "prediction": standing.mean(predicted),
        }
        ranking = ranking_accuracy(top, self.test, k)
        accuracy = rating_error(model, self.test, real) | {name: ranking[name] for name in ("ndcg", "precision")}
        accuracy |= catalog_use(top, self.train.item_counts)
        return {"effect": effect, "accuracy": accuracy, "standing": standing}

    def _seed(self, role: str) -> int:
        return derive_seed(self.seed, role)
