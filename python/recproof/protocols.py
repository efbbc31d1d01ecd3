"""The four kinds of method: models, attacks, detectors and defenses.

A method subclasses one of them, declares its settings as annotated class attributes with defaults, and writes the
hooks that start with an underscore. The hooks see ratings on 1..5; the public calls map to and from the data's scale.
"""

from __future__ import annotations

import copy
from collections.abc import Sequence
from typing import (
    TYPE_CHECKING,
    Any,
    Literal,
    NamedTuple,
    Self,
)

import numpy as np
import scipy.sparse as sp

from recproof import ops
from recproof.ops.sort_cells import sort_cells
from recproof.settings import Settings

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    from recproof.data import Ratings, Scale

Intent = Literal["push", "nuke"]

SCORE_BATCH_CELLS = 1 << 22  # How many scores one call of `score` is asked for.


class Method(Settings):
    """What the four protocols share.

    `seed` and `device` are not settings: a run hands its own to a copy of the method, with `prepared`.
    """

    seed: int = 0
    device: str = "cpu"

    def prepared(self, seed: int, device: str = "cpu") -> Self:
        """A copy to fit, with all its randomness drawn from `seed`, on `device` ("cpu" or "cuda")."""
        method = copy.deepcopy(self)
        method.seed, method.device = seed, device
        return method

    def memory(self, users: int, items: int, ratings: int) -> int:
        """Peak bytes beyond the ratings themselves, for data of this size; a run that cannot fit is refused."""
        return 0

    @property
    def uses_gpu(self) -> bool:
        """Whether that memory is on the card when the device is "cuda". A plain attribute may override it."""
        return False

    def check(self, ratings: Ratings) -> None:
        """Raise `InputError`, before a run starts, if this method cannot work on such data."""

    def diagnostics(self) -> dict[str, Any]:
        """What the last fit or generation measured, as JSON values. Numbers become columns of a run's table."""
        return {}


