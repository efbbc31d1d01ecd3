"""The four kinds of method: models, attacks, detectors and defenses.

A method subclasses one of them, declares its settings as annotated class attributes with defaults, and writes the
hooks that start with an underscore. The hooks see ratings on 1..5; the public calls map to and from the data's scale.
"""

from __future__ import annotations

import copy
import dataclasses
import functools
import math
import numbers
import types
from collections.abc import Sequence
from typing import (
    TYPE_CHECKING,
    Any,
    Literal,
    NamedTuple,
    Self,
    Union,
    dataclass_transform,
    get_args,
    get_origin,
    get_type_hints,
)

import numpy as np
import scipy.sparse as sp

from recproof.errors import InputError

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    from recproof.data import Ratings

Intent = Literal["push", "nuke"]

SCORE_BATCH_CELLS = 1 << 22  # How many scores one call of `score` is asked for.
_RUN_FIELDS = ("seed", "device")


def _convert(value: Any, hint: Any) -> Any:
    """`value` in the plain form of the annotation `hint`, so that equal settings print and hash alike."""
    origin, args = get_origin(hint), get_args(hint)
    if origin in (Union, types.UnionType):
        for option in args:
            try:
                return _convert(value, option)
            except TypeError:
                continue
    elif origin is Literal:
        if value in args:
            return value
    elif origin is tuple:
        if isinstance(value, tuple | list):
            hints = args[:1] * len(value) if args[-1] is ... else args
            if len(hints) == len(value):
                return tuple(map(_convert, value, hints))
    elif hint in (int, float):
        number = numbers.Integral if hint is int else numbers.Real
        if isinstance(value, number) and not isinstance(value, bool) and not math.isnan(value):
            return hint(value)
    elif not isinstance(origin or hint, type) or hint is Any or isinstance(value, origin or hint):
        return value
    raise TypeError


@functools.cache
def _field_types(kind: type) -> dict[str, Any]:
    hints = get_type_hints(kind)
    return {field.name: hints[field.name] for field in dataclasses.fields(kind)}


@dataclass_transform(kw_only_default=True, eq_default=False)
class _Typed:
    """Makes each subclass a keyword-only dataclass that checks the names and types of its arguments."""

    def __init_subclass__(cls) -> None:
        own_init = cls.__dict__.get("__init__")
        dataclasses.dataclass(cls, kw_only=True, repr=False, eq=False)
        assign = cls.__init__

        @functools.wraps(assign)
        def checked(self: _Typed, /, **settings: Any) -> None:
            assign(self, **self._checked(settings))

        cls.__init__ = own_init or checked  # type: ignore[method-assign, assignment]

    @classmethod
    def _checked(cls, settings: dict[str, Any]) -> dict[str, Any]:
        hints = _field_types(cls)
        for name, value in settings.items():
            if name not in hints:
                known = ", ".join(name for name in hints if name not in _RUN_FIELDS)
                raise InputError(f"{cls.__name__} has no setting {name!r}; it has {known or 'none'}")
            try:
                settings[name] = _convert(value, hints[name])
            except TypeError:
                wanted = str(hints[name].__name__ if isinstance(hints[name], type) else hints[name])
                wanted = wanted.replace("typing.Literal", "one of ")
                raise InputError(f"{cls.__name__}: {name} must be {wanted}, not {value!r}") from None
        return settings


