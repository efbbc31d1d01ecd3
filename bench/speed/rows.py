"""A row of the benchmark: its inputs, and how its sides are checked and timed."""

import os
import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any, Literal, NamedTuple

import numpy as np

from recproof.bench import SHAPES
from recproof.data import Ratings, demo, load, split

CORES = len(os.sched_getaffinity(0))
EVERY = SHAPES
WIDE = "tiny", "ml-1m", "douban"
ML = ("ml-1m",)
MOST_ROUNDS = 15
LONG, TURN = 4, 0.25  # Seconds.

# Another library doing the same work; our own plain code for it; or other work, which only gives a sense of scale.
Relation = Literal["peer", "baseline", "reference"]


class Input(NamedTuple):
    name: str
    ratings: Ratings
    train: Ratings
    test: Ratings


class Inputs:
    """The shapes of `recproof bench`, each with a tenth held out. `tiny` shrinks them all, and times nothing twice."""

    def __init__(self, data: str, tiny: bool) -> None:
        self.data, self.tiny, self.seconds = data, tiny, 0 if tiny else 1.5
        self.get = cache(self._make)

    def _make(self, name: str) -> Input:
        from recproof.bench.setup import Setup  # It imports torch, which would count in the peaks of `scale`.

        if name == "tiny" or self.tiny:
            ratings = demo(120, 90)
        else:
            ratings = load(self.data if name == "ml-1m" else Setup().shape(name).matrix)
        return Input(name, ratings, *split(ratings, 0.1))


@dataclass
class Duel:
    """One piece of work, done by recproof and by others. `check` takes our result and another's, and may remark."""

    work: str
    ours: Callable[[], Any]
    others: dict[str, Callable[[], Any]]
    check: Callable[[Any, Any], str | None] | None
    relation: Relation = "baseline"
    sample: float = 1  # The share of the work that the others do, in which their time is linear.

    def run(self, seconds: float) -> dict[str, Any]:
        """A first round is checked, and warms up. Then recproof and the fastest others take turns for `seconds`.

        A first round that takes over `LONG` is the only one: warming up cannot matter to it. A turn of short calls
        lasts `TURN`, since the idle threads of the side before spin for a while and take the cores.
        """
        first, results, notes = {}, {}, {}
        for name, call in {"recproof": self.ours, **self.others}.items():
            first[name], results[name] = timed(call)
            if self.check and name != "recproof":
                notes[name] = self.check(results["recproof"], results.pop(name))
        del results
        fastest = min(first[name] for name in self.others)
        close = {name: call for name, call in self.others.items() if first[name] < 1.5 * fastest + 0.01}
        calls, samples = {"recproof": self.ours, **close}, {name: [] for name in ("recproof", *close)}
        deadline = time.perf_counter() + seconds / 2
        for _ in range(MOST_ROUNDS if seconds and first["recproof"] + fastest < LONG else 0):
            for name, call in calls.items():
                end = time.perf_counter() + TURN
                while time.perf_counter() < end:
                    samples[name].append(timed(call)[0])
            if time.perf_counter() > deadline:
                break
        times = {name: statistics.median(taken or [first[name]]) for name, taken in samples.items()}
        ours, best = times.pop("recproof"), min(times, key=times.get)
        return row(self.work, ours, best, times[best] / self.sample, self.relation) | {"note": notes.get(best)}


def row(work: str, ours: float, other: str, theirs: float, relation: Relation, goal: float = 2) -> dict[str, Any]:
    """Times come in seconds. A row that stands beside a reference has no goal."""
    times = {"ms": 1e3 * ours, "other": other, "other_ms": 1e3 * theirs}
    passes = None if relation == "reference" else bool(theirs >= goal * ours)
    return {"work": work, **times, "relation": relation, "passes": passes}


def timed(call: Callable[[], Any]) -> tuple[float, Any]:
    began = time.perf_counter()
    result = call()
    return time.perf_counter() - began, result


def near(ours: Any, theirs: Any, share: float = 0.01) -> None:
    """The two differ by at most this share of the length of ours. NaN must meet NaN."""
    ours, theirs = (np.nan_to_num(np.asarray(values, float), nan=-1) for values in (ours, theirs))
    gap, length = np.linalg.norm(ours - theirs), np.linalg.norm(ours)
    if ours.shape != theirs.shape or not gap <= share * length:
        raise AssertionError(f"the results differ by {gap:.3g}, and ours has the length {length:.3g}")
