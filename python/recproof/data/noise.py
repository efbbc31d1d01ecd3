"""Seeded corruption of ratings, with a record of what changed."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from recproof.data.ratings import Ratings, build_csr
from recproof.data.scale import Scale
from recproof.errors import InputError

Values = NDArray[np.float32]


class Corrupted(NamedTuple):
    """Noisy ratings and, for each of them, the true value: NaN where the rating was made up."""

    ratings: Ratings
    truth: Values

    @property
    def mask(self) -> NDArray[np.bool_]:
        """Which of the ratings were changed or made up."""
        return self.ratings.matrix.data != self.truth


def corrupt(ratings: Ratings, kind: str, rate: float, *, avoid: Ratings | None = None, seed: int = 0) -> Corrupted:
    """Corrupt the share `rate` of the ratings, or all that the kind can change if those are fewer.

    - "uniform": another level of the scale. "flip": the mirror image. "inflation": the top rating.
    - "jitter": plus Normal(0, 1) on 1..5, rounded and clipped, so some of the chosen ratings stay as they were.
    - "careless": the share `rate` of the users draw all their ratings uniformly.
    - "false-uniform", "false-popular": top ratings on cells that neither `ratings` nor `avoid` has, drawn uniformly
      or by the user's activity times the item's popularity. The result has no timestamps.
    """
    check_noise(ratings, kind, rate)
    rng, count = np.random.default_rng(seed), round(rate * ratings.nnz)
    if kind in _ADDED:
        return _add_top_ratings(ratings, _free_cells(ratings, avoid, count, _ADDED[kind], rng))
    truth, standard = ratings.matrix.data, ratings.standard
    values = standard.matrix.data
    if kind == "careless":
        users = np.flatnonzero(ratings.user_counts)
        chosen = ratings.entries(rng.choice(users, round(rate * len(users)), replace=False))[0]
    else:
        fixed = {"flip": 3, "inflation": 5}.get(kind, np.nan)
        eligible = np.flatnonzero(values != fixed)
        chosen = rng.choice(eligible, min(count, len(eligible)), replace=False)
    drawn = _CHANGED[kind](values[chosen], standard.scale, rng)
    noisy = truth.copy()
    kept = standard.scale.round(drawn) == values[chosen]
    noisy[chosen] = np.where(kept, truth[chosen], ratings.scale.from_standard(drawn))
    return Corrupted(ratings.with_values(noisy), truth)


def check_noise(ratings: Ratings, kind: str, rate: float) -> None:
    if kind not in NOISE_KINDS:
        raise InputError(f"unknown kind of noise {kind!r}; choose from {', '.join(NOISE_KINDS)}")
    if not 0 <= rate <= 1:
        raise InputError(f"a rate of noise must be from 0 to 1, not {rate}")
    if ratings.scale.implicit and kind in _CHANGED:
        raise InputError(f"{kind} noise changes rating values, and implicit feedback has none")


def _any_level(values: Values, scale: Scale, rng: np.random.Generator) -> np.ndarray:
    if scale.step is None:
        return rng.uniform(1, 5, len(values))
    return 1 + scale.step * rng.integers(round(4 / scale.step) + 1, size=len(values))


def _other_level(values: Values, scale: Scale, rng: np.random.Generator) -> np.ndarray:
    if scale.step is None:
        return _any_level(values, scale, rng)
    levels = round(4 / scale.step) + 1
    return 1 + scale.step * ((np.rint((values - 1) / scale.step) + rng.integers(1, levels, len(values))) % levels)


def _cells(ratings: Ratings) -> NDArray[np.int64]:
    return ratings.rows * np.int64(ratings.shape[1]) + ratings.matrix.indices


def _free_cells(
    ratings: Ratings, avoid: Ratings | None, count: int, popular: bool, rng: np.random.Generator
) -> NDArray[np.int64]:
    """`count` distinct unrated cells, or as many as can be drawn."""
    users, items = ratings.shape
    rows, columns = (ratings.rows, ratings.matrix.indices) if popular else (np.arange(users), np.arange(items))
    taken = _cells(ratings) if avoid is None else np.concatenate([_cells(ratings), _cells(avoid)])
    reachable = np.isin(taken // items, rows) & np.isin(taken % items, columns)
    count = min(count, len(np.unique(rows)) * len(np.unique(columns)) - len(np.unique(taken[reachable])))
    found = np.empty(0, np.int64)
    while len(found) < count:
        drawn = rng.choice(rows, 2 * count + 1000).astype(np.int64) * items + rng.choice(columns, 2 * count + 1000)
        found = np.concatenate([found, drawn[~np.isin(drawn, taken)]])
        found = found[np.sort(np.unique(found, return_index=True)[1])]
    return found[:count]


def _add_top_ratings(ratings: Ratings, added: NDArray[np.int64]) -> Corrupted:
    cells = np.concatenate([_cells(ratings), added])
    order = np.argsort(cells, kind="stable")
    rows, columns = np.divmod(cells[order], ratings.shape[1])

    def extend(values: Values, fill: float) -> Values:
        return np.concatenate([values, np.full(len(added), fill, np.float32)])[order]

    top, indptr = ratings.scale.high, np.searchsorted(rows, np.arange(ratings.shape[0] + 1))
    noisy = replace(
        ratings,
        matrix=build_csr(extend(ratings.matrix.data, top), columns, indptr, ratings.shape[1]),
        criteria={name: extend(values, top) for name, values in ratings.criteria.items()},
        weights=None if ratings.weights is None else extend(ratings.weights, 1),
        timestamps=None if len(added) else ratings.timestamps,
    )
    return Corrupted(noisy, extend(ratings.matrix.data, np.nan))


_CHANGED: dict[str, Callable[[Values, Scale, np.random.Generator], np.ndarray]] = {
    "uniform": _other_level,
    "flip": lambda values, scale, rng: 6 - values,
    "jitter": lambda values, scale, rng: values + rng.standard_normal(len(values)),
    "inflation": lambda values, scale, rng: np.full(len(values), 5.0),
    "careless": _any_level,
}
_ADDED = {"false-uniform": False, "false-popular": True}  # Whether popular cells are likelier.
NOISE_KINDS = (*_CHANGED, *_ADDED)
