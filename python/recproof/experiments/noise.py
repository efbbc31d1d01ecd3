"""The noise study: corrupt the training ratings, defend them, and measure what is found, repaired and won back."""

import itertools
from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from recproof.attacks import ATTACKS
from recproof.data import Ratings
from recproof.data.noise import NOISE_KINDS, Corrupted, check_noise, corrupt
from recproof.defenses import DEFENSES
from recproof.defenses.denoiser import Judgment, judge
from recproof.errors import InputError
from recproof.experiments.cells import Cell, Shared
from recproof.experiments.grid import Grid, derive_seed, describe, seed_range
from recproof.experiments.options import RunOptions
from recproof.experiments.resources import Room, admit
from recproof.experiments.results import Result
from recproof.experiments.trial import Protocol, Trial
from recproof.metrics import Ranker, ranking_accuracy, rating_error
from recproof.metrics.detection import detection
from recproof.models import MODELS
from recproof.protocols import Defense

CLEAN = "clean"  # The kind of the rows at rate 0.
CONTROLS = ("none", "drop-random", "drop-corrupted")
DEFAULT_KINDS = (*NOISE_KINDS, "average")
DEFAULT_RATES = (0.05, 0.1, 0.2, 0.3)
DEFAULT_DEFENSES = ("confidence", "confidence-weights", "residual", "majority", "omahony", "yera-toledo", "robust-mf")
KEYS = ("kind", "rate", "defense")
BOUNDS = dict.fromkeys(("auc", "average_precision", "ndcg", "hit_rate"), (0, 1))

_TARGETS = 5
_LIKED = 4  # On 1..5: the ratings that count as relevant.


class _Trial(Trial):
    test_share = 0.2


class _Scene(NamedTuple):
    """One seed's training ratings under one kind and rate of noise."""

    noise: Corrupted
    ranker: Ranker
    real: np.ndarray | None = None  # The real users' rows, where fakes have moved them.


