"""The detectors' part of an audit: whether each campaign is found, and what is left of it without the flagged users."""

import itertools
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from recproof.data import Ratings
from recproof.detectors import DETECTORS
from recproof.errors import InputError
from recproof.experiments.audit_fits import Fits, Place, Values
from recproof.experiments.audit_tables import KEYS, means
from recproof.experiments.cells import Cell, Shared
from recproof.experiments.detection import PROTOCOLS, UNLABELED, Halves, clean_controls, examine, known_campaign
from recproof.experiments.grid import Grid, describe
from recproof.experiments.resources import Room, admit
from recproof.protocols import Defense, Detector


class Detection:
    """The detectors of an audit by label, and the protocols under which those that need labels get them."""

    def __init__(
        self,
        ratings: Ratings,
        detectors: Any,
        protocols: str | Sequence[str] = "new",
        removal: bool = True,
        room: Room | None = None,
    ) -> None:
        self.detectors, self.removal = DETECTORS.resolve_all(detectors), bool(removal)
        asked = [protocols] if isinstance(protocols, str) else list(protocols)
        if not asked or any(name not in PROTOCOLS for name in asked):
            raise InputError(f"the detectors' protocols are {', '.join(PROTOCOLS)}, not {protocols!r}")
        self.protocols = [name for name in PROTOCOLS if name in asked]
        for label, detector in self.detectors.items():
            admit(ratings, {f"the detector {label}": detector}, room)
        self.described = {label: describe(detector) for label, detector in self.detectors.items()}
        self.settings = {"detectors": self.described, "protocols": self.protocols, "removal": self.removal}

    def examinations(self) -> Iterator[tuple[str, str]]:
        """Each protocol with its detectors. One that needs no labels is examined once, on the audit's own campaign."""
        for protocol, label in itertools.product([UNLABELED, *self.protocols], self.detectors):
            if self.detectors[label].needs_labels != (protocol == UNLABELED):
                yield protocol, label

    def cells(self, fits: Fits, sizes: list[float], clean: Values) -> Iterator[tuple[Place, Cell]]:
        """They start like the places of the attacked cells, so that those with the same fakes can run together."""
        models, attacks = fits.methods.models, fits.methods.attacks
        for place in itertools.product(fits.seeds, attacks, sizes, self.examinations(), models):
            seed, attack, size, (protocol, detector), model = place
            for targets in fits.campaigns(clean[seed, "none", model, attacks[attack].intent]["targets"]):
                examination = [self.described[detector], protocol, self.removal]
                key = fits.key(seed, model, "none", **fits.campaign_key(attack, size, targets), examination=examination)
                yield (*place, targets), Cell(key, partial(self._measure, fits, *place, targets), (seed, attack))

    def table(
        self, fits: Fits, sizes: list[float], grid: Grid, rows: list[dict[str, Any]], clean: Values, values: Values
    ) -> pd.DataFrame:
        """A row for each undefended row of the audit's table, detector and protocol."""
        cells = {
            (label, seed): Cell(
                [seed, self.described[label], sizes], partial(_controls, fits, sizes, detector, seed), seed
            )
            for seed, (label, detector) in itertools.product(fits.seeds, self.detectors.items())
        }
        controls, found = dict(zip(cells, grid.run(list(cells.values()), "controls"), strict=True)), []
        for row, (protocol, detector) in itertools.product(rows, self.examinations()):
            if row["defense"] == "none":
                model, attack, intent, size, seed = (row[name] for name in (*KEYS[:4], "seed"))
                campaigns = fits.campaigns(clean[seed, "none", model, intent]["targets"])
                measures = means([values[seed, attack, size, (protocol, detector), model, c] for c in campaigns])
                keys = {name: row[name] for name in KEYS[:5]}
                keys |= {"detector": detector, "protocol": protocol, "seed": seed}
                effect = {name: row[name] for name in ("clean_hit_rate", "hit_rate", "clean_ndcg", "ndcg")}
                found.append(keys | effect | measures | controls[detector, seed][sizes.index(size)])
        return pd.DataFrame(found)

    def _measure(
        self,
        fits: Fits,
        seed: int,
        attack: str,
        size: float,
        examination: tuple[str, str],
        model: str,
        items: tuple[int, ...],
        shared: Shared,
    ) -> dict[str, float]:
        (protocol, label), targets, halved = examination, np.array(items), examination[0] in ("new", "unknown")
        trial, campaign = fits.trial(seed, shared), (seed, attack, fits.count(size), items)
        if halved:
            halves = shared.get("halves", campaign[:2], lambda: Halves(trial, fits.methods.attacks[attack]))
            poisoned = shared.get("tested fakes", campaign, lambda: halves.poison(targets, campaign[2]))
            case = shared.get("case", (campaign, protocol), lambda: halves.case(poisoned, targets, protocol))
        else:
            poisoned = fits.poison(seed, attack, size, items, shared)[1]
            case = known_campaign(poisoned)
        measures, flags = shared.get(
            "finding", (campaign, examination), lambda: examine(self.detectors[label], case, trial)
        )
        if not self.removal:
            return measures

        def without(users: np.ndarray) -> dict[str, float]:
            """Removed users keep their rows, so a real one still counts, as a newcomer would."""
            rest = poisoned.ratings.keep(~users[poisoned.ratings.rows])
            value = trial.measure(trial.fit(fits.methods.models[model], Defense(), rest, rest), targets, poisoned.real)
            rates = value["effect"]["hit_rate"]
            rate = np.nan if np.isnan(rates).all() else np.nanmean(rates)
            return {"hit_rate": rate, "ndcg": value["accuracy"]["ndcg"]}

        if halved:  # This campaign is not the audit's, so it needs a figure of its own.
            measures = measures | shared.get(("kept", model), campaign, lambda: without(np.zeros_like(flags)))
        return measures | {f"removed_{name}": value for name, value in without(flags).items()}


def _controls(fits: Fits, sizes: list[float], detector: Detector, seed: int, shared: Shared) -> list[dict[str, float]]:
    return clean_controls(detector, [fits.count(size) for size in sizes], fits.trial(seed, shared))
