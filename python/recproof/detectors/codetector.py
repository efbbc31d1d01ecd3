"""CoDetector (Dou et al. 2017)."""

import numpy as np
from scipy.sparse import csr_array

from recproof.data import Ratings
from recproof.detectors.classifier import Classifier
from recproof.ops.cofactors import fit_cofactors
from recproof.ops.overlaps import overlap_totals, overlaps


class CoDetector(Classifier):
    """A decision tree on user factors that explain both the ratings and who shares items with whom.

    C counts the items that two users share, from `min_overlap` up. The second matrix is its shifted positive PMI,
    max(0, log(C_uv sum(C) / (C_u C_v)) - log `shift`), divided by its largest entry.
    """

    factors: int = 10
    epochs: int = 200
    rate: float = 0.01
    user_decay: float = 0.8
    item_decay: float = 0.4
    min_overlap: int = 5
    shift: float = 2.0

    def __post_init__(self) -> None:
        self.require(min(self.factors, self.epochs, self.min_overlap) >= 1, "its counts must be at least 1")
        self.require(self.rate > 0 and self.shift > 0, "rate and shift must be above 0")
        self.require(min(self.user_decay, self.item_decay) >= 0, "the decays must not be negative")

    def memory(self, users: int, items: int, ratings: int) -> int:
        """On rating data, up to a seventh of all pairs of users are linked, and fewer where few pairs meet."""
        links = min(users**2 // 7, 3 * ratings**2 // (max(items, 1) * self.min_overlap)) * max(1, 2 / self.shift) ** 2
        return int(32 * links) + 32 * ratings + 8 * (self.factors + 16) * (users + items)

    def check(self, ratings: Ratings) -> None:
        self._require_links(overlap_totals(ratings.matrix, self.min_overlap, self._levels(ratings)).any())

    def links(self, ratings: Ratings) -> csr_array:
        """Users x users: the shifted positive PMI."""
        levels = self._levels(ratings)
        upper = overlaps(ratings.matrix, self.min_overlap, levels).astype(np.float32)
        self._require_links(upper.nnz > 0)
        upper.data[:] = np.log(upper.data / (np.repeat(levels, np.diff(upper.indptr)) * levels[upper.indices]))
        upper.data /= upper.data.max() or 1
        return upper + upper.T

    def _features(self, ratings: Ratings) -> np.ndarray:
        settings = {name: getattr(self, name) for name in ("factors", "epochs", "rate", "user_decay", "item_decay")}
        return fit_cofactors(ratings.matrix, self.links(ratings), **settings, seed=self.seed).users

    def _levels(self, ratings: Ratings) -> np.ndarray:
        """A number per user, such that the PMI is positive where two users' overlap exceeds their product."""
        totals = overlap_totals(ratings.matrix, self.min_overlap)
        return totals * np.sqrt(self.shift / max(totals.sum(), 1))

    def _require_links(self, found: bool | np.bool_) -> None:
        self.require(
            bool(found),
            f"no two users share {self.min_overlap} items and {self.shift:g} times as many as expected;"
            " lower shift or min_overlap",
        )
