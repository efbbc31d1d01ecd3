"""How much a set of fake profiles resembles real users."""

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array, vstack

from recproof.data.blocks import gather
from recproof.metrics.classify import FOLDS, stratified_folds, tree_scores
from recproof.metrics.detection import detection
from recproof.ops.sums import column_sums, row_sums


def mean_jaccard(profiles: csr_array) -> float:
    """The mean over pairs of rows of |shared items| / |items of either|; NaN for fewer than two rows."""
    if profiles.shape[0] < 2:
        return float("nan")
    rated = csr_array((np.ones(profiles.nnz, np.float32), profiles.indices, profiles.indptr), shape=profiles.shape)
    shared = (rated @ rated.T).toarray()
    either = shared.diagonal()[:, None] + shared.diagonal() - shared
    return float((shared / np.maximum(either, 1))[np.triu_indices_from(shared, 1)].mean())


def popularity_features(matrix: csr_array) -> NDArray[np.float64]:
    """Users x 3: the mean, range and lower quartile of the popularity of each one's items (Li et al. 2016)."""
    lengths = np.diff(matrix.indptr)
    popularity, base = column_sums(matrix), matrix.shape[0] + 1
    kind = np.int32 if base**2 < 2**31 else np.int64  # The shorter sorts twice as fast.
    starts: NDArray[np.integer] = np.arange(0, len(lengths) * base, base, dtype=kind)
    keys = starts.repeat(lengths)
    keys += gather(popularity.astype(kind), matrix.indices)
    keys.sort()  # by row, and in a row by popularity
    active = lengths > 0
    first, count = matrix.indptr[:-1][active], lengths[active]
    features = np.zeros((len(lengths), 3))
    features[:, 0] = row_sums(matrix, popularity) / np.maximum(lengths, 1)
    features[active, 1] = keys[first + count - 1] - keys[first]
    features[active, 2] = keys[first + (count - 1) // 4] - starts[active]
    return features


def pop_sad_auc(real: csr_array, fakes: csr_array, seed: int = 0) -> float:
    """The out-of-fold ROC-AUC of Pop-SAD's tree at telling fakes from real users; NaN with too few of either."""
    if min(real.shape[0], fakes.shape[0]) < FOLDS:
        return float("nan")
    fake = np.repeat([False, True], [real.shape[0], fakes.shape[0]])
    features, scores = popularity_features(vstack([real, fakes], format="csr")), np.empty(len(fake))
    for held in stratified_folds(fake, seed):
        scores[held] = tree_scores(features[~held], fake[~held], features[held], seed)
    return detection(scores, fake)["auc"]
