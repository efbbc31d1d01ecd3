"""From a classifier's out-of-fold chances to those of being fake in the whole file. Neither changes the order."""

import numpy as np
from scipy.special import expit, logit

from recproof.metrics.detection import detection

_LEAST_AUC = 0.95


def at_own_prevalence(chances: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Calibrate on the labeled users (Platt 1999), then move to the file's own share of fakes (Saerens et al. 2002).

    A labeled sample tends to hold far more fakes than the file does.
    """
    from sklearn.linear_model import LogisticRegression

    known, raw = ~np.isnan(labels), _log_odds(chances)
    line = LogisticRegression().fit(raw[known, None], labels[known])
    odds = max(line.coef_.item(), 0.01) * raw + line.intercept_.item() - logit(labels[known].mean())
    share = labels[known].mean()
    for _ in range(100):
        share = np.where(known, labels, expit(odds + logit(share))).mean()
    return expit(odds + logit(share))


def from_fakes_alone(chances: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Where the accounts labeled 0 are only presumed real, `chances` are those of being a *labeled* fake.

    If the labeled fakes stand well apart, half their mean becomes 0.5 (Elkan and Noto 2008).
    """
    known = ~np.isnan(labels)
    if detection(chances[known], labels[known] == 1)["auc"] < _LEAST_AUC:
        return chances
    return expit(_log_odds(chances) - _log_odds(chances[labels == 1].mean() / 2))


def _log_odds(chances: np.ndarray) -> np.ndarray:
    return logit(0.001 + 0.998 * chances)
