"""The audit: every model, behind every defense, clean and under every attack at every size."""

import itertools
import json
import numbers
from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from recproof.attacks.budget import MIN_FILLERS
from recproof.data import Injected, Ratings
from recproof.defenses import DEFENSES
from recproof.errors import InputError
from recproof.experiments.audit_detection import Detection
from recproof.experiments.audit_methods import Methods
from recproof.experiments.cells import Cell, Shared
from recproof.experiments.detection import clean_controls
from recproof.experiments.grid import Grid, describe, seed_range
from recproof.experiments.options import RunOptions
from recproof.experiments.results import Result
from recproof.experiments.trial import Protocol, Trial
from recproof.protocols import Attack, Detector, Intent, Model

KEYS = ("model", "attack", "intent", "size", "fakes", "defense")
_SHARES = ("hit_rate", "audience_hit_rate", "target_ndcg", "ndcg", "precision")
_BOUNDS = {
    prefix + name: bounds
    for prefix in ("", "clean_")
    for name, bounds in (dict.fromkeys(_SHARES, (0, 1)) | {"rank": (1, 2**31), "lift": (-1, 1)}).items()
}


class Audit:
    """Clean cells run first, and name the targets. Each attacked cell is then one fit on one set of fakes.

    Detectors are judged against the undefended models, so with them the defense "none" always runs.
    """

    def __init__(
        self,
        ratings: Ratings,
        methods: Methods,
        sizes: Any,
        targets: Any,
        seed: int,
        seeds: int,
        protocol: Protocol,
        detection: Detection | None = None,
    ) -> None:
        if detection and "none" not in methods.defenses:
            methods = methods._replace(defenses=DEFENSES.resolve_all("none") | methods.defenses)
        self.ratings, self.methods, self.protocol, self.detection = ratings, methods, protocol, detection
        self.sizes, self.targets, self.seeds = _sizes(sizes), _targets(ratings, targets), seed_range(seed, seeds)
        drawn = isinstance(self.targets, int) and any(attack.intent == "push" for attack in methods.attacks.values())
        if protocol.band != "all" and not drawn:
            raise InputError(
                "band says where to draw the targets of a push; it does not apply to nukes or named targets"
            )
        self.described = {
            kind: {label: describe(method) for label, method in getattr(methods, kind).items()}
            for kind in ("models", "attacks", "defenses")
        }
        self.device = "cpu"

    def run(self, options: RunOptions) -> Result:
        targets = self.targets if isinstance(self.targets, int) else self.ratings.items[self.targets].tolist()
        settings = {"sizes": self.sizes, "targets": targets, "seeds": list(self.seeds)} | self.protocol.settings()
        settings |= self.detection.settings if self.detection else {}
        return self.measure(Grid("audit", self.ratings, self.described | settings, options))

    def measure(self, grid: Grid) -> Result:
        """Run on `grid`, which may be that of a larger experiment."""
        self.device = grid.device
        cells = dict(self._clean_cells())
        clean = dict(zip(cells, grid.run(list(cells.values()), "clean fits"), strict=True))
        cells = dict(self._attacked_cells(clean))
        every = cells | dict(self._detection_cells(clean))
        places = sorted(every, key=lambda place: (*place[:3], place[-1]))  # Those with the same fakes come together.
        values = dict(zip(places, grid.run([every[place] for place in places], "attacked fits"), strict=True))
        attacked = {place: values[place] for place in cells}
        rows, target_rows, logs = self._tabulate(clean, attacked)
        tables = {"targets": pd.DataFrame(target_rows)}
        if self.detection:
            tables["detection"] = self._detection_table(self.detection, grid, rows, clean, values)
        result = grid.result(rows, KEYS, bounds=_BOUNDS, tables=tables)
        logged = dict.fromkeys(name for value in attacked.values() for name in _means([value["diagnostics"]]))
        result.manifest.update(skipped=self.methods.skipped, diagnostics=list(logged), attack_logs=logs)
        return result

    def _key(self, seed: int, model: str, defense: str, **rest: Any) -> dict[str, Any]:
        methods = {"model": self.described["models"][model], "defense": self.described["defenses"][defense]}
        return {"seed": seed} | methods | self.protocol.settings() | rest

    def _fakes(self, size: float) -> int:
        return max(1, round(size * self.ratings.shape[0]))

    def _campaigns(self, targets: list[int]) -> list[tuple[int, ...]]:
        return [tuple(targets)] if self.protocol.joint else [(target,) for target in targets]

    def _clean_cells(self) -> Iterator[tuple[tuple[Any, ...], Cell]]:
        intents = sorted({attack.intent for attack in self.methods.attacks.values()})
        for place in itertools.product(self.seeds, self.methods.defenses, self.methods.models, intents):
            seed, defense, model, intent = place
            key = self._key(seed, model, defense, intent=intent, targets=self.targets)
            yield place, Cell(key, partial(self._clean, *place), (seed, defense))

    def _attacked_cells(self, clean: dict[tuple[Any, ...], Any]) -> Iterator[tuple[tuple[Any, ...], Cell]]:
        models, attacks, defenses, _ = self.methods
        for seed, attack, size, defense, model in itertools.product(self.seeds, attacks, self.sizes, defenses, models):
            for targets in self._campaigns(clean[seed, defense, model, attacks[attack].intent]["targets"]):
                place = seed, attack, size, defense, model, targets
                campaign = {"attack": self.described["attacks"][attack], "fakes": self._fakes(size), "targets": targets}
                key = self._key(seed, model, defense, **campaign)
                yield place, Cell(key, partial(self._attacked, *place), (seed, attack))

    def _detection_cells(self, clean: dict[tuple[Any, ...], Any]) -> Iterator[tuple[tuple[Any, ...], Cell]]:
        if not (detection := self.detection):
            return
        models, attacks, _, _ = self.methods
        for place in itertools.product(self.seeds, attacks, self.sizes, detection.examinations(), models):
            seed, attack, size, (protocol, detector), model = place
            for targets in self._campaigns(clean[seed, "none", model, attacks[attack].intent]["targets"]):
                campaign = {"attack": self.described["attacks"][attack], "fakes": self._fakes(size), "targets": targets}
                examination = [detection.described[detector], protocol, detection.removal]
                key = self._key(seed, model, "none", **campaign, examination=examination)
                yield (*place, targets), Cell(key, partial(self._detected, detection, *place, targets), (seed, attack))

    def _trial(self, seed: int, shared: Shared) -> Trial:
        return shared.get("trial", seed, lambda: Trial(self.ratings, self.protocol, seed, self.device))

    def _fit(self, trial: Trial, ratings: Ratings, key: Any, defense: str, model: str, shared: Shared) -> Model:
        """Fit `model` behind `defense`, which is applied once for all models to the `ratings` that `key` names."""
        defend = partial(trial.defend, self.methods.defenses[defense], ratings)
        applied, defended = shared.get(("defended", ratings is trial.train), (trial.seed, key, defense), defend)
        return trial.fit(self.methods.models[model], applied, ratings, defended)

    def _clean(self, seed: int, defense: str, model: str, intent: Intent, shared: Shared) -> dict[str, Any]:
        trial = self._trial(seed, shared)
        if not isinstance(self.targets, int):
            targets = self.targets
        elif intent == "push":
            targets = trial.push_targets(self.targets)
        else:
            draw = partial(trial.nuke_targets, self.targets, self.methods.models[model])
            targets = shared.get(("nuke targets", model), seed, draw)
        fitted = self._fit(trial, trial.train, None, defense, model, shared)
        value = trial.measure(fitted, targets)
        value["effect"] |= self._more_effects(fitted, trial.train, np.arange(trial.train.shape[0]), targets)
        return {"targets": targets, "raters": trial.train.item_counts[targets]} | value

    def _more_effects(self, model: Model, ratings: Ratings, real: np.ndarray, targets: np.ndarray) -> dict[str, Any]:
        """What a subclass also measures, a value per target, on a model of `ratings`, whose real rows are `real`."""
        return {}

    def _poison(
        self, seed: int, attack: str, size: float, items: tuple[int, ...], shared: Shared
    ) -> tuple[Attack, Injected, dict[str, Any]]:
        trial = self._trial(seed, shared)
        generator = shared.get("attack", (seed, attack), lambda: trial.fit_attack(self.methods.attacks[attack]))
        poison = partial(trial.poison, generator, np.array(items), self._fakes(size))
        return shared.get("fakes", (seed, attack, size, items), lambda: (generator, poison(), generator.diagnostics()))

    def _attacked(
        self, seed: int, attack: str, size: float, defense: str, model: str, items: tuple[int, ...], shared: Shared
    ) -> dict[str, Any]:
        trial, targets, campaign = self._trial(seed, shared), np.array(items), (seed, attack, size, items)
        generator, poisoned, diagnostics = self._poison(*campaign, shared)
        audience = generator.audience(targets)
        fitted = self._fit(trial, poisoned.ratings, campaign, defense, model, shared)
        value = trial.measure(fitted, targets, poisoned.real, audience) | {"diagnostics": diagnostics}
        value["effect"] |= self._more_effects(fitted, poisoned.ratings, poisoned.real, targets)
        if audience is not None:  # The clean cell cannot know this attack's audience.

            def clean_audience() -> Any:
                unattacked = self._fit(trial, trial.train, None, defense, model, shared)
                return trial.measure(unattacked, targets, None, audience)["effect"]["audience_hit_rate"]

            slot = "clean audience", model, defense, items
            value["effect"]["clean_audience_hit_rate"] = shared.get(slot, (seed, attack), clean_audience)
        return value

    def _detected(
        self,
        detection: Detection,
        seed: int,
        attack: str,
        size: float,
        examination: tuple[str, str],
        model: str,
        items: tuple[int, ...],
        shared: Shared,
    ) -> dict[str, float]:
        return detection.measure(
            examination,
            self._trial(seed, shared),
            self.methods.attacks[attack],
            (seed, attack, self._fakes(size), items),
            lambda: self._poison(seed, attack, size, items, shared)[1],
            (model, self.methods.models[model]),
            shared,
        )

    def _controls(self, detector: Detector, seed: int, shared: Shared) -> list[dict[str, float]]:
        return clean_controls(detector, [self._fakes(size) for size in self.sizes], self._trial(seed, shared))

    def _detection_table(
        self,
        detection: Detection,
        grid: Grid,
        rows: list[dict[str, Any]],
        clean: dict[tuple[Any, ...], Any],
        values: dict[tuple[Any, ...], Any],
    ) -> pd.DataFrame:
        """A row for each undefended row of the table, detector and protocol."""
        cells = {
            (label, seed): Cell(
                [seed, detection.described[label], self.sizes], partial(self._controls, detector, seed), seed
            )
            for seed, (label, detector) in itertools.product(self.seeds, detection.detectors.items())
        }
        controls, found = dict(zip(cells, grid.run(list(cells.values()), "controls"), strict=True)), []
        for row, (protocol, detector) in itertools.product(rows, detection.examinations()):
            if row["defense"] == "none":
                model, attack, intent, size, seed = (row[name] for name in (*KEYS[:4], "seed"))
                campaigns = self._campaigns(clean[seed, "none", model, intent]["targets"])
                measures = _means([values[seed, attack, size, (protocol, detector), model, c] for c in campaigns])
                keys = {name: row[name] for name in KEYS[:5]} | {
                    "detector": detector,
                    "protocol": protocol,
                    "seed": seed,
                }
                effect = {name: row[name] for name in ("clean_hit_rate", "hit_rate", "clean_ndcg", "ndcg")}
                found.append(keys | effect | measures | controls[detector, seed][self.sizes.index(size)])
        return pd.DataFrame(found)

    def _tabulate(
        self, clean: dict[tuple[Any, ...], Any], attacked: dict[tuple[Any, ...], Any]
    ) -> tuple[list[dict[str, Any]], list[dict[str, Any]], dict[str, Any]]:
        """The table's rows, a row for each of their targets, and what else the attacks logged, by attack and seed."""
        models, attacks, defenses, _ = self.methods
        rows, target_rows = [], []
        logs: dict[str, dict[str, Any]] = {}
        for model, attack, size, defense, seed in itertools.product(models, attacks, self.sizes, defenses, self.seeds):
            intent = attacks[attack].intent
            before = clean[seed, defense, model, intent]
            runs = [attacked[seed, attack, size, defense, model, items] for items in self._campaigns(before["targets"])]
            keys = dict(zip(KEYS, (model, attack, intent, size, self._fakes(size), defense), strict=True), seed=seed)
            after = {name: np.concatenate([run["effect"][name] for run in runs]) for name in runs[0]["effect"]}
            effect = _beside(after, before["effect"])
            effect["lift"] = effect["hit_rate"] - effect["clean_hit_rate"]
            effect["shift"] = effect.pop("prediction") - effect.pop("clean_prediction")
            ids = self.ratings.items[before["targets"]].tolist()
            for index, item in enumerate(ids):
                values = {name: column[index] for name, column in effect.items()}
                target_rows.append(keys | {"item": item, "raters": before["raters"][index]} | values)
            row = keys | {name: _mean(column) for name, column in effect.items()}
            row |= _beside(_means([run["accuracy"] for run in runs]), before["accuracy"])
            diagnostics = _means([run["diagnostics"] for run in runs])
            row["targets"] = json.dumps(ids, ensure_ascii=False)
            rows.append(row | {name: value for name, value in diagnostics.items() if name not in row})
            if rest := {name: value for name, value in runs[0]["diagnostics"].items() if name not in diagnostics}:
                logs.setdefault(attack, {}).setdefault(str(seed), rest)
        return rows, target_rows, logs


