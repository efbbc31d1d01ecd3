"""The detectors, each fitted with a twentieth of the users labeled, beside scikit-learn, SciPy and NumPy."""

from dataclasses import replace
from functools import partial

import numpy as np
import scipy.sparse as sp

from bench.speed import plain_audit
from bench.speed.models import cornac_data
from bench.speed.plain_ops import without_kernels
from bench.speed.rows import EVERY, ML, WIDE, Duel, near


def _labels(ratings):
    rows = np.arange(ratings.shape[0])
    return np.where(rows % 20 == 0, rows % 100 == 0, np.nan)


def _fit(make, data, **settings):
    """On ratings whose counts are not yet cached."""
    return make(**settings).fit(replace(data.train), _labels(data.train))


def _with_data(matrix, values):
    return sp.csr_array((values, matrix.indices, matrix.indptr), matrix.shape)


def _tree(features, labels):
    from sklearn.tree import DecisionTreeClassifier

    known = ~np.isnan(labels)
    tree = DecisionTreeClassifier(criterion="entropy", min_samples_leaf=5)
    return tree.fit(features[known], labels[known]).predict_proba(features[~known])


def pca_loadings(matrix):
    from sklearn.decomposition import PCA

    means, squares = (_with_data(matrix, matrix.data**power).sum(1) / matrix.shape[1] for power in (1, 2))
    scales = np.where(squares - means**2 > 1e-10, squares - means**2, np.inf).astype(np.float32) ** -0.5
    scaled = _with_data(matrix, matrix.data * scales.repeat(np.diff(matrix.indptr)))
    return np.square(PCA(3, svd_solver="arpack", random_state=0).fit(scaled.T).components_).sum(0)


def pca(make, data):
    peers = {"scikit-learn": partial(pca_loadings, data.train.matrix)}
    return Duel("fit", lambda: -_fit(make, data).scores(), peers, near, "peer")


def pop_sad(make, data):
    matrix = data.train.matrix

    def in_numpy():
        counts, base = np.diff(matrix.indptr), matrix.shape[0] + 1
        owners = np.repeat(np.arange(len(counts)) * base, counts)
        popularity = np.append(np.sort(owners + np.bincount(matrix.indices)[matrix.indices]) - owners, 0)
        first, last = matrix.indptr[:-1], matrix.indptr[1:] - 1
        means, quartiles = np.add.reduceat(popularity, first) / counts.clip(1), popularity[first + (counts - 1) // 4]
        features = np.column_stack([means, popularity[last] - popularity[first], quartiles]) * (counts > 0)[:, None]
        _tree(features, _labels(data.train))
        return features

    return Duel("fit", lambda: _fit(make, data).features, {"NumPy and scikit-learn": in_numpy}, near)


def rating_features(make, data):
    def degree_of_similarity():
        return _fit(make, data).features[:, 3]

    return Duel("fit", degree_of_similarity, without_kernels(degree_of_similarity, ["sparse"]), near)


def codetector(make, data):
    """Cornac has no such joint factorization, so it takes as many SGD steps on the two matrices side by side."""
    import cornac

    train, settings = data.train, {"epochs": 20} | ({"min_overlap": 1, "shift": 1} if data.train.nnz < 1e4 else {})
    detector = make(**settings)

    def theirs():
        rated = _with_data(train.matrix, np.ones_like(train.matrix.data)).toarray()
        shared = rated @ rated.T
        shared[shared < detector.min_overlap] = 0
        np.fill_diagonal(shared, 0)
        totals = shared.sum(1, dtype=float)
        levels = (totals * np.sqrt(detector.shift / totals.sum())).astype(np.float32)
        rows, cols = np.nonzero(shared > np.outer(levels, levels))
        strengths = np.log(shared[rows, cols] / (levels[rows] * levels[cols]))
        links = sp.csr_array((strengths / strengths.max(), (rows, cols)), shared.shape)
        both = sp.hstack([train.matrix, links], format="csr").tocoo()
        model = cornac.models.MF(k=10, max_iter=20, learning_rate=0.01, num_threads=1)
        _tree(model.fit(plain_audit.dataset(*both.coords, both.data, both.shape)).u_factors, _labels(train))
        return links

    def check(_, links):
        near(detector.links(train).sum(1), links.sum(1))

    return Duel("20 of 200 epochs", partial(_fit, make, data, **settings), {"NumPy and Cornac": theirs}, check)


def fap(make, data):
    matrix, seeds = data.train.matrix, _labels(data.train) == 1

    def in_scipy():
        counts, values = np.diff(matrix.indptr), matrix.data
        by_user = (matrix.sum(1) / counts.clip(1)).astype(np.float32).repeat(counts)
        by_item = matrix.sum(0) / np.bincount(matrix.indices, minlength=matrix.shape[1]).clip(1)
        means = by_user, by_item.astype(np.float32)[matrix.indices], values.mean()
        weights = _with_data(matrix, 1 + sum(np.abs(values / mean - 1) for mean in means))
        suspicion, totals = np.zeros(len(seeds), np.float32), [weights.sum(axis).clip(1) for axis in (0, 1)]
        for _ in range(10):
            suspicion[seeds] = 1
            suspicion = weights @ (suspicion @ weights / totals[0]) / totals[1]
        return np.where(seeds, np.nan, suspicion)

    return Duel("fit", lambda: _fit(make, data).scores(), {"SciPy": in_scipy}, near)


def fraudar(make, data):
    """Peeling takes a node at a time, so no library call does it. NumPy updates each node's neighbors at once."""
    matrix = data.train.matrix

    def peel():
        top = _with_data(matrix, (matrix.data >= 4.5).astype(float)).copy()
        top.eliminate_zeros()
        top.data /= np.log(np.bincount(top.indices, minlength=top.shape[1]) + 5)[top.indices]
        graph = sp.block_array([[None, top], [top.T, None]], format="csr")
        degrees, total, best, ends = graph.sum(1), top.sum(), 0, graph.indptr.tolist()
        degrees[degrees == 0] = np.inf
        degrees = np.pad(degrees, (0, -len(degrees) % 128), constant_values=np.inf)
        blocks, left = degrees.reshape(-1, 128), int(np.isfinite(degrees).sum())
        least = blocks.min(1)
        for count in range(left, 0, -1):
            block = least.argmin()
            node = 128 * block + blocks[block].argmin()
            best, total, span = max(best, total / count), total - degrees[node], slice(ends[node], ends[node + 1])
            degrees[node], neighbors = np.inf, graph.indices[span]
            degrees[neighbors] -= graph.data[span]
            least[block] = blocks[block].min()
            np.minimum.at(least, neighbors >> 7, degrees[neighbors])
        return best

    return Duel("the densest block", lambda: _fit(make, data, blocks=1).scores().max(), {"NumPy": peel}, near)


def beside_a_fit(work, ours, data):
    """For a method that nothing else implements: the cost of training the recommender that it protects."""
    dataset = cornac_data(data.train)
    fit = {"an SVD fit in Cornac": lambda: plain_audit.fit_svd(dataset, np.random.default_rng(0))}
    return Duel(work, ours, fit, None, "reference")


def own(make, data):
    return beside_a_fit("fit", partial(_fit, make, data), data)


DUELS = {
    "PCA": (pca, EVERY),
    "PopSAD": (pop_sad, EVERY),
    "RatingFeatures": (rating_features, WIDE),
    "CoDetector": (codetector, ("tiny", *ML)),
    "FAP": (fap, EVERY),
    "Fraudar": (fraudar, WIDE),
    "Fusion": (own, EVERY),
    "Forest": (own, WIDE),
}
