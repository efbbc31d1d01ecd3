"""The rows of the registered methods."""

from functools import partial
from importlib import import_module

from bench.speed.rows import ML
from recproof.attacks import ATTACKS
from recproof.defenses import DEFENSES
from recproof.detectors import DETECTORS
from recproof.models import MODELS

REGISTRIES = {"models": MODELS, "attacks": ATTACKS, "detectors": DETECTORS, "defenses": DEFENSES}
_LAZY = "torch._dynamo", "sklearn.ensemble"  # What a first fit would import, in a round that may be the only one.


def measure(part, inputs, name):
    """The module named `part` has a table of duels, by class. A class's further names are timed on ML-1M alone."""
    entries, make = REGISTRIES[part].entries, partial(REGISTRIES[part].create, name)
    duel, shapes = import_module(f"bench.speed.{part}").DUELS[entries[name].path.split(":")[1]]
    first = next(other for other, entry in entries.items() if entry.path == entries[name].path)
    for library in _LAZY:
        import_module(library)
    for shape in shapes if name == first and not inputs.tiny else ML:
        yield {"input": shape} | duel(make, inputs.get(shape)).run(inputs.seconds / (1 if shape == "ml-1m" else 3))
