"""MDM-GANSA's random search over its schedule, by cross-validation over the users."""

import dataclasses
import itertools
from collections.abc import Iterable, Mapping, Sequence
from functools import partial

import numpy as np
import pandas as pd

from recproof.data import Ratings
from recproof.data.splits import fold_labels
from recproof.errors import InputError
from recproof.experiments.cells import Cell, Shared
from recproof.experiments.grid import Grid, derive_seed, describe
from recproof.experiments.targets import push_targets
from recproof.experiments.trial import Protocol, Trial
from recproof.protocols import Attack, Defense, Model

SIZE = 0.03


class Search:
    """Trial 0 is `attack` as it is, and each other one has settings drawn from `space`, without replacement.

    In each fold the generator trains on the other users, `model` on all training ratings and 3% of fakes, and the hit
    rate is taken on the fold's users. No test rating is used, nor any of the targets that this seed's audit reports.
    """

    def __init__(
        self,
        ratings: Ratings,
        attack: Attack,
        model: Model,
        space: Mapping[str, Sequence[int]],
        *,
        trials: int,
        folds: int,
        targets: int,
        seed: int,
    ) -> None:
        every = list(itertools.product(*space.values()))
        if not (isinstance(trials, int) and 1 <= trials <= len(every)):
            raise InputError(f"trials must be from 1 to {len(every)}, or 0 for no search, not {trials!r}")
        if not (isinstance(folds, int) and 2 <= folds <= ratings.shape[0]):
            raise InputError(f"folds must be from 2 to the number of users, not {folds!r}")
        drawn = np.random.default_rng(derive_seed(seed, "search")).permutation(len(every))[:trials]
        self.candidates = [
            attack,
            *(dataclasses.replace(attack, **dict(zip(space, every[i], strict=True))) for i in drawn),
        ]
        self.ratings, self.model, self.names = ratings, model, list(space)
        self.folds, self.targets, self.seed = folds, targets, seed

    def table(self, grid: Grid, folds: Iterable[int] | None = None) -> pd.DataFrame:
        """A row per trial and fold, for these folds or all."""
        cells, rows = [], []
        for (trial, attack), fold in itertools.product(
            enumerate(self.candidates), range(self.folds) if folds is None else folds
        ):
            key = ["search", self.seed, describe(attack), describe(self.model), self.targets, fold, self.folds]
            cells.append(Cell(key, partial(self._score, attack, fold, grid.device)))
            rows.append({"trial": trial} | {name: getattr(attack, name) for name in self.names} | {"fold": fold})
        return pd.DataFrame(rows).assign(hit_rate=grid.run(cells, "search"))

    def tuning_targets(self, trial: Trial) -> np.ndarray:
        others = trial.train.keep(~np.isin(trial.train.matrix.indices, trial.push_targets(self.targets)))
        return push_targets(others, self.targets, trial.protocol.band, derive_seed(self.seed, "tuning targets"))

    def _score(self, attack: Attack, fold: int, device: str, shared: Shared) -> float:
        trial = shared.get("search", self.seed, lambda: Trial(self.ratings, Protocol(), self.seed, device))
        users, targets = self.ratings.shape[0], self.tuning_targets(trial)
        held = fold_labels(users, self.folds, seed=derive_seed(self.seed, "search folds")) == fold
        generator = attack.prepared(derive_seed(self.seed, "search", fold), device).fit(trial.train.select_users(~held))
        poisoned = trial.poison(generator, targets, max(1, round(SIZE * users)))
        model = trial.fit(self.model, Defense(), poisoned.ratings, poisoned.ratings)
        rates = trial.measure(model, targets, poisoned.real)["standing"].among(held).hit_rate(trial.protocol.k)
        return float(pd.Series(rates).mean())  # Without the targets that all of the fold's users have rated.
