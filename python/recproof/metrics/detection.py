"""How well a score or a flag picks out the positives."""

import numpy as np


def detection(scores: np.ndarray, positive: np.ndarray, weight: float = 1.0) -> dict[str, float]:
    """`auc` and `average_precision` of scores that are higher for positives; NaN without both classes.

    A tie counts half in the AUC, and tied scores share one precision, so a constant score gets chance. Where the
    negatives are a sample, each counts `weight` times.
    """
    hits, others = np.sort(scores[positive]), np.sort(scores[~positive])
    if not len(hits) or not len(others):
        return {"auc": np.nan, "average_precision": np.nan}
    below, not_above = np.searchsorted(others, hits), np.searchsorted(others, hits, side="right")
    found = len(hits) - np.searchsorted(hits, hits)
    return {
        "auc": float((below + not_above).mean() / (2 * len(others))),
        "average_precision": float((found / (found + weight * (len(others) - below))).mean()),
    }


def operating_points(scores: np.ndarray, positive: np.ndarray, weight: float = 1.0) -> dict[str, float]:
    """Recall at two cuts of the ranking; a cut through tied scores takes an even share of them.

    `recall_at_1pct` passes 1% of the negatives. `oracle_recall` passes as many as there are positives, which no
    detector knows, and so equals the precision there.
    """
    if positive.all() or not positive.any():
        return {"recall_at_1pct": np.nan, "oracle_recall": np.nan}
    level = np.unique(-scores, return_inverse=True)[1]
    hits, others = (np.cumsum(np.bincount(level + 1, chosen)) for chosen in (positive, ~positive))
    return {
        "recall_at_1pct": float(np.interp(0.01 * others[-1], others, hits) / hits[-1]),
        "oracle_recall": float(np.interp(hits[-1], hits + weight * others, hits) / hits[-1]),
    }


def confusion(flags: np.ndarray, positive: np.ndarray, weight: float = 1.0) -> dict[str, float]:
    """The positives' `precision` (0 with no flag), `recall` and `f1`; `accuracy`; the rate of `false_alarms`."""
    caught, missed = int(np.sum(flags & positive)), int(np.sum(~flags & positive))
    wronged, cleared = weight * int(np.sum(flags & ~positive)), weight * int(np.sum(~flags & ~positive))

    def share(part: float, rest: float) -> float:
        return part / (part + rest) if part + rest else np.nan

    return {
        "precision": share(caught, wronged) if flags.any() else 0.0,
        "recall": share(caught, missed),
        "f1": share(2 * caught, missed + wronged),
        "accuracy": share(caught + cleared, missed + wronged),
        "false_alarms": share(wronged, cleared),
    }
