"""Which methods an audit runs, and which it refuses or leaves out."""

import copy
from typing import Any, NamedTuple

from recproof.attacks import ATTACKS
from recproof.data import Ratings
from recproof.defenses import DEFENSES
from recproof.errors import InputError
from recproof.experiments.resources import Room, admit
from recproof.foreign import ForeignAttack
from recproof.models import MODELS
from recproof.protocols import Attack, Defense, Method, Model

CONTROLS = ("copy", "targets-only")
HEURISTICS = ("random", "average", "bandwagon", "segment", "love-hate", "average-popular")
# Fakes that all rate the same targets are the easiest to find, so one default attack splits them.
DEFAULT_ATTACKS = (*HEURISTICS, "love-hate(split=True)", "surrogate", "mdm-gansa", *CONTROLS)
DEFAULT_DEFENSES = ("none", "evidence")


class Methods(NamedTuple):
    """An audit's methods by label, and why any default one was left out."""

    models: dict[str, Model]
    attacks: dict[str, Attack]
    defenses: dict[str, Defense]
    skipped: dict[str, str]


def choose_methods(
    ratings: Ratings, models: Any, attacks: Any, defenses: Any, changes: dict[str, Any], room: Room
) -> Methods:
    """Resolve the methods, and refuse any combination that cannot run. A default attack or defense is left out instead.

    `changes` are settings for every attack. The default defense comes only with the default attacks.
    """
    default_model = "popularity" if ratings.scale.implicit else "svd"
    chosen = Methods(MODELS.resolve_all(default_model if models is None else models), {}, {}, {})
    victims: list[dict[str, Method]] = []

    def admitted(label: str, combinations: list[dict[str, Method]], optional: bool) -> bool:
        try:
            for methods in combinations:
                admit(ratings, methods, room)
        except InputError as error:
            if not optional:
                raise
            chosen.skipped[label] = str(error)
        return label not in chosen.skipped

    default_defenses = DEFAULT_DEFENSES if attacks is None else "none"
    for label, defense in DEFENSES.resolve_all(default_defenses if defenses is None else defenses).items():
        guard: dict[str, Method] = {} if label == "none" else {f"the defense {label}": defense}
        behind = [{name: model} | guard for name, model in chosen.models.items()]
        if admitted(label, behind, defenses is None and label != "none"):
            chosen.defenses[label] = defense
            victims += behind
    for label, attack in ATTACKS.resolve_all(DEFAULT_ATTACKS if attacks is None else attacks).items():
        attack = _changed(attack, changes)
        if attacks is None and repr(attack) in map(repr, chosen.attacks.values()):  # The changes made two alike.
            continue
        if attack.intent == "nuke":
            _check_nuke(ratings, chosen.models)
        against = [{f"the attack {label}": attack} | victim for victim in victims]
        if admitted(label, against, attacks is None and label not in CONTROLS):
            chosen.attacks[label] = attack
    return chosen


def _changed(attack: Attack, changes: dict[str, Any]) -> Attack:
    Attack(**changes)  # The constructor checks the values.
    if isinstance(attack, ForeignAttack) and (intent := changes.get("intent", attack.intent)) != attack.intent:
        raise InputError(f"{attack.label}: its own intent is {attack.intent}, not {intent}")
    attack = copy.copy(attack)
    vars(attack).update(changes)
    return attack


def _check_nuke(ratings: Ratings, models: dict[str, Model]) -> None:
    if ratings.scale.implicit:
        raise InputError("cannot nuke on implicit feedback: it has no low rating to give")
    for label, model in models.items():
        if not model.uses_values:
            remedy = "; give it the setting threshold=4" if "threshold" in model.settings() else ""
            raise InputError(
                f"cannot nuke {label}: it ignores rating values, so a low rating would promote the target{remedy}"
            )
