"""The MDM-GANSA paper's five questions, as audits that share one grid."""

import dataclasses
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from recproof.attacks import ATTACKS
from recproof.data import Ratings
from recproof.defenses import DEFENSES
from recproof.errors import InputError
from recproof.experiments.audit import Audit
from recproof.experiments.audit_detection import Detection
from recproof.experiments.audit_methods import CONTROLS, choose_methods
from recproof.experiments.flawed_protocol import AuditWithFlawedProtocol
from recproof.experiments.grid import Grid
from recproof.experiments.mdm_search import Search
from recproof.experiments.options import RunOptions
from recproof.experiments.resources import Room
from recproof.experiments.results import Result
from recproof.experiments.trial import Protocol
from recproof.models import MODELS
from recproof.protocols import Attack

MAIN, ORIGINAL = "mdm-gansa", "mdm-gan"
VARIANTS = tuple(f"{MAIN}-{name}" for name in ("static", "anneal", "no-ae", "no-rec", "no-feat", "matched"))
QUESTIONS = {1: "Tuning and stability", 2: "Effect", 3: "Stealth", 4: "MDM-GAN", 5: "Ablations"}
SCHEDULE = ("epochs", "critic_steps", "generator_steps", "autoencoder_epochs")
DETECTORS = ("pca", "codetector", "pop-sad")
PROBES = ("svd", "neumf")  # The victims of the variants: the search's, and that of the paper's Table 4.
TARGETS = 5


class Preset(NamedTuple):
    seeds: int
    sizes: tuple[float, ...]
    models: tuple[str, ...]
    attacks: tuple[str, ...]
    settings: dict[str, dict[str, Any]]  # By an attack's name.
    schedule: tuple[int, ...]
    space: tuple[Sequence[int], ...]  # For each part of the schedule.
    trials: int
    folds: int
    latents: tuple[int, ...]
    weights: tuple[float, ...]
    defenses: Any = "none"


_BASELINES = ("random", "average", "bandwagon", "aush", "gsa-gans")
PRESETS = {
    "quick": Preset(
        seeds=1,
        sizes=(0.01, 0.03, 0.05),
        models=("svd", "nmf", "lightgcn"),
        attacks=(*_BASELINES, "leg-up-fast"),
        settings={"gsa-gans": {"iterations": 2000}},
        schedule=(10, 10, 10, 10),
        space=((5, 10), *[(10, 15)] * 3),
        trials=3,
        folds=2,
        latents=(32, 128, 512),
        weights=(0.1, 1.0, 5.0),
    ),
    "paper": Preset(
        seeds=5,
        sizes=(0.01, 0.02, 0.03, 0.04, 0.05),
        models=("svd", "nmf", "neumf", "ngcf", "lightgcn"),
        attacks=(*_BASELINES, "leg-up"),
        settings={},
        schedule=(20, 15, 15, 20),
        space=(range(5, 51, 5), *[range(10, 31, 5)] * 3),
        trials=15,
        folds=10,
        latents=(32, 64, 128, 256, 512, 1024),
        weights=(0.1, 0.5, 1.0, 2.0, 5.0),
    ),
}


