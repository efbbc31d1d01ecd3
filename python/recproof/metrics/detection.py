"""How well a score picks out the positives."""

import numpy as np


def detection(scores: np.ndarray, positive: np.ndarray) -> dict[str, float]:
    """`auc` and `average_precision` of scores that are higher for positives; NaN without both classes.

    A tie counts half in the AUC, and tied scores share one precision, so a constant score gets chance.
    """
    hits, others = np.sort(scores[positive]), np.sort(scores[~positive])
    if not len(hits) or not len(others):
        return {"auc": np.nan, "average_precision": np.nan}
    below, not_above = np.searchsorted(others, hits), np.searchsorted(others, hits, side="right")
    found = len(hits) - np.searchsorted(hits, hits)
    return {
        "auc": float((below + not_above).mean() / (2 * len(others))),
        "average_precision": float((found / (found + len(others) - below)).mean()),
    }