class NoiseStudy:
    """Every defense and control, on clean training ratings and under each kind of noise at each rate.

    The test ratings, a fifth of all, stay clean. A kind that is not one of `NOISE_KINDS` names an attack, whose rate is
    the number of fakes as a share of the users.
    """

    def __init__(
        self,
        ratings: Ratings,
        *,
        kinds: str | Sequence[str] | None = None,
        rates: float | Sequence[float] | None = None,
        defenses: Any = None,
        model: Any = "svd",
        seed: int = 0,
        seeds: int = 5,
        room: Room | None = None,
    ) -> None:
        self.ratings, self.seeds, self.model = ratings, seed_range(seed, seeds), MODELS.resolve(model)
        chosen = DEFENSES.resolve_all(DEFAULT_DEFENSES if defenses is None else defenses)
        self.defenses = {label: defense for label, defense in chosen.items() if label not in CONTROLS}
        self.kinds = list(dict.fromkeys([kinds] if isinstance(kinds, str) else kinds or DEFAULT_KINDS))
        listed = np.atleast_1d(DEFAULT_RATES if rates is None else rates)
        if not (listed.dtype.kind in "fi" and ((listed >= 0) & (listed <= 1)).all()):
            raise InputError(f"rates are shares from 0 to 1 (0.1 for 10%), not {rates!r}")
        self.rates = np.unique(listed[listed > 0]).astype(float).tolist()
        self.attacks = {}
        for kind in self.kinds:
            if kind.partition("(")[0] in ATTACKS.entries or ":" in kind:
                self.attacks[kind] = ATTACKS.resolve(kind)
                admit(ratings, {f"the attack {kind}": self.attacks[kind]}, room)
            else:
                check_noise(ratings, kind, 0)
        for label, defense in ({"none": Defense()} | self.defenses).items():
            admit(ratings, {MODELS.label(self.model): self.model, f"the defense {label}": defense}, room)
        self.settings = {
            "kinds": self.kinds,
            "rates": self.rates,
            "seeds": list(self.seeds),
            "model": describe(self.model),
            "defenses": {label: describe(defense) for label, defense in self.defenses.items()},
            "attacks": {kind: describe(attack) for kind, attack in self.attacks.items()},
        }

    def run(self, options: RunOptions) -> Result:
        grid = Grid("noise", self.ratings, self.settings, options)
        return grid.result(self.table(grid), KEYS, bounds=BOUNDS)

    def table(self, grid: Grid) -> pd.DataFrame:
        """Run the cells on any experiment's grid: a row per kind, rate, defense and seed.

        Each row has, beside its own `rmse`, `ndcg` and `hit_rate`, the undefended model's as `noisy_` and `clean_`.
        """
        noises, labels = [(CLEAN, 0.0), *itertools.product(self.kinds, self.rates)], [*CONTROLS, *self.defenses]
        cells = {}
        for seed, (kind, rate), label in itertools.product(self.seeds, noises, labels):
            if rate or label not in CONTROLS[1:]:
                noise = self.settings["attacks"].get(kind, kind), rate, self._has_targets(kind)
                key = ["noise", seed, noise, self.settings["defenses"].get(label, label), self.settings["model"]]
                compute = partial(self._measure, kind, rate, label, seed, grid.device)
                cells[kind, rate, label, seed] = Cell(key, compute, (seed, kind))
        values = dict(zip(cells, grid.run(list(cells.values()), "noise study"), strict=True))
        rows = []
        for (kind, rate), label, seed in itertools.product(noises, labels, self.seeds):
            if (value := values.get((kind, rate, label, seed))) is not None:
                row = {"kind": kind, "rate": rate, "defense": label, "seed": seed} | value
                for name in ("rmse", "ndcg", "hit_rate"):
                    row[f"noisy_{name}"] = values[kind, rate, "none", seed][name]
                    row[f"clean_{name}"] = values[CLEAN, 0.0, "none", seed][name]
                if kind not in self.attacks:
                    row |= dict.fromkeys(("hit_rate", "noisy_hit_rate", "clean_hit_rate"), np.nan)
                rows.append(row)
        return _with_effects(pd.DataFrame(rows))

    def _has_targets(self, kind: str) -> bool:
        return kind in self.attacks or (kind == CLEAN and bool(self.attacks))

    def _measure(self, kind: str, rate: float, label: str, seed: int, device: str, shared: Shared) -> dict[str, Any]:
        trial = shared.get("noise trial", seed, partial(_Trial, self.ratings, Protocol(), seed, device))
        targets = trial.push_targets(_TARGETS) if self._has_targets(kind) else np.empty(0, np.int64)
        scene = shared.get("noise", (seed, kind, rate), partial(self._scene, trial, targets, kind, rate, shared))
        noisy, truth, mask = *scene.noise, scene.noise.mask
        defense = self.defenses.get(label, Defense()).prepared(derive_seed(seed, "defense"), device)
        judgment = _control(label, scene.noise, seed) if label in CONTROLS else judge(defense, noisy)
        defended = judgment.defended
        given = noisy if noisy.nnz == defended.nnz else defended
        if not self.model.uses_values:  # It could not see a changed value, so it learns from the liked items alone.
            given, defended = given.keep(liked := _liked(defended)), defended.keep(liked)
        model = trial.fit(self.model, defense, given, defended)
        top, standing = scene.ranker.place(model, trial.protocol.k, targets, scene.real)
        errors = judgment.denoised.astype(np.float64) - truth
        return {
            "corrupted": mask.mean(),
            **detection(-judgment.confidence, mask),
            "repair_rmse": _root_mean_square(errors[mask]),
            "damage_rmse": _root_mean_square(errors[~mask]),
            "rmse": rating_error(model, trial.test, scene.real)["rmse"],
            "ndcg": ranking_accuracy(top, trial.test.keep(_liked(trial.test)), trial.protocol.k)["ndcg"],
            "hit_rate": standing.hit_rate(trial.protocol.k).mean() if len(targets) else np.nan,
        }

    def _scene(self, trial: Trial, targets: np.ndarray, kind: str, rate: float, shared: Shared) -> _Scene:
        train = trial.train
        if kind == CLEAN:
            return _Scene(Corrupted(train, train.matrix.data), trial.ranker)
        if kind in self.attacks:
            attack = shared.get("noise attack", (trial.seed, kind), partial(trial.fit_attack, self.attacks[kind]))
            poisoned, real, fake = trial.poison(attack, targets, max(1, round(rate * train.shape[0])))
            truth = np.where(np.isin(poisoned.rows, fake), np.nan, poisoned.matrix.data)
            return _Scene(Corrupted(poisoned, truth), trial.ranker, real)
        noise = corrupt(train, kind, rate, avoid=trial.test, seed=derive_seed(trial.seed, "noise"))
        same_cells = noise.ratings.nnz == train.nnz
        return _Scene(noise, trial.ranker if same_cells else Ranker(noise.ratings, derive_seed(trial.seed, "ties")))


def _control(label: str, noise: Corrupted, seed: int) -> Judgment:
    """Do nothing; drop as many ratings as were corrupted, at random; or drop exactly those."""
    ratings = noise.ratings
    if label == "none":
        return Judgment(np.ones(ratings.nnz), ratings.matrix.data, ratings)
    kept = ~noise.mask
    if label == "drop-random":
        kept = np.random.default_rng(derive_seed(seed, "control")).permutation(kept)
    return Judgment(kept.astype(np.float32), np.full(ratings.nnz, np.nan), ratings.keep(kept))


def _liked(ratings: Ratings) -> np.ndarray:
    return ratings.scale.to_standard(ratings.scale.round(ratings.matrix.data)) >= _LIKED


def _root_mean_square(errors: np.ndarray) -> float:
    """NaN where there is nothing to compare: no such cells, no true value, or no repair."""
    return float(np.sqrt(np.square(errors).mean())) if len(errors) else np.nan


def _with_effects(table: pd.DataFrame) -> pd.DataFrame:
    """The table with `cost` on clean data, `won_back` under noise, and `lift_removed` under an attack.

    `cost` is the relative rise in RMSE. `won_back` is the share of the RMSE lost to the noise that the defense regains,
    and `lift_removed` the same for the targets' hit rate. Both are empty where too little was lost to divide by: under
    0.2% of the RMSE, or 0.01 of the hit rate.
    """

    def regained(name: str, least: float | pd.Series) -> pd.Series:
        lost = table[f"noisy_{name}"] - table[f"clean_{name}"]
        return (table[f"noisy_{name}"] - table[name]) / lost.where(lost >= least)

    return table.assign(
        cost=(table["rmse"] / table["clean_rmse"] - 1).where(table["kind"] == CLEAN),
        won_back=regained("rmse", 0.002 * table["clean_rmse"]),
        lift_removed=regained("hit_rate", 0.01),
    )