class MDMGANSAStudy:
    """`choices` replace fields of the preset. Everything is checked here, before any work.

    The sweeps, and the detectors under any protocol but "known", run at the middle size only.
    """

    def __init__(
        self, ratings: Ratings, preset: str, questions: Any, protocols: Any, seed: int, room: Room, **choices: Any
    ) -> None:
        if preset not in PRESETS:
            raise InputError(f"unknown preset {preset!r}; choose from {', '.join(PRESETS)}")
        asked = set(np.ravel(questions).tolist())
        if not asked or not asked <= set(QUESTIONS):
            raise InputError(f"the questions are numbered 1 to {len(QUESTIONS)}, not {questions!r}")
        plan = self.plan = PRESETS[preset]._replace(**{k: value for k, value in choices.items() if value is not None})
        if np.shape(plan.schedule) != (len(SCHEDULE),):
            raise InputError(f"a schedule is four numbers ({', '.join(SCHEDULE)}), not {plan.schedule!r}")
        self.ratings, self.seed, self.room = ratings, seed, room
        models = MODELS.resolve_all(plan.models)
        probes = {label: models[label] for label in PROBES if label in models} or _first(models)
        attacks = self._attacks(plan.attacks if asked & {2, 3} else [], *[ORIGINAL] * (4 in asked), MAIN)
        if asked & {2, 3, 4}:
            attacks |= self._attacks([], *CONTROLS)
        detection = Detection(ratings, DETECTORS, protocols, False, room) if asked & {3, 4} else None
        known = (
            Detection(ratings, DETECTORS, "known", False, room)
            if detection and "known" in detection.protocols
            else None
        )
        defenses = DEFENSES.resolve_all("none") | DEFENSES.resolve_all(plan.defenses)
        main = self._audit(models if asked & {2, 4} else probes, attacks, plan.sizes, known, defenses)
        self.audits, middle = {"main": main}, main.sizes[len(main.sizes) // 2]
        if detection and detection.protocols != ["known"]:
            self.audits["detection"] = self._audit(_first(main.methods.models), attacks, middle, detection)
        if 5 in asked:
            self.audits["ablations"] = self._audit(probes, self._attacks([], *VARIANTS), plan.sizes)
        self.search, self.points = None, {}
        if 1 in asked:
            swept: dict[str, Any] = {"latent": plan.latents, "reconstruction": plan.weights, "feature": plan.weights}
            self.points = {f"{name}={value}": (name, value) for name, values in swept.items() for value in values}
            variants = {
                label: dataclasses.replace(attacks[MAIN], **{name: value})
                for label, (name, value) in self.points.items()
            }
            self.audits["sweeps"] = self._audit(probes, variants, middle)
            if plan.trials != 0:
                self.search = Search(
                    ratings,
                    attacks[MAIN],
                    next(iter(probes.values())),
                    dict(zip(SCHEDULE, plan.space, strict=True)),
                    trials=plan.trials,
                    folds=plan.folds,
                    targets=TARGETS,
                    seed=seed,
                )
        self.settings = main.described | {
            "preset": preset,
            "questions": sorted(asked),
            "sizes": main.sizes,
            "seeds": list(main.seeds),
            "protocols": detection.protocols if detection else None,
            "search": {"trials": plan.trials, "folds": plan.folds, "model": next(iter(probes))}
            if self.search
            else None,
        }

    def run(self, options: RunOptions) -> Result:
        grid = Grid("mdm-gansa", self.ratings, self.settings, options)
        results = {name: audit.run_on(grid) for name, audit in self.audits.items()}
        compared = [results[name] for name in ("main", "ablations") if name in results]
        tables = {"targets": pd.concat(result.tables["targets"] for result in compared)}
        tables["training"] = pd.concat(training_table(result.manifest["attack_logs"]) for result in compared)
        if found := [result.tables["detection"] for result in results.values() if "detection" in result.tables]:
            detection = pd.concat(found)
            tables["detection"] = detection.drop_duplicates(["model", "attack", "size", "detector", "protocol", "seed"])
        if "sweeps" in results:
            points = pd.DataFrame(self.points.values(), list(self.points), ["setting", "value"])
            tables["sweeps"] = results["sweeps"].table.join(points, on="attack")
        if self.search:
            tables["search"] = self.search.table(grid)
        layout = results["main"].manifest["summary"]
        return grid.result(
            pd.concat((result.table for result in compared), ignore_index=True),
            layout["by"],
            bounds=layout["bounds"],
            tables={name: table.reset_index(drop=True) for name, table in tables.items()},
        )

    def _attacks(self, specs: Any, *names: str) -> dict[str, Attack]:
        """Methods by label. A plain name gets the preset's settings, and the schedule if it is of MDM-GAN's family."""
        if isinstance(specs, dict):
            return ATTACKS.resolve_all(specs) | self._attacks([], *names)
        attacks = {}
        for spec in [*(specs if isinstance(specs, list | tuple) else [specs]), *names]:
            if isinstance(spec, str) and spec in ATTACKS:
                parts = len(SCHEDULE) if spec.startswith(MAIN) else 3 if spec == ORIGINAL else 0
                schedule = dict(zip(SCHEDULE[:parts], self.plan.schedule, strict=False))
                attacks[spec] = ATTACKS.create(spec, **self.plan.settings.get(spec, {}) | schedule)
            else:
                attacks |= ATTACKS.resolve_all(spec)
        return attacks

    def _audit(
        self, models: Any, attacks: Any, sizes: Any, detection: Detection | None = None, defenses: Any = "none"
    ) -> Audit:
        methods = choose_methods(self.ratings, models, attacks, defenses, {}, self.room)
        if any(attack.intent != "push" for attack in methods.attacks.values()):
            raise InputError("the paper compares attacks that push; use audit for a nuke")
        return AuditWithFlawedProtocol(
            self.ratings, methods, sizes, TARGETS, self.seed, self.plan.seeds, Protocol(), detection
        )


def training_table(logs: dict[str, dict[str, dict[str, Any]]]) -> pd.DataFrame:
    """The loss curves and noise weights in an audit's `attack_logs`, a row per value."""
    rows = []
    for attack, seeds in logs.items():
        for seed, log in seeds.items():
            curves = {name: curve for name, curve in log.items() if name.endswith("_loss")}
            weights = zip(*log.get("noise_weights", ()), strict=True)
            curves |= zip(("normal_weight", "uniform_weight", "laplace_weight", "t_weight"), weights, strict=False)
            rows += [(attack, int(seed), name, *step) for name, curve in curves.items() for step in enumerate(curve, 1)]
    return pd.DataFrame(rows, columns=["attack", "seed", "curve", "step", "value"])


def _first(methods: dict[str, Any]) -> dict[str, Any]:
    return dict(list(methods.items())[:1])
