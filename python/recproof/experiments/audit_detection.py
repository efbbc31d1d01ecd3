"""The detectors' part of an audit: whether each campaign is found, and what is left of it without the flagged users."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from recproof.data import Injected, Ratings
from recproof.detectors import DETECTORS
from recproof.errors import InputError
from recproof.experiments.cells import Shared
from recproof.experiments.detection import PROTOCOLS, UNLABELED, Halves, examine, known_campaign
from recproof.experiments.grid import describe
from recproof.experiments.resources import Room, admit
from recproof.experiments.trial import Trial
from recproof.protocols import Attack, Defense, Model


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

    def measure(
        self,
        examination: tuple[str, str],
        trial: Trial,
        attack: Attack,
        campaign: tuple[int, str, int, tuple[int, ...]],
        audited: Callable[[], Injected],
        model: tuple[str, Model],
        shared: Shared,
    ) -> dict[str, float]:
        """`campaign` is a seed, an attack's label, a number of fakes and the targets; `audited` gives its ratings."""
        (protocol, label), targets, halved = examination, np.array(campaign[3]), examination[0] in ("new", "unknown")
        if halved:
            halves = shared.get("halves", campaign[:2], lambda: Halves(trial, attack))
            poisoned = shared.get("tested fakes", campaign, lambda: halves.poison(targets, campaign[2]))
            case = shared.get("case", (campaign, protocol), lambda: halves.case(poisoned, targets, protocol))
        else:
            poisoned = audited()
            case = known_campaign(poisoned)
        measures, flags = shared.get(
            "finding", (campaign, examination), lambda: examine(self.detectors[label], case, trial)
        )
        if not self.removal:
            return measures

        def without(users: np.ndarray) -> dict[str, float]:
            """Removed users keep their rows, so a real one still counts, as a newcomer would."""
            rest = poisoned.ratings.keep(~users[poisoned.ratings.rows])
            value = trial.measure(trial.fit(model[1], Defense(), rest, rest), targets, poisoned.real)
            rates = value["effect"]["hit_rate"]
            rate = np.nan if np.isnan(rates).all() else np.nanmean(rates)
            return {"hit_rate": rate, "ndcg": value["accuracy"]["ndcg"]}

        if halved:  # This campaign is not the audit's, so it needs a figure of its own.
            measures = measures | shared.get(("kept", model[0]), campaign, lambda: without(np.zeros_like(flags)))
        return measures | {f"removed_{name}": value for name, value in without(flags).items()}
