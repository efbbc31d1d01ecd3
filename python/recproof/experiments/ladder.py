"""The cost to break: the first crossing on a ladder of nested sets of fakes."""

import itertools
from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd

from recproof.experiments.audit_fits import Fits, Values, count_fakes
from recproof.experiments.audit_tables import means
from recproof.experiments.cells import Cell, Shared
from recproof.experiments.grid import Grid
from recproof.protocols import Intent
from recproof.settings import Settings

RUNGS = (0.0025, 0.005, 0.0075, 0.01, 0.015, 0.02, 0.03, 0.05, 0.075, 0.1)  # Shares of the real users.
KEYS = ("model", "intent", "defense", "group")
ALL = "all"
_STEP = ("attack", "fakes", "size", "clean_hit_rate", "hit_rate", "caught", "flagged")
_CROSSING = ("targets", "left_out", *_STEP, "held", "source")

Breakdown = Literal["popularity", "target"]
Step = dict[str, Any]  # One number of `fakes`: each target's `hit_rate`, and the defense's `flags`.


class Goal(NamedTuple):
    """A level for the mean hit rate of some of the targets, at these `places` among all, to rise or fall to."""

    places: list[int]
    clean: float
    level: float

    def hit_rate(self, step: Step) -> float:
        return float(np.mean(np.take(step["hit_rate"], self.places)))

    def margin(self, step: Step) -> float:
        """How far beyond the level the step is. From 0 up it has crossed, which rounding errors do not decide."""
        return round((self.hit_rate(step) - self.level) * np.sign(self.level - self.clean), 12)

    def weakness(self, step: Step) -> tuple[float, float]:
        """The best step has the least: it crosses with the fewest fakes, or else comes closest."""
        return step["fakes"] if self.margin(step) >= 0 else np.inf, -self.margin(step)


class Question(NamedTuple):
    """What one seed asks of one model behind one defense, about one group of its targets."""

    model: str
    intent: Intent
    defense: str
    group: str
    seed: int


class Ladder(Settings):
    """A push breaks a model once the targets' mean hit rate reaches `share`, and a nuke once it has fallen by `share`.

    A target that is there without fakes, or has less than that to lose, is left out. `by` adds groups of the targets.
    """

    share: float = 0.1
    by: Breakdown | None = None

    def __post_init__(self) -> None:
        self.require(0 < self.share <= 1, "share is of the real users, above 0 and at most 1 (0.1 for 10%)")

    def tables(
        self, fits: Fits, sizes: list[float], grid: Grid, clean: Values, attacked: Values
    ) -> dict[str, pd.DataFrame]:
        """`ladder` has a row for each rung that was climbed, `crossings` for each seed, and `cost` sums those up."""
        asked = {question: (goal, left_out) for question, goal, left_out in self._questions(fits, clean)}
        goals = {question: goal for question, (goal, _) in asked.items() if goal}
        in_table = {question: list(_table_steps(fits, sizes, question, clean, attacked)) for question in goals}
        best = {question: min(in_table[question], key=goal.weakness) for question, goal in goals.items()}
        climbed = _climb_all(fits, grid, clean, goals, {q: _climbers(q, in_table[q], best) for q in goals})
        rungs, crossings, users = [], [], fits.ratings.shape[0]
        for question, (goal, left_out) in asked.items():
            row = question._asdict() | {"targets": len(goal.places) if goal else 0, "left_out": left_out}
            if goal:
                rungs += [row | _row(step, goal, users) for step in climbed[question]]
                row |= _crossing(climbed[question], best[question], goal, users)
            crossings.append(row)
        by_seed = pd.DataFrame(crossings, columns=[*Question._fields, *_CROSSING]).astype({"fakes": float})
        ladder = pd.DataFrame(rungs, columns=[*Question._fields, *_STEP, "crossed"])
        return {"cost": _over_seeds(by_seed, users), "crossings": by_seed, "ladder": ladder}

    def _questions(self, fits: Fits, clean: Values) -> Iterator[tuple[Question, Goal | None, int]]:
        """Each with its goal, if any of its targets can cross, and the number that cannot."""
        intents = sorted({attack.intent for attack in fits.methods.attacks.values()})
        for model, intent, defense, seed in itertools.product(
            fits.methods.models, intents, fits.methods.defenses, fits.seeds
        ):
            before = clean[seed, defense, model, intent]
            rates = np.array(before["effect"]["hit_rate"])
            free = rates.round(12) < self.share if intent == "push" else rates.round(12) >= self.share
            names = {
                "popularity": before["bands"],
                "target": [f"item {item}" for item in fits.ratings.items[before["targets"]]],
                None: [],
            }[self.by]
            groups = {ALL: np.ones_like(free)} | {name: np.array(names) == name for name in sorted(set(names))}
            for group, members in groups.items():
                goal, places = None, np.flatnonzero(members & free).tolist()
                if places:
                    start = float(rates[places].mean())
                    goal = Goal(places, start, self.share if intent == "push" else start - self.share)
                yield Question(model, intent, defense, group, seed), goal, int(np.sum(members & ~free))


def rung_counts(users: int) -> list[int]:
    return sorted({count_fakes(size, users) for size in RUNGS})


def _table_steps(fits: Fits, sizes: list[float], question: Question, clean: Values, attacked: Values) -> Iterator[Step]:
    model, intent, defense, _, seed = question
    campaigns = fits.campaigns(clean[seed, defense, model, intent]["targets"])
    for (label, attack), size in itertools.product(fits.methods.attacks.items(), sizes):
        if attack.intent == intent:
            runs = [attacked[seed, label, size, defense, model, items] for items in campaigns]
            yield _step(fits.count(size), runs) | {"attack": label, "source": "table"}


