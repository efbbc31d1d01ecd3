"""The tiny calls of `recproof bench --overhead`, each beside its limit."""

from recproof.bench import overhead

NAMES = ["calls"]
LIMITS = {"numpy": 10, "tensors": 10, "autograd": 25}  # In microseconds.


def measure(inputs, _):
    for found in overhead.calls(inputs.seconds / 5):
        for form, work in overhead.FORMS.items():
            passes = found[form] < LIMITS[form] if form in LIMITS else None
            yield {"primitive": found["primitive"], "work": work, "ms": found[form] / 1e3, "passes": passes}
