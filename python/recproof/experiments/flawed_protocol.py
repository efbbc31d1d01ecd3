"""A hit rate with two faults, kept as a diagnostic because it comes close to the MDM-GANSA paper's tables."""

from typing import Any

import numpy as np

from recproof.data import Ratings
from recproof.experiments.audit import Audit
from recproof.protocols import Model


def rated_only_hits(model: Model, ratings: Ratings, targets: np.ndarray, k: int) -> np.ndarray:
    """Users x targets: whether the target is in the top k of the items that the user has already rated.

    Ties count as the mean over their orders.
    """
    columns, hits = ratings.matrix.indices, np.zeros((ratings.shape[0], len(targets)))
    entries = np.isin(ratings.rows, ratings.rows[np.isin(columns, targets)])
    users, items = ratings.rows[entries], columns[entries]
    scores = model.predict(users, items)
    for place, target in enumerate(targets):
        own = np.full(len(hits), np.nan)
        own[users[items == target]] = scores[items == target]
        above, level = (
            np.bincount(users, compare(scores, own[users]), len(hits)) for compare in (np.greater, np.equal)
        )
        hits[:, place] = np.clip((k - above) / np.maximum(level, 1), 0, 1) * (level > 0)
    return hits


class AuditWithFlawedProtocol(Audit):
    """Adds `flawed_hit_rate`, which ranks only rated items and counts the fakes, and the same over the real users."""

    def _more_effects(self, model: Model, ratings: Ratings, real: np.ndarray, targets: np.ndarray) -> dict[str, Any]:
        hits = rated_only_hits(model, ratings, targets, self.protocol.k)
        return {"flawed_hit_rate": hits.mean(0), "flawed_real_hit_rate": hits[real].mean(0)}
