"""The detector that `scan` uses without labels, and that the `evidence` defense takes its weights from."""

import numpy as np

from recproof import ops
from recproof.data import Ratings
from recproof.detectors.campaigns import Campaigns
from recproof.detectors.signals.profiles import residuals


class Fusion(Campaigns):
    """Fuses what is known of each rating and of its author by Dempster's rule."""

    def _fit(self, ratings: Ratings) -> None:
        super()._fit(ratings)
        fits = np.exp(-np.square(residuals(ratings)) / 4.5)
        accused = self.flags()[ratings.rows].astype(float)
        reliable, noisy = [0.9 * fits, 0.99 * (1 - accused)], [0.1 * (1 - fits), accused]
        self.confidence = ops.combine_evidence(np.stack(reliable), np.stack(noisy)).confidence
