"""The default denoiser: evidence from a rating's value, its cell and its author, fused by Dempster's rule."""

from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

import numpy as np

from recproof import ops
from recproof.data import Ratings
from recproof.data.blocks import blocks
from recproof.defenses.denoiser import Denoiser, Opinion
from recproof.defenses.factors import Factors
from recproof.defenses.noise_model import AFFINITY_BINS, CHANGES, NoiseModel
from recproof.defenses.pattern import embed
from recproof.ops.blas import serial_blas
from recproof.ops.causes import Batch, Explanation

SOURCES = ("value", "cell", "author")

_MOST_LEVELS = 11  # Finer scales are judged in this many bins.
_SAMPLE, _LAST_SAMPLE = 15_000, 40_000  # The noise model learns from at least so many ratings, in each round.
_SAMPLE_SPAN = 120_000  # They are spread over the users who have this many.
_MOST_CARELESS = 0.5


class Evidence(NamedTuple):
    """Masses for `ops.combine_evidence`, `SOURCES` x ratings, and what follows from them for each rating."""

    reliable: np.ndarray
    noisy: np.ndarray
    denoised: np.ndarray  # The posterior mean of the true rating, on 1..5.
    stray: np.ndarray  # The chance that there is no opinion behind it.


class _Findings(NamedTuple):
    causes: Explanation
    odds: np.ndarray  # That each rating's author is careless.
    denoised: np.ndarray
    stray: np.ndarray

    def masses(self) -> Iterator[tuple[slice, tuple[np.ndarray, np.ndarray]]]:
        for part in blocks(len(self.stray)):
            here = Explanation(*(values[part] for values in self.causes))
            yield part, _masses(here, (here.clean + here.changed + here.stray) * self.odds[part])


