"""Users' own objects as methods. They get ratings on the data's own scale, and need only the protocol's calls."""

from __future__ import annotations

import copy
import dataclasses
import importlib
import os
import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Self, TypeVar, cast

import numpy as np
import scipy.sparse as sp

from recproof.data import Ratings
from recproof.errors import InputError
from recproof.protocols import Attack, Defense, Detector, Method, Model, to_numpy

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

M = TypeVar("M", bound=Method)


class Foreign(Method):
    """The part that the four adapters share."""

    wrapped: Any

    @property
    def label(self) -> str:
        return type(self.wrapped).__name__

    def require(self, condition: bool, message: str) -> None:
        if not condition:
            raise InputError(f"{self.label}: {message}")

    def settings(self) -> dict[str, Any]:
        return {}

    def memory(self, users: int, items: int, ratings: int) -> int:
        return self.wrapped.memory(users, items, ratings) if callable(getattr(self.wrapped, "memory", None)) else 0


class ForeignModel(Foreign, Model):
    @property
    def uses_values(self) -> bool:
        return getattr(self.wrapped, "uses_values", True)

    @property
    def uses_weights(self) -> bool:
        return getattr(self.wrapped, "uses_weights", False)

    @property
    def predicts_ratings(self) -> bool:
        return getattr(self.wrapped, "predicts_ratings", hasattr(self.wrapped, "predict"))

    def fit(self, ratings: Ratings) -> Self:
        self.shape = ratings.shape
        self.wrapped.fit(_private_copy(ratings))
        return self

    def score(self, users: ArrayLike, *, standard: bool = False) -> Any:
        return self._score(self._indices(users, 0))

    def predict(self, users: ArrayLike, items: ArrayLike) -> np.ndarray:
        users, items = self._indices(users, 0), self._indices(items, 1)
        values = to_numpy(getattr(self.wrapped, "predict", self._predict)(users, items))
        self.require(values.shape == users.shape, f"predict gave shape {values.shape} for {len(users)} pairs")
        return values

    def factors(self) -> tuple[Any, Any] | None:
        factors = self.wrapped.factors() if callable(getattr(self.wrapped, "factors", None)) else None
        if factors is None:
            return None
        users, items = map(to_numpy, factors)
        shape = len(users), len(items)
        self.require(shape == self.shape, f"factors gave {shape} rows, not one per user and item, {self.shape}")
        return users, items

    def _score(self, users: np.ndarray) -> np.ndarray:
        scores = self.wrapped.score(users)
        scores = scores.toarray() if hasattr(scores, "toarray") else to_numpy(scores)
        wanted = (len(users), self.shape[1])
        self.require(scores.shape == wanted, f"score gave shape {scores.shape}, not users x items, {wanted}")
        return scores if scores.dtype == np.float32 else scores.astype(np.float64)


class ForeignAttack(Foreign, Attack):
    def __post_init__(self) -> None:
        self.intent = getattr(self.wrapped, "intent", self.intent)

    def settings(self) -> dict[str, Any]:
        return {name: True for name in ("mixed", "split") if getattr(self, name)}

    def fit(self, train: Ratings) -> Self:
        self.scale, self.shape = train.scale, train.shape
        self.wrapped.fit(_private_copy(train))
        return self

    def generate(self, targets: Sequence[int] | np.ndarray, lengths: ArrayLike, seed: int) -> sp.csr_array:
        profiles = sp.csr_array(self.wrapped.generate(targets, lengths, seed), dtype=np.float32)
        wanted = (np.size(lengths), self.shape[1])
        self.require(profiles.shape == wanted, f"generate gave shape {profiles.shape}, not fakes x items, {wanted}")
        legal = self.scale.round(profiles.data)
        self.require(np.allclose(profiles.data, legal), "generate gave ratings off the data's scale or steps")
        return self.vary_targets(profiles, targets, self.scale, seed)


class ForeignDetector(Foreign, Detector):
    @property
    def needs_labels(self) -> bool:
        return getattr(self.wrapped, "needs_labels", False)

    def observe(self, ratings: Ratings) -> Self:
        self.shape, self.ratings = ratings.shape, ratings
        if not self.needs_labels:
            self._refit(None)
        return self

    def scores(self) -> np.ndarray:
        return self._per_user("scores").astype(float)

    def flags(self) -> np.ndarray:
        return self._per_user("flags").astype(bool) if hasattr(self.fitted, "flags") else super().flags()

    def reasons(self) -> list[str] | None:
        return self.fitted.reasons() if hasattr(self.fitted, "reasons") else None

    def _learn(self, labels: np.ndarray) -> None:
        self._refit(labels.copy())

    def _refit(self, labels: np.ndarray | None) -> None:
        self.fitted = copy.deepcopy(self.wrapped)  # So that no fold's labels outlast it.
        self.fitted.fit(_private_copy(self.ratings), labels)

    def _per_user(self, call: str) -> np.ndarray:
        values = to_numpy(getattr(self.fitted, call)())
        self.require(values.shape == self.shape[:1], f"{call} gave shape {values.shape} for {self.shape[0]} users")
        return values


class ForeignDefense(Foreign, Defense):
    def apply(self, ratings: Ratings) -> Ratings:
        self.users, defended = ratings.shape[0], self.wrapped.apply(_private_copy(ratings))
        kept = isinstance(defended, Ratings) and defended.shape == ratings.shape
        self.require(kept, "apply must return Ratings with the same users and items")
        return defended

    def flags(self) -> np.ndarray | None:
        flags = self.wrapped.flags() if callable(getattr(self.wrapped, "flags", None)) else None
        if flags is None:
            return None
        flags = to_numpy(flags).astype(bool)
        self.require(flags.shape == (self.users,), f"flags gave shape {flags.shape} for {self.users} users")
        return flags

    def wrap(self, model: Model) -> Model:
        return adapt(self.wrapped.wrap(model), Model) if hasattr(self.wrapped, "wrap") else model


_ADAPTERS: dict[type[Method], tuple[type[Foreign], tuple[str, ...]]] = {
    Model: (ForeignModel, ("fit", "score")),
    Attack: (ForeignAttack, ("fit", "generate")),
    Detector: (ForeignDetector, ("fit", "scores")),
    Defense: (ForeignDefense, ("apply",)),
}


def adapt(method: Any, protocol: type[M]) -> M:
    """`method` itself if it subclasses `protocol`, else an adapter around it."""
    if isinstance(method, protocol):
        return method
    kind = protocol.__name__.lower()
    if isinstance(method, type):
        raise InputError(f"the {kind} must be an object, not a class: write {method.__name__}()")
    adapter, calls = _ADAPTERS[protocol]
    if missing := [name for name in calls if not callable(getattr(method, name, None))]:
        raise InputError(f"{type(method).__name__} is no {kind}: it lacks {' and '.join(missing)}")
    return cast("M", adapter(wrapped=method))


def import_factory(path: str, settings: dict[str, Any]) -> Any:
    """Call the factory at `package.module:factory`, looking in the working directory too."""
    module, _, name = path.partition(":")
    if os.getcwd() not in sys.path:
        sys.path.append(os.getcwd())
    try:
        return getattr(importlib.import_module(module), name)(**settings)
    except (ImportError, AttributeError, TypeError, ValueError, SyntaxError) as error:
        raise InputError(f"cannot load {path}: {error}") from error


def _private_copy(ratings: Ratings) -> Ratings:
    """Foreign code may edit the matrix in place, and other fits share this one."""
    return dataclasses.replace(ratings, matrix=ratings.matrix.copy())
