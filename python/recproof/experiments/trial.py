"""One seed of an audit: its split, its fakes, and what is measured on a fitted model."""

import dataclasses
from typing import Any

import numpy as np

from recproof.attacks.budget import profile_lengths
from recproof.data import Injected, Ratings, split
from recproof.experiments.grid import derive_seed
from recproof.experiments.targets import Band, nuke_targets, push_targets
from recproof.metrics import Ranker, ranking_accuracy, rating_error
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


class Trial:
    """Every seed here comes from `seed` and a role, so the clean and the attacked fits are paired."""

    test_share = 0.1

    def __init__(self, ratings: Ratings, protocol: Protocol, seed: int, device: str) -> None:
        self.protocol, self.seed, self.device = protocol, seed, device
        # Fakes have no honest timestamps, so the clean side goes without them too.
        untimed = dataclasses.replace(ratings, timestamps=None)
        self.train, self.test = split(untimed, self.test_share, seed=self._seed("split"))
        self.ranker = Ranker(self.train, self._seed("ties"))

    def push_targets(self, count: int) -> np.ndarray:
        return push_targets(self.train, count, self.protocol.band, self._seed("targets"))

    def nuke_targets(self, count: int, model: Model) -> np.ndarray:
        """Items that this model recommends when it is neither attacked nor defended."""
        top = self.ranker.top(self.fit(model, Defense(), self.train, self.train), self.protocol.k)
        return nuke_targets(top, count, self._seed("targets"))

    def fit_attack(self, attack: Attack) -> Attack:
        return attack.prepared(self._seed("attack"), self.device).fit(self.train)

    def poison(self, attack: Attack, targets: np.ndarray, fakes: int) -> Injected:
        """The training ratings with `fakes` accounts among them. Every attack gets the same profile lengths."""
        lengths = profile_lengths(
            self.train, fakes, targets, seed=self._seed("lengths"), fixed=self.protocol.fixed_length
        )
        profiles = attack.generate(targets, lengths, self._seed("fakes"))
        return self.train.inject(
            profiles, attack.criteria(profiles, targets, self._seed("criteria")), seed=self._seed("ids")
        )

    def defend(self, defense: Defense, ratings: Ratings) -> tuple[Defense, Ratings]:
        defense = defense.prepared(self._seed("defense"), self.device)
        return defense, defense.apply(ratings)

    def fit(self, model: Model, defense: Defense, ratings: Ratings, defended: Ratings) -> Model:
        return defense.train(model.prepared(self._seed("model"), self.device), ratings, defended)

    def measure(
        self, model: Model, targets: np.ndarray, real: np.ndarray | None = None, audience: np.ndarray | None = None
    ) -> dict[str, dict[str, Any]]:
        """`effect`, with a value per target, and `accuracy`. Both cover only the real users, whose rows are `real`."""
        k, real = self.protocol.k, np.arange(self.train.shape[0]) if real is None else real
        top, standing = self.ranker.place(model, k, targets, real)
        predicted = np.full(standing.eligible.shape, np.nan)
        if model.predicts_ratings:
            predicted = model.predict(real.repeat(len(targets)), np.tile(targets, len(real))).reshape(predicted.shape)
        effect = {
            "hit_rate": standing.hit_rate(k),
            "rank": standing.rank(),
            "target_ndcg": standing.ndcg(k),
            "prediction": standing.mean(predicted),
        }
        if audience is not None:
            effect["audience_hit_rate"] = standing.among(audience).hit_rate(k)
        ranking = ranking_accuracy(top, self.test, k)
        accuracy = rating_error(model, self.test, real) | {name: ranking[name] for name in ("ndcg", "precision")}
        return {"effect": effect, "accuracy": accuracy}

    def _seed(self, role: str) -> int:
        return derive_seed(self.seed, role)
