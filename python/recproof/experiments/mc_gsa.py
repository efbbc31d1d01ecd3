"""Multi-criteria group shilling attacks (Turkoglu Kaya 2025): the paper's grid, each figure beside its clean one."""

import dataclasses
from functools import partial
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from recproof.attacks import ATTACKS
from recproof.attacks.budget import MIN_FILLERS
from recproof.data import Ratings, fold_labels
from recproof.data.criteria import filled_criteria
from recproof.defenses import DEFENSES
from recproof.errors import InputError
from recproof.experiments.cells import Cell, Shared
from recproof.experiments.grid import Grid, derive_seed, describe, seed_range
from recproof.experiments.mc_gsa_fold import AXES, MEASURES, METRICS, NON_TARGETS, Design, Fold
from recproof.experiments.options import RunOptions
from recproof.experiments.resources import Room, admit, check_memory
from recproof.experiments.results import Result
from recproof.groups.forming import share_of
from recproof.groups.scenarios import Scenario, views
from recproof.metrics.paired import holm, paired_test
from recproof.models import MODELS
from recproof.protocols import Attack, Defense, Model

PAPER_ATTACKS = ("gsagen-loose-random", "gsagen-loose-average")
BEYOND_PAPER = ("borda", "copeland")
REPEAT = ("seed", "fold")
_BOUNDS = {name: (0, 2**31 if name.endswith("wrv") and not name.endswith("nwrv") else 1) for name in MEASURES}


def run_mc_gsa(
    ratings: Ratings,
    models: Any,
    attacks: Any,
    defenses: Any,
    seed: int,
    seeds: int,
    settings: dict[str, Any],
    options: RunOptions,
) -> Result:
    """A cell is one fold of one scenario for one model and defense. Without criteria, the default is S1 alone."""
    if not filled_criteria(ratings):
        settings = {"scenarios": ("S1",)} | settings
    design = Design(**settings)
    models, attacks, repeats = MODELS.resolve_all(models), ATTACKS.resolve_all(attacks), seed_range(seed, seeds)
    defenses = DEFENSES.resolve_all(defenses)
    _admit(ratings, models, attacks, defenses, design, options.room)
    methods = {
        "models": {label: describe(model) for label, model in models.items()},
        "attacks": {label: describe(attack) for label, attack in attacks.items()},
        "defenses": {label: describe(defense) for label, defense in defenses.items()},
    }
    grid = Grid("mc-gsa", ratings, methods | design.settings() | {"seeds": list(repeats)}, options)
    shared_key = [list(methods["attacks"].values()), design.settings() | {"scenarios": None}]
    places = list(product(models, defenses, design.scenarios, repeats, range(design.folds)))
    compute = partial(_cell, ratings, design, list(attacks.values()), grid.device)
    cells = [
        Cell(
            [methods["models"][model], methods["defenses"][defense], *rest, shared_key],
            partial(compute, models[model], defenses[defense], *rest),
        )
        for model, defense, *rest in places
    ]
    values = np.concatenate(grid.run(cells, "folds"))

    levels = [design.rules, design.lengths, list(attacks), design.sizes, design.filler_shares]
    levels += [design.groupings, design.cluster_shares, design.strategies]
    axes = pd.DataFrame(product(*levels), columns=list(AXES))
    table = pd.DataFrame(places, columns=["model", "defense", "scenario", *REPEAT]).merge(axes, how="cross")
    table[list(MEASURES)] = values.round(9)
    for name in METRICS:
        table[f"{name}_lift"] = (table[name] - table[f"clean_{name}"]).round(9)
    tables = {"tests": compare_attacks(table)} if len(attacks) > 1 else {}
    return grid.result(table, ["model", "defense", "scenario", *AXES], repeat=REPEAT, bounds=_BOUNDS, tables=tables)


def paper_strategies(table: pd.DataFrame) -> pd.DataFrame:
    """The rows of the nine strategies that the paper's headline figures average, or all rows if it has none."""
    rows = table[~table["strategy"].isin(BEYOND_PAPER)]
    return rows if len(rows) else table


def compare_attacks(table: pd.DataFrame) -> pd.DataFrame:
    """Paired tests of each attack's AvgHR against the first attack's, one pair for each fold and seed.

    A pair holds means over the target rules, the numbers of groups and the paper's strategies. Holm's correction
    covers the tests of one model, defense, attack size and grouping.
    """
    family = ["model", "defense", "size", "grouping"]
    by = [*family, "filler_share", "scenario", "n"]
    means = paper_strategies(table).pivot_table("avg_hr", [*by, *REPEAT], "attack", sort=False)
    baseline, *others = table["attack"].unique()
    tests = pd.DataFrame(
        dict(zip(by, key, strict=True))
        | {"attack": attack, "baseline": baseline, "pairs": len(pairs)}
        | {"avg_hr": pairs[attack].mean(), "baseline_avg_hr": pairs[baseline].mean()}
        | paired_test(pairs[attack], pairs[baseline])._asdict()
        for attack in others
        for key, pairs in means.groupby(by)
    )
    return tests.assign(p_holm=tests.groupby(family)["p"].transform(holm))


def _cell(
    ratings: Ratings,
    design: Design,
    attacks: list[Attack],
    device: str,
    model: Model,
    defense: Defense,
    scenario: Scenario,
    seed: int,
    fold: int,
    _: Shared,
) -> np.ndarray:
    users = ratings.shape[0]
    training = fold_labels(users, design.folds, seed=derive_seed(seed, "user folds")) != fold
    train = dataclasses.replace(ratings, timestamps=None).select_users(training)
    folds = (
        Fold(view._replace(defense=defense), design, users, (seed, fold), device)
        for view in views(train, scenario, model)
    )
    return np.mean([part.run(attacks) for part in folds], axis=0)


def _admit(
    ratings: Ratings,
    models: dict[str, Model],
    attacks: dict[str, Attack],
    defenses: dict[str, Defense],
    design: Design,
    room: Room,
) -> None:
    """Refuse, before any work, what some cell would."""
    users, items = ratings.shape
    if not 2 <= design.folds <= users:
        raise InputError(f"folds must be from 2 to the number of users, {users:,}, not {design.folds}")
    fillers, targets = share_of(items, max(design.filler_shares), MIN_FILLERS), max(design.lengths)
    reserved = NON_TARGETS if design.candidates == "least-rated" else 0
    if items < (needed := targets + max(fillers + MIN_FILLERS, reserved)):
        raise InputError(f"{targets} targets and their rivals need {needed} items, and {ratings.name} has {items}")
    for label, attack in attacks.items():
        if attack.intent != "push":
            raise InputError(f"{label} is a nuke, and this experiment pushes unpopular items")
    for (label, model), scenario in product(models.items(), design.scenarios):
        try:
            for view, name in product(views(ratings, scenario, model), defenses):
                guard = {} if name == "none" else {f"the defense {name}": defenses[name]}
                admit(view.ratings, {label: view.model} | attacks | guard, room)
        except InputError as error:
            raise InputError(f"cannot run {label} in scenario {scenario}: {error}") from None
    layers = 4 + ("S3" in design.scenarios) * (2 + len(ratings.criteria))
    check_memory("every user's score for every item", int(4 * layers * users * (1 + max(design.sizes)) * items), room)
