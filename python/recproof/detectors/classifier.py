"""What the supervised detectors share."""

import numpy as np

from recproof.data import Ratings
from recproof.metrics.classify import tree_scores
from recproof.protocols import Detector


class Classifier(Detector):
    """Features of every user, made without labels, and a classifier on the labeled users. Write `_features`."""

    @property
    def needs_labels(self) -> bool:
        return True

    def scores(self) -> np.ndarray:
        return self.chances

    def flags(self) -> np.ndarray:
        return self.scores() > 0.5

    def _fit(self, ratings: Ratings) -> None:
        self.features = self._features(ratings)

    def _learn(self, labels: np.ndarray) -> None:
        known = ~np.isnan(labels)
        self.chances = np.full(len(labels), np.nan)
        self.chances[~known] = self._classify(self.features[known], labels[known] == 1, self.features[~known])

    def _features(self, ratings: Ratings) -> np.ndarray:
        """Users x features."""
        raise NotImplementedError

    def _classify(self, known: np.ndarray, fake: np.ndarray, features: np.ndarray) -> np.ndarray:
        return tree_scores(known, fake, features, self.seed)
