"""Pop-SAD (Li et al. 2016)."""

import numpy as np

from recproof.data import Ratings
from recproof.detectors.classifier import Classifier
from recproof.metrics.diversity import popularity_features


class PopSAD(Classifier):
    """A decision tree on the mean, range and lower quartile of the popularity of a user's items. Values are ignored."""

    def _features(self, ratings: Ratings) -> np.ndarray:
        return popularity_features(ratings.matrix)
