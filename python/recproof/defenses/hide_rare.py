"""A control: it stops most pushes by never recommending what is usually pushed."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from recproof.data import Ratings
from recproof.protocols import Defense, Model, to_numpy


class HideRare(Defense):
    """Keeps items that fewer than `share` of the accounts rated out of every list. The model trains as usual."""

    share: float = 0.05

    def __post_init__(self) -> None:
        self.require(0 <= self.share <= 1, "share must be from 0 to 1")

    def wrap(self, model: Model) -> Model:
        return _Hiding(model, self.share)


class _Hiding(Model):
    def __init__(self, model: Model, share: float) -> None:
        self.model, self.share, self.device = model, share, model.device

    @property
    def uses_values(self) -> bool:
        return self.model.uses_values

    @property
    def uses_weights(self) -> bool:
        return self.model.uses_weights

    @property
    def predicts_ratings(self) -> bool:
        return self.model.predicts_ratings

    def fit(self, ratings: Ratings) -> Self:
        self.scale, self.shape = ratings.scale, ratings.shape
        self.hidden = ratings.item_counts < self.share * ratings.shape[0]
        self.model.fit(ratings)
        return self

    def score(self, users: ArrayLike, *, standard: bool = False) -> np.ndarray:
        return np.where(self.hidden, -np.inf, to_numpy(self.model.score(users, standard=standard)))

    def factors(self) -> tuple[np.ndarray, np.ndarray] | None:
        """One more factor sinks the hidden items."""
        if (factors := self.model.factors()) is None:
            return None
        users, items = map(to_numpy, factors)
        sunk = np.where(self.hidden, -np.inf, 0).astype(items.dtype)
        return np.column_stack([users, np.ones(len(users), users.dtype)]), np.column_stack([items, sunk])

    def predict(self, users: ArrayLike, items: ArrayLike) -> np.ndarray:
        return self.model.predict(users, items)
