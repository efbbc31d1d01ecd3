"""Scores for a few items only."""

from typing import Any

import numpy as np

from recproof.protocols import Model


class NarrowModel(Model):
    """A model for which a few columns of scores cost less than all of them."""

    def score_items(self, users: np.ndarray, items: np.ndarray | None) -> Any:
        """The standard scores of these rows for these columns, or for all."""
        raise NotImplementedError

    def _score(self, users: np.ndarray) -> Any:
        return self.score_items(users, None)


def score_items(model: Model, users: np.ndarray, items: np.ndarray | None) -> Any:
    """`NarrowModel.score_items` for any model."""
    if isinstance(model, NarrowModel):
        return model.score_items(users, items)
    scores = model.score(users, standard=True)
    return scores if items is None else scores[:, items]