class Confidence(Denoiser):
    """The chance that each rating is its user's true opinion. It is told neither the kind of noise nor its rate.

    A factor model of `rank` factors predicts each rating without it. Three sources then weigh in: whether the value
    looks changed, whether it is a top rating in a cell that its user was unlikely to rate, and whether its author
    rates at random. The rates of all these are learned, and the factor model refitted on the result, for `rounds`.

    `use="values"` gives a model the posterior means, and takes weight only from ratings that should not exist.
    `use="weights"` gives it the ratings as they are, weighted by confidence.
    """

    use: Literal["values", "weights"] = "values"
    rank: int = 8
    rounds: int = 4

    def __post_init__(self) -> None:
        self.require(min(self.rank, self.rounds) > 0, "rank and rounds must be positive")
        self.rates: dict[str, float] = {}

    @property
    def corrects(self) -> bool:
        return self.use == "values"

    def memory(self, users: int, items: int, ratings: int) -> int:
        return 130 * ratings + Factors.memory(users, items, self.rank)

    def diagnostics(self) -> dict[str, Any]:
        """The learned rates: of each change, of strays among the ratings, and of careless users."""
        return self.rates

    def evidence(self, ratings: Ratings) -> Evidence:
        """The sources before they are fused, so that further ones can join them."""
        found, masses = self._weigh(ratings), np.empty((2, len(SOURCES), ratings.nnz), np.float32)
        for part, (reliable, noisy) in found.masses():
            masses[0, :, part], masses[1, :, part] = reliable, noisy
        return Evidence(masses[0], masses[1], found.denoised, found.stray)

    def _judge(self, ratings: Ratings) -> Opinion:
        found, confidence = self._weigh(ratings), np.empty(ratings.nnz, np.float32)
        for part, masses in found.masses():
            confidence[part] = ops.combine_evidence(*masses).confidence
        weights = np.maximum(1 - found.stray, 0) if self.corrects else confidence
        return Opinion(confidence, found.denoised, weights)

    @serial_blas()
    def _weigh(self, ratings: Ratings) -> _Findings:
        self.check(ratings)
        ratings, rng = ratings.standard, np.random.default_rng(self.seed)
        given, cells = ratings.matrix.data, ops.CSR(ratings.matrix)
        trust = np.ones_like(given) if ratings.weights is None else ratings.weights
        pattern = embed(ratings, cells, rng)
        factors = Factors(ratings, cells, self.rank, rng, (pattern.users, pattern.items))

        levels = min(round(4 / (ratings.scale.step or 0.1)) + 1, _MOST_LEVELS)
        level = np.rint((given - 1) * ((levels - 1) / 4)).astype(np.uint8)
        model = NoiseModel(np.bincount(level, minlength=levels))
        rated = np.flatnonzero(ratings.user_counts)
        counts, affinity = ratings.user_counts[rated], _quantile_bins(pattern.affinity)
        shuffled = rng.permutation(rated)
        sampled = shuffled[: np.searchsorted(np.cumsum(ratings.user_counts[shuffled]), _SAMPLE_SPAN) + 1]
        sample = ratings.entries(sampled)[0]

        # Each round overwrites these in blocks: on large data, fresh arrays would cost more than the arithmetic.
        denoised, weights, stray, odds = given.copy(), trust.copy(), np.empty_like(given), np.zeros_like(given)
        factors.sweep(given, trust)
        factors.learn_noise()  # From the given ratings alone: the denoised ones would flatter the model that made them.
        for size in [_SAMPLE] * (self.rounds - 1) + [_LAST_SAMPLE]:
            factors.sweep(denoised, weights)
            signal, variance = factors.left_out()
            for part in blocks(len(given)):
                signal[part] = (signal[part] - factors.mean) / np.sqrt(1 + variance[part])
            batch = Batch(level[sample], signal[sample], affinity[sample], ratings.user_counts[sampled])
            model.fit(batch, trust[sample] / (1 + odds[sample]), max(1, len(sample) // size))
            causes = model.explain(Batch(level, signal, affinity, counts))
            for part in blocks(len(given)):
                odds[part] = np.log(levels * (causes.clean[part] + causes.changed[part] + causes.stray[part]))
            odds, careless_share = _careless_odds(odds, counts)
            for part in blocks(len(given)):
                here, seen = Explanation(*(values[part] for values in causes)), given[part]
                attentive = 1 / (1 + odds[part])
                share = attentive / (here.clean + here.changed + here.stray)
                stray[part] = here.stray * share
                corrected, meant = seen + here.changed * share * (here.original - seen), attentive - stray[part]
                denoised[part] = corrected + (1 - meant) * (here.expected - seen)
                weights[part] = trust[part] * np.maximum(meant, 1e-3)

        found = [*model.rates, stray.mean(), careless_share]
        self.rates = {name: float(rate) for name, rate in zip([*CHANGES, "stray", "careless"], found, strict=True)}
        return _Findings(causes, odds, denoised, stray)


def _quantile_bins(affinity: np.ndarray) -> np.ndarray:
    edges = np.quantile(affinity[:: max(1, len(affinity) // _SAMPLE)], np.arange(1, AFFINITY_BINS) / AFFINITY_BINS)
    bins = np.zeros(len(affinity), np.uint8)
    for part in blocks(len(bins), 1 << 17):
        for edge in edges.astype(np.float32):  # Several times faster than a binary search.
            bins[part] += (affinity[part] >= edge).view(np.uint8)
    return bins


def _careless_odds(advantage: np.ndarray, counts: np.ndarray) -> tuple[np.ndarray, float]:
    """The odds that each rating's author draws levels uniformly, and the share of such users, by EM.

    `advantage` is the log of how many times likelier each rating is from an attentive user.
    """
    against = np.add.reduceat(advantage, np.cumsum(counts) - counts)
    ratio, share = np.exp(np.clip(-against, -30, 30), dtype=np.float64), 0.01
    for _ in range(30):
        odds = ratio * share / (1 - share)
        share = min(float((odds / (1 + odds)).sum() + 0.1) / (len(counts) + 10), _MOST_CARELESS)
    return np.repeat(odds.astype(np.float32), counts), share


def _masses(causes: Explanation, careless: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Masses whose combination by Dempster's rule is the posterior probability of a clean rating.

    The value divides all its mass between reliable and noisy. The cell and the author can only accuse: each puts on
    noisy the share of the suspicion so far that it adds, and leaves the rest on "either".
    """
    reliable, noisy = np.zeros((2, len(SOURCES), len(careless)), np.float32)
    noisy[0] = causes.changed / (causes.clean + causes.changed)
    reliable[0] = 1 - noisy[0]
    noisy[1] = causes.stray / (causes.changed + causes.stray)
    noisy[2] = careless / (causes.changed + causes.stray + careless)
    return reliable, noisy
