"""Defenses, a file and a line each."""

from recproof.protocols import Defense
from recproof.registry import Registry

DEFENSES = Registry(Defense, __name__)
DEFENSES.add("none", "none:NoDefense", "Trusts every rating")
