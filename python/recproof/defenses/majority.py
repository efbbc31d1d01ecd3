"""The confidence of the DST-AttentiveGAN paper, as a defense."""

import numpy as np

from recproof import ops
from recproof.data import Ratings
from recproof.defenses.denoiser import Denoiser, Opinion, median


class Majority(Denoiser):
    """Weights ratings by Eq. 7, from the item's popularity and variance and the user's activity.

    It never looks at the rating itself, so it corrects nothing. Its values are small, so a model gets them relative to
    their median, and at most 1.
    """

    corrects = False

    def _judge(self, ratings: Ratings) -> Opinion:
        confidence = ops.dst_confidence(ratings.matrix)
        usual = median(confidence)
        return Opinion(confidence, ratings.matrix.data, np.minimum(confidence / usual, 1) if usual else None)
