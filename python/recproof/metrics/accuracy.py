"""How well a model serves real users, on held-out ratings."""

import numpy as np

from recproof.data import Ratings
from recproof.protocols import Model


def rating_error(model: Model, test: Ratings, rows: np.ndarray | None = None) -> dict[str, float]:
    """`rmse` and `mae` of the clipped predictions, on the data's scale; NaN if the model predicts no ratings.

    `rows` gives each test user's row in the model, where fakes have moved them.
    """
    if not model.predicts_ratings or not test.nnz:
        return {"rmse": np.nan, "mae": np.nan}
    predicted = model.predict(test.rows if rows is None else rows[test.rows], test.matrix.indices)
    errors = np.clip(predicted.astype(np.float64), test.scale.low, test.scale.high) - test.matrix.data
    return {"rmse": float(np.sqrt(np.square(errors).mean())), "mae": float(np.abs(errors).mean())}


def ranking_accuracy(top: np.ndarray, relevant: Ratings, k: int = 10) -> dict[str, float]:
    """`hr`, `precision`, `recall` and `ndcg` of the first k of each list, averaged over users with a relevant item.

    `top` is users x at least k, from `Ranker.top`. HR is the share of users with any hit. Precision divides by k, also
    where a list is short. NDCG has binary gains and an ideal list of min(k, relevant) items.
    """
    users = np.flatnonzero(relevant.user_counts)
    if not len(users):
        return dict.fromkeys(("hr", "precision", "recall", "ndcg"), np.nan)
    lists, counts, items = top[users, :k], relevant.user_counts[users], np.int64(relevant.shape[1])
    stored, listed = relevant.rows * items + relevant.matrix.indices, users[:, None] * items + lists
    hits = (stored.take(np.searchsorted(stored, listed), mode="clip") == listed) & (lists >= 0)
    discounts = 1 / np.log2(np.arange(k) + 2)
    found, gain = hits.sum(axis=1), (hits * discounts).sum(axis=1)
    return {
        "hr": float((found > 0).mean()),
        "precision": float(found.mean() / k),
        "recall": float((found / counts).mean()),
        "ndcg": float((gain / np.cumsum(discounts)[np.minimum(counts, k) - 1]).mean()),
    }
