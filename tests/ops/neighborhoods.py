"""Dense float64 references for the neighborhood kernels, and inputs for them."""

import numpy as np
import pytest
import scipy.sparse as sp

from recproof import ops
from tests.ops.samples import sparse

SIMILARITIES = {
    "pearson": ops.Similarity(),
    "pearson-shrunk": ops.Similarity(min_overlap=4, shrinkage=7),
    "cosine": ops.Similarity("cosine", min_overlap=1),
    "cosine-overlap": ops.Similarity("cosine", min_overlap=2, shrinkage=4),
    "corated-cosine": ops.Similarity("corated-cosine"),
    "average": ops.Similarity(across="average"),
    "worst": ops.Similarity("corated-cosine", across="worst", shrinkage=5),
    "manhattan": ops.Similarity("manhattan", min_overlap=1),
    "euclidean": ops.Similarity("euclidean", shrinkage=5),
    "chebyshev": ops.Similarity("chebyshev", min_overlap=2),
}

# With this many empty columns for each rated one, the CPU walks columns instead of comparing panels.
WIDE = 30_000

# The first user's Pearson similarities are 0.8528, 0.6489 and -0.9331.
EXAMPLE = sp.csr_array(np.array([[5, 3, 4, 0], [4, 2, 3, 5], [3, 1, 4, 2], [1, 5, 2, 1]], np.float32))


def rated(matrix, seed=0):
    """Continuous ratings on this pattern, so that nothing ties, and two criteria with gaps."""
    rng = np.random.default_rng(seed)
    values = rng.uniform(-1, 5, (3, matrix.nnz)).astype(np.float32)
    values[1:][rng.random((2, matrix.nnz)) < 0.2] = np.nan
    return sp.csr_array((values[0], matrix.indices, matrix.indptr), matrix.shape), values[1:]


def sample(rows=40, cols=23, density=0.4, seed=0):
    return rated(sparse(rows, cols, density, seed), seed)


def spaced(matrix, rows=1, cols=1):
    """The same ratings with empty rows and columns between them."""
    coo = matrix.tocoo()
    shape = matrix.shape[0] * rows, matrix.shape[1] * cols
    return sp.csr_array((coo.data, (coo.row * rows, coo.col * cols)), shape)


def tall(rows, seed=0):
    """More users than a CUDA table holds. Two items have many raters, the others few, and user 1 has rated all."""
    rng = np.random.default_rng(seed)
    mask = rng.random((rows, 300)) < np.r_[0, 300, np.full(298, 4)] / rows
    mask[:1500, 0] = True
    mask[1], mask[2, :2] = True, False
    mask[2:6, 5:45] = True
    return rated(sp.csr_array(mask), seed)


def skip_if_emulated(backend):
    if backend.name.startswith("emulated"):
        pytest.skip("too large for the emulator")


def dense_layers(matrix, criteria=()):
    """Layers x rows x columns, NaN where empty."""
    layers = np.full((1 + len(criteria), *matrix.shape), np.nan)
    layers[:, *matrix.tocoo().coords] = [matrix.data, *criteria]
    return layers


def mean(values, axis=None):
    with np.errstate(invalid="ignore"):
        return np.nansum(values, axis) / np.isfinite(values).sum(axis)


def similarities(layers, rule, user):
    """One user's similarity to everyone, with 0 for the user."""
    layers = layers[:, :, np.isfinite(layers[0]).any(axis=0)]
    if rule.measure == "pearson":
        layers = layers - mean(layers, 2)[..., None]
    own = layers[:, user, None]
    shared = np.isfinite(own * layers)
    overlap = shared.sum(axis=2)
    with np.errstate(invalid="ignore", divide="ignore"):
        if rule.measure in ("manhattan", "euclidean", "chebyshev"):
            order = {"manhattan": 1, "euclidean": 2, "chebyshev": np.inf}[rule.measure]
            distances = np.linalg.norm(np.nan_to_num(own - layers), order, axis=0)
            values = 1 / (1 + distances.sum(axis=1) / overlap[:1])
        else:
            counted = True if rule.measure == "cosine" else shared
            squares = np.nansum(own**2 * counted, axis=2) * np.nansum(layers**2 * counted, axis=2)
            values = np.nansum(own * layers, axis=2) / np.sqrt(squares)
            values[~(np.abs(values) >= 1e-6)] = 0
        overlap = overlap[: len(values)]
        values = values * np.minimum(overlap / max(rule.shrinkage, 1), 1)
    values = np.ma.masked_where(overlap < max(rule.min_overlap, 1), values)
    blended = {None: values[0], "average": values.mean(axis=0), "worst": values.min(axis=0)}[rule.across].filled(0)
    blended[user] = 0
    return blended


def predictions(layers, rule, k, users=None):
    ratings = layers[0]
    means, rows = mean(ratings, 1), []
    for user in range(len(ratings)) if users is None else users:
        weights = similarities(layers, rule, user)
        order = np.argsort(-weights, kind="stable")[: (weights > 0).sum()]
        deviations = ratings[order] - means[order, None]
        given = np.isfinite(deviations)
        votes = weights[order, None] * (given & (given.cumsum(axis=0) <= k))
        shift = np.nansum(votes * deviations, axis=0) / np.where(votes.any(axis=0), votes.sum(axis=0), 1)
        rows.append(means[user] + shift)
    fallback = np.nan_to_num(mean(ratings, 0), nan=np.nan_to_num(mean(ratings)))
    return np.where(np.isnan(rows), fallback, rows)