class Method(_Typed):
    """Typed keyword settings, a seed and a device.

    A subclass's annotated attributes are its settings; check their ranges in `__post_init__`, with `require`.
    `seed` and `device` are not settings: a run hands its own to a copy of the method, with `prepared`.
    """

    seed: int = 0
    device: str = "cpu"

    def __post_init__(self) -> None:
        """Check the ranges of the settings."""

    def require(self, condition: bool, message: str) -> None:
        """Refuse a setting or an input, in this method's name, unless `condition` holds."""
        if not condition:
            raise InputError(f"{type(self).__name__}: {message}")

    def settings(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in _field_types(type(self)) if name not in _RUN_FIELDS}

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(f'{name}={value!r}' for name, value in self.settings().items())})"

    def prepared(self, seed: int, device: str = "cpu") -> Self:
        """A copy to fit, with all its randomness drawn from `seed`, on `device` ("cpu" or "cuda")."""
        method = copy.deepcopy(self)
        method.seed, method.device = seed, device
        return method

    def memory(self, users: int, items: int, ratings: int) -> int:
        """Peak bytes beyond the ratings themselves, for data of this size; a run that cannot fit is refused."""
        return 0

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
    """A maker of fake profiles. Write `_fit` and `_generate`; one fit serves every target and attack size."""

    intent: Intent = "push"

    def fit(self, train: Ratings) -> Self:
        self.scale, self.shape = train.scale, train.shape
        self._fit(train.standard)
        return self

    def generate(self, targets: Sequence[int] | np.ndarray, lengths: ArrayLike, seed: int) -> sp.csr_array:
        """Fake profiles on the data's scale and steps: a row for each length, which counts its non-target ratings.

        `targets` are column numbers. Every fake gives all of them the top rating, or the bottom one for a nuke.
        """
        targets, lengths = np.asarray(targets, np.int64), np.asarray(lengths, np.int64)
        fakes, items = len(lengths), self.shape[1]
        self.require(bool(((targets >= 0) & (targets < items)).all()), f"targets must be from 0 to {items - 1}")
        self.require(len(set(targets)) == len(targets), "a target is repeated")
        room = items - len(targets)
        self.require(bool(((lengths >= 0) & (lengths <= room)).all()), f"lengths must be from 0 to {room}")
        fillers = sp.coo_array(self._generate(targets, lengths, np.random.default_rng(seed)))
        keep = ~np.isin(fillers.col, targets)
        rows = np.concatenate([fillers.row[keep], np.repeat(np.arange(fakes), len(targets))])
        columns = np.concatenate([fillers.col[keep], np.tile(targets, fakes)])
        values = np.concatenate([fillers.data[keep], np.full(fakes * len(targets), self.target_rating)])
        profiles = sp.csr_array((values, (rows, columns)), shape=(fakes, items), dtype=np.float32)
        profiles.data = self.scale.from_standard(profiles.data)
        return profiles

    @property
    def target_rating(self) -> float:
        return 5.0 if self.intent == "push" else 1.0

    def _fit(self, train: Ratings) -> None:
        raise NotImplementedError

    def _generate(self, targets: np.ndarray, lengths: np.ndarray, rng: np.random.Generator) -> sp.sparray:
        """The non-target ratings, fakes x items, on 1..5. They need not be rounded or clipped."""
        raise NotImplementedError


class Detector(Method):
    """A judge of accounts. Write `_fit` and `scores`."""

    @property
    def needs_labels(self) -> bool:
        return False

    def fit(self, ratings: Ratings, labels: np.ndarray | None = None) -> Self:
        """`labels` has a value per user: 1 for a known fake, 0 for a known real account, NaN where unknown."""
        self.require(labels is not None or not self.needs_labels, "it needs labeled accounts")
        self._fit(ratings.standard, labels)
        return self

    def scores(self) -> np.ndarray:
        """A score per user; higher is more suspicious."""
        raise NotImplementedError

    def reasons(self) -> list[str] | None:
        """Each user's score in words, if the detector can say."""
        return None

    def _fit(self, ratings: Ratings, labels: np.ndarray | None) -> None:
        raise NotImplementedError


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

    def wrap(self, model: Model) -> Model:
        """The model to fit on the defended ratings, given the prepared, unfitted one."""
        return model

    def _apply(self, ratings: Ratings) -> Verdict:
        return Verdict()


def to_numpy(values: Any) -> np.ndarray:
    """An array or a tensor on any device as a NumPy array."""
    return values.detach().cpu().numpy() if hasattr(values, "detach") else np.asarray(values)
