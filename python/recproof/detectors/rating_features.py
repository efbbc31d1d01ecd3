"""The classifier of Chirita, Nejdl and Zamfir (2005) and of Burke, Mobasher, Williams and Bhaumik (2006)."""

import numpy as np

from recproof import ops
from recproof.data import Ratings
from recproof.detectors.averages import item_means, user_means
from recproof.detectors.classifier import Classifier
from recproof.protocols import to_numpy


class RatingFeatures(Classifier):
    """A decision tree on five features. With d = |rating - item's mean| and c the item's number of ratings:

    WDA is the sum of d / c, RDMA its mean, and WDMA the mean of d / c^2. DegSim is the mean of the `neighbors` largest
    Pearson correlations with other users, each times min(1, shared items / `shrinkage`), and 0 if negative or
    undefined. LengthVar is the profile length's distance from the mean length, over the sum of all such squares.
    """

    neighbors: int = 25
    shrinkage: int = 50

    def __post_init__(self) -> None:
        self.require(self.neighbors >= 1 and self.shrinkage >= 0, "neighbors must be at least 1 and shrinkage 0")

    def memory(self, users: int, items: int, ratings: int) -> int:
        return 16 * self.neighbors * users + 40 * ratings

    def _features(self, ratings: Ratings) -> np.ndarray:
        metric = ops.Similarity("pearson", min_overlap=2, shrinkage=self.shrinkage)
        matrix = ratings.matrix if self.device == "cpu" else ops.CSR(ratings.matrix, device=self.device)
        similarity = to_numpy(ops.neighbors(matrix, self.neighbors, metric=metric)[1]).clip(0).mean(axis=1)
        gaps = ratings.user_counts - ratings.user_counts.mean()
        return np.column_stack([*deviation_features(ratings), similarity, np.abs(gaps) / (gaps @ gaps or 1)])


def deviation_features(ratings: Ratings) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each user's WDA, RDMA and WDMA."""
    values, columns = ratings.matrix.data, ratings.matrix.indices
    counts = ratings.item_counts[columns]
    weighted = np.abs(values - item_means(ratings, values)[columns]) / counts
    rdma = user_means(ratings, weighted)
    return rdma * ratings.user_counts, rdma, user_means(ratings, weighted / counts)