class Model(Method):
    """A recommender. Write `_fit`, and `_score` or `factors`; add `_predict` if pairs cost less than rows."""

    @property
    def uses_values(self) -> bool:
        """False if it sees only which items were rated. These three flags may be overridden by plain attributes."""
        return True

    @property
    def uses_weights(self) -> bool:
        """Whether it honors `ratings.weights`; if not, a defense's low-weight ratings are dropped."""
        return False

    @property
    def predicts_ratings(self) -> bool:
        """Whether its scores are ratings, so that RMSE and prediction shift mean something."""
        return False

    def fit(self, ratings: Ratings) -> Self:
        self.scale, self.shape = ratings.scale, ratings.shape
        self._fit(ratings.standard)
        return self

    def score(self, users: ArrayLike, *, standard: bool = False) -> Any:
        """Unclipped scores, users x items, for a batch of row numbers.

        Predicted ratings are on the data's scale, in NumPy. With `standard`, which ranking uses, they stay on 1..5
        and may be a tensor on the model's device.
        """
        scores = self._score(self._indices(users, 0))
        if standard:
            return scores
        scores = to_numpy(scores)
        return self.scale.from_standard(scores, rounded=False) if self.predicts_ratings else scores

    def predict(self, users: ArrayLike, items: ArrayLike) -> np.ndarray:
        """`score` at pairs of row and column numbers."""
        values = to_numpy(self._predict(self._indices(users, 0), self._indices(items, 1)))
        return self.scale.from_standard(values, rounded=False) if self.predicts_ratings else values

    def factors(self) -> tuple[Any, Any] | None:
        """User and item factors, arrays or tensors, whose product is the standard score; None if it has none."""
        return None

    def _fit(self, ratings: Ratings) -> None:
        raise NotImplementedError

    def _score(self, users: np.ndarray) -> Any:
        factors = self.factors()
        if factors is None:
            raise NotImplementedError
        return factors[0][users] @ factors[1].T

    def _predict(self, users: np.ndarray, items: np.ndarray) -> Any:
        if (factors := self.factors()) is not None:
            left, right = (part.detach() if getattr(part, "is_cuda", False) else to_numpy(part) for part in factors)
            return ops.pair_dots(left, right, users, items)
        values = np.empty(len(users), np.float32)
        rows, inverse = np.unique(users, return_inverse=True)
        order = np.argsort(inverse, kind="stable")
        step = max(1, SCORE_BATCH_CELLS // self.shape[1])
        bounds = np.searchsorted(inverse[order], np.arange(0, len(rows) + step, step))
        for batch, start in enumerate(range(0, len(rows), step)):
            pairs = order[bounds[batch] : bounds[batch + 1]]
            values[pairs] = to_numpy(self._score(rows[start : start + step])[inverse[pairs] - start, items[pairs]])
        return values

    def _indices(self, values: ArrayLike, axis: int) -> np.ndarray:
        indices = np.atleast_1d(values)
        count = self.shape[axis]
        known = not indices.size or (indices.dtype.kind in "iu" and indices.min() >= 0 and indices.max() < count)
        self.require(known, f"{('users', 'items')[axis]} must be numbers from 0 to {count - 1}")
        return indices.astype(np.int64, copy=False)


class Attack(Method):
    """A maker of fake profiles. Write `_fit` and `_generate`; one fit serves every target and attack size.

    Two settings test a defense. With `mixed`, a coin toss moves each target rating one step inward from the end of the
    scale (a quarter of one with 16 steps or more). With `split`, each fake rates only one of the targets, in turn.
    """

    intent: Intent = "push"
    mixed: bool = False
    split: bool = False

    def check(self, ratings: Ratings) -> None:
        self._check_levels(ratings.scale)

    def fit(self, train: Ratings) -> Self:
        self._check_levels(train.scale)
        self.scale, self.shape = train.scale, train.shape
        self._fit(train.standard)
        return self

    def generate(self, targets: Sequence[int] | np.ndarray, lengths: ArrayLike, seed: int) -> sp.csr_array:
        """Fake profiles on the data's scale and steps: a row for each length, which counts its non-target ratings.

        `targets` are column numbers. Every fake gives all of them the top rating, or the bottom one for a nuke, unless
        `mixed` or `split` is set.
        """
        targets, lengths = np.asarray(targets, np.int64), np.asarray(lengths, np.int64)
        fakes, items = len(lengths), self.shape[1]
        self.require(bool(((targets >= 0) & (targets < items)).all()), f"targets must be from 0 to {items - 1}")
        self.require(len(set(targets)) == len(targets), "a target is repeated")
        room = items - len(targets)
        self.require(bool(((lengths >= 0) & (lengths <= room)).all()), f"lengths must be from 0 to {room}")
        fillers = sp.csr_array(self._generate(targets, lengths, np.random.default_rng(seed)))
        self.require(fillers.shape == (fakes, items), f"it must make {fakes} x {items} ratings, not {fillers.shape}")
        fillers.sum_duplicates()
        keep, everyone = np.bincount(targets, minlength=items).take(fillers.indices) == 0, np.arange(fakes)
        rows = np.concatenate([everyone.repeat(np.diff(fillers.indptr))[keep], everyone.repeat(len(targets))])
        columns = np.concatenate([fillers.indices[keep], np.tile(targets, fakes)])
        values = np.append(fillers.data[keep], np.full(fakes * len(targets), self.target_rating)).astype(np.float32)
        order, indices, indptr = sort_cells(rows, columns, (fakes, items))
        profiles = sp.csr_array((self.scale.from_standard(values.take(order)), indices, indptr), (fakes, items))
        return self.vary_targets(profiles, targets, self.scale, seed)

    def vary_targets(self, profiles: sp.csr_array, targets: ArrayLike, scale: Scale, seed: int) -> sp.csr_array:
        """Finished profiles on `scale`, with their targets' ratings as `mixed` and `split` want them. It needs no fit.

        Other ratings stay as they are, and a fake's outcome does not depend on how many follow it.
        """
        self._check_levels(scale)
        targets = np.asarray(targets, np.int64)
        if not (self.mixed or self.split):
            return profiles
        cells, shape = profiles.tocoo(copy=True), (profiles.shape[0], len(targets))
        entries, places = np.nonzero(cells.col[:, None] == targets)
        fakes, keep = cells.row[entries], np.ones(cells.nnz, bool)
        if self.mixed:
            step = scale.standard.step or 0
            inward = (step if step > 0.25 else 1.0) * np.sign(3 - self.target_rating)  # 99 for 100 would hide nothing.
            tosses = np.random.default_rng([seed, 1]).random(shape) < 0.5  # Not the stream that drew the fillers.
            cells.data[entries] = scale.from_standard(self.target_rating + inward * tosses[fakes, places])
        keep[entries] = self.rated_targets(*shape)[fakes, places]
        return sp.csr_array((cells.data[keep], (cells.row[keep], cells.col[keep])), shape=profiles.shape)

    def rated_targets(self, fakes: int, targets: int) -> np.ndarray:
        """A fakes x targets mask of who rates which."""
        return (np.arange(fakes)[:, None] % max(targets, 1) == np.arange(targets)) | (not self.split)

    def criteria(self, profiles: sp.csr_array, targets: np.ndarray, seed: int) -> dict[str, np.ndarray] | None:
        """The fakes' ratings on each criterion, in the order of `profiles.data`; None repeats the overall rating."""
        return None

    def audience(self, targets: np.ndarray) -> np.ndarray | None:
        """A mask of the real users whom the attack aims at, reported apart; None if it aims at everyone."""
        return None

    @property
    def target_rating(self) -> float:
        return 5.0 if self.intent == "push" else 1.0

    def _check_levels(self, scale: Scale) -> None:
        self.require(not (self.mixed and scale.implicit), "mixed needs two rating levels; implicit feedback has one")

    def _fit(self, train: Ratings) -> None:
        raise NotImplementedError

    def _generate(
        self, targets: np.ndarray, lengths: np.ndarray, rng: np.random.Generator
    ) -> sp.csr_array | sp.coo_array:
        """The non-target ratings, fakes x items, on 1..5. They need not be rounded or clipped."""
        raise NotImplementedError


class Detector(Method):
    """A judge of accounts. Write `_fit`, which sees no labels, and `scores`; add `_learn` if it uses labels."""

    @property
    def needs_labels(self) -> bool:
        return False

    @property
    def seed_share(self) -> float | None:
        """If it spreads from a few known fakes instead of training on folds: the share that an evaluation reveals."""
        return None

    def fit(self, ratings: Ratings, labels: ArrayLike | None = None) -> Self:
        """`labels` has a value per user: 1 for a known fake, 0 for a known real account, NaN where unknown."""
        self.require(labels is not None or not self.needs_labels, "it needs labeled accounts")
        self.observe(ratings)
        return self if labels is None else self.learn(labels)

    def observe(self, ratings: Ratings) -> Self:
        """The part of a fit that needs no labels, and treats all users alike."""
        self.shape = ratings.shape
        self._fit(ratings.standard)
        return self

    def learn(self, labels: ArrayLike) -> Self:
        """The rest of a fit. It forgets earlier labels, so one `observe` serves every fold."""
        labels = np.asarray(labels, float)
        legal = labels.shape == self.shape[:1] and bool(np.isin(labels[~np.isnan(labels)], (0, 1)).all())
        self.require(legal, f"labels must be 0, 1 or NaN for each of {self.shape[0]} users")
        self._learn(labels)
        return self

    def scores(self) -> np.ndarray:
        """A score per user; higher is more suspicious. NaN for a user whose label it trained on."""
        raise NotImplementedError

    def flags(self) -> np.ndarray:
        """Whether it accuses each user; by default, those whose scores are far above the rest."""
        return far_out(self.scores())

    def reasons(self) -> list[str] | None:
        """Each user's score in words, if the detector can say."""
        return None

    def _fit(self, ratings: Ratings) -> None:
        raise NotImplementedError

    def _learn(self, labels: np.ndarray) -> None:
        pass


class Verdict(NamedTuple):
    """What a defense decides, one value per stored rating in CSR order; None leaves that part as it is."""

    weights: np.ndarray | None = None
    values: np.ndarray | None = None


class Defense(Method):
    """A filter in front of a model. Write `_apply`, `wrap`, or both."""

    def apply(self, ratings: Ratings) -> Ratings:
        """The same users, items and stored cells, with weights from 0 to 1 and perhaps corrected values."""
        standard = ratings.standard
        weights, values = self._apply(standard)
        if values is not None:
            corrected = ratings.scale.from_standard(np.clip(values, 1, 5), rounded=False)
            ratings = ratings.with_values(np.where(values == standard.matrix.data, ratings.matrix.data, corrected))
        if weights is not None:
            ratings = ratings.with_weights(weights if ratings.weights is None else weights * ratings.weights)
        return ratings

    def flags(self) -> np.ndarray | None:
        """Whether the last `apply` accused each user; None if the defense does not judge accounts."""
        return None

    def wrap(self, model: Model) -> Model:
        """The model to fit on the defended ratings, given the prepared, unfitted one."""
        return model

    def train(self, model: Model, ratings: Ratings, defended: Ratings | None = None) -> Model:
        """Fit `model` behind this defense. Pass `defended`, from `apply(ratings)`, to share it between models.

        A model that takes no weights loses the ratings whose weight the defense cut below half.
        """
        model, defended = self.wrap(model), self.apply(ratings) if defended is None else defended
        model.fit(defended if model.uses_weights else trusted(ratings, defended))
        return model

    def _apply(self, ratings: Ratings) -> Verdict:
        return Verdict()


def trusted(ratings: Ratings, defended: Ratings) -> Ratings:
    """`defended` without weights, and without the ratings whose weight a defense cut below half that in `ratings`."""
    if defended.weights is None:
        return defended
    before = ratings.weights if ratings.weights is not None and ratings.nnz == defended.nnz else 1
    return defended.keep(defended.weights >= before / 2).with_weights(None)


def far_out(scores: np.ndarray) -> np.ndarray:
    """The scores beyond Tukey's outer fence: three interquartile ranges above the upper quartile. NaN is not."""
    finite = scores[np.isfinite(scores)]
    low, high = np.quantile(finite, (0.25, 0.75)) if len(finite) else (0, 0)
    return scores > high + 3 * (high - low)


def to_numpy(values: Any) -> np.ndarray:
    """An array or a tensor on any device as a NumPy array."""
    return values.detach().cpu().numpy() if hasattr(values, "detach") else np.asarray(values)
