"""The fits of an audit: what one cell computes, and the key that it is kept under."""

from functools import partial
from typing import Any

import numpy as np

from recproof.data import Injected, Ratings
from recproof.experiments.audit_methods import Methods
from recproof.experiments.cells import Shared
from recproof.experiments.grid import describe
from recproof.experiments.targets import bands_of
from recproof.experiments.trial import Protocol, Trial
from recproof.protocols import Attack, Intent, Model

Place = tuple[Any, ...]  # The arguments of a cell.
Values = dict[Place, Any]


def count_fakes(size: float, users: int) -> int:
    """The number of fake accounts that a share of the real users stands for."""
    return max(1, round(size * users))


class Fits:
    """Methods go by their labels. Work that several cells need, such as an attack's fit, passes through `shared`."""

    def __init__(self, ratings: Ratings, methods: Methods, protocol: Protocol, seeds: range) -> None:
        self.ratings, self.methods, self.protocol, self.seeds, self.device = ratings, methods, protocol, seeds, "cpu"
        self.described = {
            kind: {label: describe(method) for label, method in getattr(methods, kind).items()}
            for kind in ("models", "attacks", "defenses")
        }

    def key(self, seed: int, model: str, defense: str, **rest: Any) -> dict[str, Any]:
        methods = {"model": self.described["models"][model], "defense": self.described["defenses"][defense]}
        return {"seed": seed} | methods | self.protocol.settings() | rest

    def campaign_key(self, attack: str, size: float, targets: tuple[int, ...]) -> dict[str, Any]:
        return {"attack": self.described["attacks"][attack], "fakes": self.count(size), "targets": targets}

    def count(self, size: float) -> int:
        return count_fakes(size, self.ratings.shape[0])

    def campaigns(self, targets: list[int]) -> list[tuple[int, ...]]:
        return [tuple(targets)] if self.protocol.joint else [(target,) for target in targets]

    def trial(self, seed: int, shared: Shared) -> Trial:
        return shared.get("trial", seed, lambda: Trial(self.ratings, self.protocol, seed, self.device))

    def generator(self, seed: int, attack: str, shared: Shared) -> Attack:
        fit = partial(self.trial(seed, shared).fit_attack, self.methods.attacks[attack])
        return shared.get("attack", (seed, attack), fit)

    def poison(
        self, seed: int, attack: str, size: float, items: tuple[int, ...], shared: Shared
    ) -> tuple[Attack, Injected, dict[str, Any]]:
        generator = self.generator(seed, attack, shared)
        poison = partial(self.trial(seed, shared).poison, generator, np.array(items), self.count(size))
        return shared.get("fakes", (seed, attack, size, items), lambda: (generator, poison(), generator.diagnostics()))

    def measure(
        self,
        trial: Trial,
        poisoned: Injected,
        campaign: Any,
        defense: str,
        model: str,
        targets: np.ndarray,
        shared: Shared,
    ) -> dict[str, Any]:
        """Fit `model` behind `defense`, which is applied once for all models to the ratings that `campaign` names.

        `flags` has the shares of the fakes and of the real users whom the defense accuses, if it judges accounts.
        """
        ratings, real, fake = poisoned
        defend = partial(trial.defend, self.methods.defenses[defense], ratings)
        applied, defended = shared.get(("defended", campaign is None), (trial.seed, campaign, defense), defend)
        fitted = trial.fit(self.methods.models[model], applied, ratings, defended)
        value, flags = trial.measure(fitted, targets, real), applied.flags()
        value["effect"] |= self._more_effects(fitted, ratings, real, targets)
        sides = {} if flags is None else {"caught": flags[fake], "flagged": flags[real]}
        return value | {"flags": {name: side.mean() for name, side in sides.items() if len(side)}}

    def clean(
        self, targets: int | np.ndarray, seed: int, defense: str, model: str, intent: Intent, shared: Shared
    ) -> dict[str, Any]:
        """It also names the targets, which it draws if `targets` is a count."""
        trial = self.trial(seed, shared)
        if not isinstance(targets, int):
            items = targets
        elif intent == "push":
            items = trial.push_targets(targets)
        else:
            draw = partial(trial.nuke_targets, targets, self.methods.models[model])
            items = shared.get(("nuke targets", model), seed, draw)
        named = {"targets": items, "raters": trial.train.item_counts[items], "bands": bands_of(trial.train, items)}
        value = self.measure(trial, trial.unpoisoned, None, defense, model, items, shared)
        standing = value.pop("standing")
        shared.get(("standing", seed, defense, model, tuple(items)), None, lambda: standing)
        return named | value

    def attacked(
        self, seed: int, attack: str, size: float, defense: str, model: str, items: tuple[int, ...], shared: Shared
    ) -> dict[str, Any]:
        trial, targets, campaign = self.trial(seed, shared), np.array(items), (seed, attack, size, items)
        generator, poisoned, diagnostics = self.poison(*campaign, shared)
        value = self.measure(trial, poisoned, campaign, defense, model, targets, shared)
        after = value.pop("standing")
        if (audience := generator.audience(targets)) is not None:  # The clean cell cannot know it.
            refit = partial(self.measure, trial, trial.unpoisoned, None, defense, model, targets, shared)
            before = shared.get(("standing", seed, defense, model, items), None, lambda: refit()["standing"])
            for prefix, standing in (("", after), ("clean_", before)):
                value["effect"][f"{prefix}audience_hit_rate"] = standing.among(audience).hit_rate(self.protocol.k)
        return value | {"diagnostics": diagnostics}

    def _more_effects(self, model: Model, ratings: Ratings, real: np.ndarray, targets: np.ndarray) -> dict[str, Any]:
        """What a subclass also measures, a value per target, on a model of `ratings`, whose real rows are `real`."""
        return {}
