"""The defense against fake accounts."""

import numpy as np

from recproof.data import Ratings
from recproof.detectors.fusion import Fusion
from recproof.protocols import Defense, Verdict


class Evidence(Defense):
    """Weights each rating by the fused evidence on it and its author. It needs no labels, targets or attack size."""

    def memory(self, users: int, items: int, ratings: int) -> int:
        return Fusion().memory(users, items, ratings)

    def flags(self) -> np.ndarray:
        return self.flagged

    def _apply(self, ratings: Ratings) -> Verdict:
        fusion = Fusion(seed=self.seed).observe(ratings)
        self.flagged = fusion.flags()
        return Verdict(np.clip(fusion.confidence, 0, 1))