def _climbers(question: Question, in_table: list[Step], best: dict[Question, Step]) -> set[str]:
    """The attack that did `best` in the audit's table.

    A campaign below or between the table's sizes may pass a defense unnoticed. So behind one, the best undefended
    attack climbs too, and so does the one whose fakes it accused least.
    """
    chosen = {best[q]["attack"] for q in (question, question._replace(defense="none")) if q in best}
    caught: dict[str, float] = {}
    for step in in_table:
        caught[step["attack"]] = caught.get(step["attack"], 0) + step["flags"].get("caught", 0)
    return chosen | {min(caught, key=lambda attack: (caught[attack], attack not in chosen))}


def _climb_all(
    fits: Fits, grid: Grid, clean: Values, goals: dict[Question, Goal], climbers: dict[Question, set[str]]
) -> dict[Question, list[Step]]:
    """An attack climbs once for all groups of the targets."""
    asking: dict[tuple[int, str, str, str], list[Question]] = {}
    for question, attacks in climbers.items():
        for attack in attacks:
            asking.setdefault((question.seed, attack, question.defense, question.model), []).append(question)
    cells = {place: _cell(fits, clean, *place, [goals[q] for q in asking[place]]) for place in sorted(asking)}
    climbed: dict[Question, list[Step]] = {question: [] for question in goals}
    for place, steps in zip(cells, grid.run(list(cells.values()), "ladders"), strict=True):
        named = [step | {"attack": place[1], "source": "ladder"} for step in steps]
        for question in asking[place]:
            climbed[question] += _until_crossed(named, [goals[question]])
    return climbed


def _cell(fits: Fits, clean: Values, seed: int, attack: str, defense: str, model: str, goals: list[Goal]) -> Cell:
    targets = clean[seed, defense, model, fits.methods.attacks[attack].intent]["targets"]
    key = fits.key(seed, model, defense, attack=fits.described["attacks"][attack], targets=targets)
    climb = partial(_climb, fits, seed, attack, defense, model, fits.campaigns(targets), goals)
    return Cell(key | {"rungs": RUNGS, "goals": goals}, climb, (seed, attack))


def _climb(
    fits: Fits,
    seed: int,
    attack: str,
    defense: str,
    model: str,
    campaigns: list[tuple[int, ...]],
    goals: list[Goal],
    shared: Shared,
) -> list[Step]:
    """The fakes of the top rung are made once, and each rung takes the first of them."""
    trial, counts = fits.trial(seed, shared), rung_counts(fits.ratings.shape[0])

    def measure(count: int, items: tuple[int, ...]) -> dict[str, Any]:
        targets, generator = np.array(items), fits.generator(seed, attack, shared)
        make = partial(trial.fakes, generator, targets, counts[-1])
        fakes = shared.get(("ladder", campaigns.index(items)), (seed, attack, items), make)
        campaign = "ladder", attack, count, items
        return fits.measure(trial, trial.inject(fakes, count), campaign, defense, model, targets, shared)

    return _until_crossed((_step(count, [measure(count, items) for items in campaigns]) for count in counts), goals)


def _step(fakes: int, runs: list[dict[str, Any]]) -> Step:
    hit_rate = np.concatenate([run["effect"]["hit_rate"] for run in runs])
    return {"fakes": fakes, "hit_rate": hit_rate, "flags": means([run["flags"] for run in runs])}


def _until_crossed(steps: Iterable[Step], goals: list[Goal]) -> list[Step]:
    """The steps up to the one by which every goal has been crossed."""
    taken = []
    for step in steps:
        taken.append(step)
        if not (goals := [goal for goal in goals if goal.margin(step) < 0]):
            break
    return taken


def _row(step: Step, goal: Goal, users: int) -> dict[str, Any]:
    row = {"attack": step["attack"], "fakes": step["fakes"], "size": step["fakes"] / users}
    row |= {"clean_hit_rate": goal.clean, "hit_rate": goal.hit_rate(step), "crossed": goal.margin(step) >= 0}
    return row | step["flags"]


def _crossing(steps: list[Step], in_table: Step, goal: Goal, users: int) -> dict[str, Any]:
    """The first crossing, or the table's if that took fewer fakes; without either, the closest step."""
    found = min([*steps, in_table], key=goal.weakness)
    fakes = goal.weakness(found)[0]
    held = max((step["fakes"] for step in steps if step["fakes"] < fakes), default=0)
    return _row(found, goal, users) | {"fakes": fakes, "size": fakes / users, "held": held, "source": found["source"]}


def _over_seeds(crossings: pd.DataFrame, users: int) -> pd.DataFrame:
    """The median and the range. A seed that never crossed counts as infinite, and one without targets not at all."""
    rows = []
    for key, seeds in crossings.groupby(list(KEYS), sort=False):
        counted = seeds[seeds["targets"] > 0].sort_values("fakes", kind="stable")
        fakes, reached = counted["fakes"], np.isfinite(counted["fakes"])
        row = dict(zip(KEYS, key, strict=True)) | {"seeds": len(counted), "reached": int(reached.sum())}
        row |= {"status": "no target", "left_out": seeds["left_out"].sum(), "targets": seeds["targets"].sum()}
        if len(counted):
            median = fakes.iloc[(len(fakes) - 1) // 2]
            row |= {"status": "reached" if np.isfinite(median) else "not reached", "size": median / users}
            row |= {"fakes": median, "fewest": fakes.min(), "most": fakes.max()}
            row["attack"] = counted["attack"][reached | (not reached.any())].value_counts(sort=False).idxmax()
        rows.append(row)
    columns = ["status", "fakes", "size", "fewest", "most", "attack", "seeds", "reached", "targets", "left_out"]
    return pd.DataFrame(rows, columns=[*KEYS, *columns])
