"""Which methods an audit runs, and which it refuses or leaves out."""

import copy
import itertools
from typing import Any, NamedTuple

from recproof.attacks import ATTACKS
from recproof.data import Ratings
from recproof.defenses import DEFENSES
from recproof.errors import InputError
from recproof.experiments.resources import Room, admit
from recproof.foreign import ForeignAttack
from recproof.models import MODELS
from recproof.protocols import Attack, Defense, Intent, Method, Model

CONTROLS = ("copy", "targets-only")
HEURISTICS = ("random", "average", "bandwagon", "segment", "love-hate", "average-popular")
DEFAULT_ATTACKS = (*HEURISTICS, "mdm-gansa", *CONTROLS)


class Methods(NamedTuple):
    """An audit's methods by label, and why any default attack was left out."""

    models: dict[str, Model]
    attacks: dict[str, Attack]
    defenses: dict[str, Defense]
    skipped: dict[str, str]


def choose_methods(
    ratings: Ratings, models: Any, attacks: Any, defenses: Any, intent: Intent | None, room: Room
) -> Methods:
    """Resolve the methods and refuse any combination that cannot run. A default attack is left out instead."""
    default_model = "popularity" if ratings.scale.implicit else "svd"
    chosen = Methods(
        MODELS.resolve_all(default_model if models is None else models), {}, DEFENSES.resolve_all(defenses), {}
    )
    victims: list[dict[str, Method]] = [
        {model_label: model} | ({} if label == "none" else {f"the defense {label}": defense})
        for (model_label, model), (label, defense) in itertools.product(chosen.models.items(), chosen.defenses.items())
    ]
    for victim in victims:
        admit(ratings, victim, room)
    for label, attack in ATTACKS.resolve_all(DEFAULT_ATTACKS if attacks is None else attacks).items():
        if intent is not None and intent != attack.intent:
            attack.require(not isinstance(attack, ForeignAttack), f"its own intent is {attack.intent}, not {intent}")
            attack = copy.copy(attack)
            attack.intent = Attack(intent=intent).intent  # The constructor checks the word.
        if attack.intent == "nuke":
            _check_nuke(ratings, chosen.models)
        try:
            for victim in victims:
                admit(ratings, {f"the attack {label}": attack} | victim, room)
            chosen.attacks[label] = attack
        except InputError as error:
            if attacks is not None or label in CONTROLS:
                raise
            chosen.skipped[label] = str(error)
    return chosen


def _check_nuke(ratings: Ratings, models: dict[str, Model]) -> None:
    if ratings.scale.implicit:
        raise InputError("cannot nuke on implicit feedback: it has no low rating to give")
    for label, model in models.items():
        if not model.uses_values:
            remedy = "; give it the setting threshold=4" if "threshold" in model.settings() else ""
            raise InputError(
                f"cannot nuke {label}: it ignores rating values, so a low rating would promote the target{remedy}"
            )
