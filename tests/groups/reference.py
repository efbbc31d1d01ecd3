"""The strategies, one group at a time, straight from their definitions."""

import numpy as np
from scipy.stats import rankdata


def member_scores(predicted, ratings):
    """On 1..5, with the members' own ratings where they have one; and where that is."""
    given = ratings.standard.matrix.toarray()
    return np.where(given > 0, given, np.clip(predicted, 1, 5)).astype(np.float64), given > 0


def group_scores(scores, rated, strategy, candidates):
    x = scores[:, candidates]
    beats = np.sign(x[:, :, None] - x[:, None, :]).sum(axis=0)
    return {
        "average": x.mean(axis=0),
        "additive": x.sum(axis=0),
        "multiplicative": np.log(np.sort(x, axis=0)).sum(axis=0),
        "average-without-misery": x.mean(axis=0) - 100 * (x.min(axis=0) < 3),
        "approval": (x >= 3).sum(axis=0),
        "simple-count": rated[:, candidates].sum(axis=0),
        "most-pleasure": x.max(axis=0),
        "least-misery": x.min(axis=0),
        "most-respected": x[scores.sum(axis=1).argmax()],
        "borda": (rankdata(x, axis=1) - 1).sum(axis=0),
        "copeland": np.sign(beats).sum(axis=1),
    }[strategy]
