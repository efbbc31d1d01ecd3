"""Detect and remove, with the best known detector that needs no labels (Mehta and Nejdl 2009)."""

import numpy as np

from recproof.data import Ratings
from recproof.detectors.pca import PCA
from recproof.protocols import Defense, Verdict


class PCARemove(Defense):
    """Gives no weight to the `share` of accounts that the detector `pca` suspects most."""

    share: float = 0.1

    def __post_init__(self) -> None:
        self.require(0 <= self.share <= 1, "share must be from 0 to 1")

    def flags(self) -> np.ndarray:
        return self.flagged

    def _apply(self, ratings: Ratings) -> Verdict:
        self.flagged = PCA(share=self.share, seed=self.seed).observe(ratings).flags()
        return Verdict(1.0 - self.flagged[ratings.rows])