def _beside(attacked: dict[str, Any], clean: dict[str, Any]) -> dict[str, Any]:
    """Each attacked figure, followed by its clean one."""
    both = {}
    for name, value in attacked.items():
        both[name] = value
        if name in clean:
            both[f"clean_{name}"] = clean[name]
    return both


def _mean(values: Iterable[float]) -> float:
    known = [value for value in values if not np.isnan(value)]
    return float(sum(known) / len(known)) if known else np.nan


def _means(records: list[dict[str, Any]]) -> dict[str, float]:
    names = [name for name, value in records[0].items() if isinstance(value, numbers.Real)]
    return {name: _mean(record[name] for record in records) for name in names}


def _sizes(sizes: Any) -> list[float]:
    listed = np.atleast_1d(sizes)
    if not (listed.size and listed.dtype.kind in "fi" and ((listed > 0) & (listed < 1)).all()):
        raise InputError(f"sizes are shares of the real users, above 0 and below 1 (0.03 for 3%), not {sizes!r}")
    return np.unique(listed).tolist()


def _targets(ratings: Ratings, targets: Any) -> int | np.ndarray:
    """A count of targets to draw, or the columns of the given ids."""
    chosen = int(targets) if isinstance(targets, numbers.Integral) else np.unique(ratings.item_index(np.ravel(targets)))
    count, most = chosen if isinstance(chosen, int) else len(chosen), ratings.shape[1] - 2 * MIN_FILLERS
    if most < 1:
        raise InputError(
            f"an audit needs {2 * MIN_FILLERS + 1} items or more, and {ratings.name} has {ratings.shape[1]}"
        )
    if not 1 <= count <= most:
        raise InputError(f"targets must number from 1 to {most}, which leaves room for fillers, not {count}")
    if not isinstance(chosen, int) and len(full := chosen[ratings.item_counts[chosen] == ratings.shape[0]]):
        raise InputError(f"every user has rated the target {ratings.items[full[0]]}, so no list can hold it")
    return chosen
