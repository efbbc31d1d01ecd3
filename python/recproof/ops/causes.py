"""What the default denoiser's noise model makes of each rating, on the CPU. `defenses.noise_model` describes it."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from recproof.errors import InputError, RangeError
from recproof.ops._space import NUMPY, launch_on_cpu

MOST_LEVELS = 16


class Batch(NamedTuple):
    """All ratings of some users, user after user."""

    level: np.ndarray  # From 0, the bottom of the scale.
    signal: np.ndarray  # The prediction without that rating, centered, and shrunk by its uncertainty.
    affinity: np.ndarray  # The bin of its cell's affinity.
    counts: np.ndarray  # For each user.


class Parameters(NamedTuple):
    cuts: np.ndarray  # Of the ordinal logit, between the levels.
    channel: np.ndarray  # True level x given level: the chance that one becomes the other.
    strays: np.ndarray  # Their rate in each bin of affinity.
    slope: float
    power: float  # Of the habits.
    habit_prior: float  # A user's habits count for half after this many ratings.


class Explanation(NamedTuple):
    """The probability of each rating together with each cause, and the mean true rating on 1..5 under it."""

    clean: np.ndarray
    changed: np.ndarray
    stray: np.ndarray
    original: np.ndarray  # If it was changed.
    expected: np.ndarray  # If it says nothing.


def explain(batch: Batch, parameters: Parameters) -> Explanation:
    ratings, model = _checked(batch, parameters)
    causes = NUMPY.empty((len(Explanation._fields), len(batch.signal)), "float32")
    launch_on_cpu("rating_causes", ratings, model, causes, None)
    return Explanation(*causes)


def habits(batch: Batch, parameters: Parameters) -> NDArray[np.float32]:
    """Levels x ratings: the log of how many times more often than expected the user's other ratings truly have each."""
    ratings, model = _checked(batch, parameters)
    logs = NUMPY.empty((len(parameters.channel), len(batch.signal)), "float32")
    launch_on_cpu("rating_causes", ratings, model, None, logs)
    return logs


def _checked(batch: Batch, parameters: Parameters) -> tuple[tuple[Any, ...], tuple[Any, ...]]:
    """The kernel's `Observed` and `NoiseParameters`."""
    cuts, strays = (NUMPY.floats(getattr(parameters, name), name, (None,), "float32") for name in ("cuts", "strays"))
    if not 2 <= (levels := len(cuts) + 1) <= MOST_LEVELS:
        raise InputError(f"there must be from 2 to {MOST_LEVELS} levels, not {levels}")
    channel = NUMPY.floats(parameters.channel, "channel", (levels, levels), "float32")
    signal, counts = NUMPY.floats(batch.signal, "signal", (None,), "float32"), NUMPY.integers(batch.counts, "counts")
    offsets = np.append(0, counts.cumsum())
    if ((counts < 0) | (counts > len(signal))).any() or offsets[-1] != len(signal):
        raise InputError(f"counts must add up to the {len(signal)} ratings")
    level, bins = (_bytes(getattr(batch, name), name, len(signal)) for name in ("level", "affinity"))
    model = cuts, channel, strays, levels, min(len(strays), 256), *map(float, parameters[3:])
    return (level, bins, signal, offsets, len(counts)), model


def _bytes(numbers: Any, name: str, count: int) -> NDArray[np.uint8]:
    if not (isinstance(numbers, np.ndarray) and numbers.dtype == np.uint8 and numbers.shape == (count,)):
        numbers = NUMPY.integers(numbers, name, (count,))
        if ((numbers < 0) | (numbers > 255)).any():
            raise RangeError(f"a number in {name} is out of range")
    return np.ascontiguousarray(numbers, np.uint8)
