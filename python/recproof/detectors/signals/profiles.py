"""How unusual each account is on its own, in robust standard deviations from accounts of about its length."""

import numpy as np
from numpy.typing import NDArray

from recproof.data import Ratings
from recproof.detectors.averages import item_means, user_means

_BANDS, _LEAST_BAND = 5, 100


def obscurity(ratings: Ratings) -> NDArray[np.float64]:
    """High for an account whose items few others rate, as when they are drawn at random."""
    return standardized(
        ratings, -user_means(ratings, np.log(np.maximum(ratings.item_counts, 1))[ratings.matrix.indices])
    )


def disagreement(ratings: Ratings) -> NDArray[np.float64]:
    """High for an account whose ratings lie far from the others' ratings of the same items."""
    return standardized(ratings, np.sqrt(user_means(ratings, residuals(ratings) ** 2)))


def praise(ratings: Ratings) -> NDArray[np.float64]:
    """High for an account that gives high ratings, to items whose other raters do so too: paid raters share clients."""
    means = user_means(ratings, ratings.matrix.data)
    return sum(standardized(ratings, values, bands=1) for values in (means, company(ratings, means))) / np.sqrt(2)


def company(ratings: Ratings, trait: np.ndarray) -> NDArray[np.float64]:
    """A value per user, averaged over the other raters of each of a user's items, with one more who is average."""
    own, columns = trait[ratings.rows], ratings.matrix.indices
    totals = item_means(ratings, own) * ratings.item_counts + trait.mean()
    return user_means(ratings, (totals[columns] - own) / ratings.item_counts[columns])


def residuals(ratings: Ratings) -> NDArray[np.float64]:
    """Each rating less the mean of its item's other ratings and one at the overall mean."""
    values, columns = ratings.matrix.data, ratings.matrix.indices
    totals = item_means(ratings, values) * ratings.item_counts + values.sum(dtype=float) / max(len(values), 1)
    return values - (totals[columns] - values) / ratings.item_counts[columns]


def standardized(ratings: Ratings, values: np.ndarray, bands: int = _BANDS) -> NDArray[np.float64]:
    """A value per user, by median and quartiles within bands of profile length. An empty account gets 0."""
    scores, lengths = np.zeros(len(values)), ratings.user_counts
    active = np.flatnonzero(lengths)
    if len(active):
        cuts = np.linspace(0, 1, min(bands, len(active) // _LEAST_BAND) + 1)[1:-1]
        band = np.searchsorted(np.quantile(lengths[active], cuts), lengths[active])
        for users in (active[band == number] for number in np.unique(band)):
            low, middle, high = np.quantile(values[users], (0.25, 0.5, 0.75))
            if (spread := max((high - low) / 1.349, values[users].std() / 3)) > 1e-9:
                scores[users] = (values[users] - middle) / spread
    return scores
