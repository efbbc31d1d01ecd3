"""How unusual each account is on its own, in robust standard deviations from accounts of about its length."""

import numpy as np
from numpy.typing import NDArray

from recproof.data import Ratings
from recproof.data.blocks import blocks
from recproof.detectors.averages import user_means
from recproof.ops.sums import column_sums, row_sums

_BANDS, _LEAST_BAND = 5, 100


def obscurity(ratings: Ratings) -> NDArray[np.float64]:
    """High for an account whose items few others rate, as when they are drawn at random."""
    fame = row_sums(ratings, np.log(np.maximum(ratings.item_counts, 1)))
    return standardized(ratings, -fame / np.maximum(ratings.user_counts, 1))


def disagreement(ratings: Ratings) -> NDArray[np.float64]:
    """High for an account whose ratings lie far from the others' ratings of the same items."""
    errors = residuals(ratings)
    return standardized(ratings, np.sqrt(user_means(ratings, np.square(errors, out=errors))))


def praise(ratings: Ratings) -> NDArray[np.float64]:
    """High for an account that gives high ratings, to items whose other raters do so too: paid raters share clients."""
    means = user_means(ratings, ratings.matrix.data)
    return sum(standardized(ratings, values, bands=1) for values in (means, company(ratings, means))) / np.sqrt(2)


def company(ratings: Ratings, trait: np.ndarray) -> NDArray[np.float64]:
    """A value per user, averaged over the other raters of each of a user's items, with one more who is average."""
    shares = 1 / np.maximum(ratings.item_counts, 1)
    sums = row_sums(ratings, (column_sums(ratings, trait) + trait.mean()) * shares) - trait * row_sums(ratings, shares)
    return sums / np.maximum(ratings.user_counts, 1)


def residuals(ratings: Ratings) -> NDArray[np.float64]:
    """Each rating less the mean of its item's other ratings and one at the overall mean."""
    values, columns = ratings.matrix.data, ratings.matrix.indices
    totals = column_sums(ratings, None, values) + values.sum(dtype=float) / max(len(values), 1)
    counts, errors = ratings.item_counts.astype(float), np.empty(ratings.nnz)
    for part in blocks(ratings.nnz):
        errors[part] = values[part] - (totals.take(columns[part]) - values[part]) / counts.take(columns[part])
    return errors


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
