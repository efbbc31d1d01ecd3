"""The audit: every model, behind every defense, clean and under every attack at every size."""

import itertools
import numbers
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from recproof.attacks.budget import MIN_FILLERS
from recproof.data import Ratings
from recproof.defenses import DEFENSES
from recproof.errors import InputError
from recproof.experiments.audit_detection import Detection
from recproof.experiments.audit_fits import Fits, Place, Values
from recproof.experiments.audit_methods import Methods
from recproof.experiments.audit_tables import BOUNDS, KEYS, means, tabulate
from recproof.experiments.cells import Cell, Shared
from recproof.experiments.grid import Grid, seed_range
from recproof.experiments.ladder import Ladder
from recproof.experiments.options import RunOptions
from recproof.experiments.results import Result
from recproof.experiments.trial import Protocol


class Audit(Fits):
    """Clean cells run first, and name the targets. Each attacked cell is then one fit on one set of fakes.

    Detectors and the cost to break are judged against the undefended models, so with either, "none" always runs.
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
        ladder: Ladder | None = None,
    ) -> None:
        if (detection or ladder) and "none" not in methods.defenses:
            methods = methods._replace(defenses=DEFENSES.resolve_all("none") | methods.defenses)
        super().__init__(ratings, methods, protocol, seed_range(seed, seeds))
        self.sizes, self.targets = _sizes(sizes), _targets(ratings, targets)
        self.detection, self.ladder = detection, ladder
        drawn = isinstance(self.targets, int) and any(attack.intent == "push" for attack in methods.attacks.values())
        if protocol.band != "all" and not drawn:
            raise InputError(
                "band says where to draw the targets of a push; it does not apply to nukes or named targets"
            )

    def run(self, options: RunOptions) -> Result:
        targets = self.targets if isinstance(self.targets, int) else self.ratings.items[self.targets].tolist()
        settings = {"sizes": self.sizes, "targets": targets, "seeds": list(self.seeds)} | self.protocol.settings()
        settings |= self.detection.settings if self.detection else {}
        settings |= {"cost": self.ladder.settings()} if self.ladder else {}
        return self.run_on(Grid("audit", self.ratings, self.described | settings, options))

    def run_on(self, grid: Grid) -> Result:
        """`grid` may be that of a larger experiment."""
        self.device, grid.shared = grid.device, Shared()  # A label names one method only within an audit.
        cells = dict(self._clean_cells())
        clean = dict(zip(cells, grid.run(list(cells.values()), "clean fits"), strict=True))
        cells = dict(self._attacked_cells(clean))
        every = cells | dict(self.detection.cells(self, self.sizes, clean) if self.detection else {})
        places = sorted(every, key=lambda place: (*place[:3], place[-1]))  # Those with the same fakes come together.
        values = dict(zip(places, grid.run([every[place] for place in places], "attacked fits"), strict=True))
        rows = tabulate(self, self.sizes, clean, values)
        tables = {"targets": pd.DataFrame(rows.targets)}
        if self.detection:
            tables["detection"] = self.detection.table(self, self.sizes, grid, rows.main, clean, values)
        if self.ladder:
            tables |= self.ladder.tables(self, self.sizes, grid, clean, values)
        result = grid.result(rows.main, KEYS, bounds=BOUNDS, tables=tables)
        logged = dict.fromkeys(name for place in cells for name in means([values[place]["diagnostics"]]))
        result.manifest.update(skipped=self.methods.skipped, diagnostics=list(logged), attack_logs=rows.logs)
        return result

    def _clean_cells(self) -> Iterator[tuple[Place, Cell]]:
        intents = sorted({attack.intent for attack in self.methods.attacks.values()})
        for place in itertools.product(self.seeds, self.methods.defenses, self.methods.models, intents):
            seed, defense, model, intent = place
            key = self.key(seed, model, defense, intent=intent, targets=self.targets)
            yield place, Cell(key, partial(self.clean, self.targets, *place), (seed, defense))

    def _attacked_cells(self, clean: Values) -> Iterator[tuple[Place, Cell]]:
        models, attacks, defenses, _ = self.methods
        for seed, attack, size, defense, model in itertools.product(self.seeds, attacks, self.sizes, defenses, models):
            for targets in self.campaigns(clean[seed, defense, model, attacks[attack].intent]["targets"]):
                place = seed, attack, size, defense, model, targets
                key = self.key(seed, model, defense, **self.campaign_key(attack, size, targets))
                yield place, Cell(key, partial(self.attacked, *place), (seed, attack))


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
