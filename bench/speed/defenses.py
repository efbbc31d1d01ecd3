"""The defenses, beside NumPy and scikit-learn, or beside themselves without our kernels."""

from dataclasses import replace
from functools import partial

import numpy as np

from bench.speed import plain_audit
from bench.speed.detectors import beside_a_fit, pca_loadings
from bench.speed.plain_ops import without_kernels
from bench.speed.rows import EVERY, ML, WIDE, Duel, near
from recproof.bench import evidence
from recproof.bench.setup import Setup, Shape
from recproof.metrics import Ranker
from recproof.models import MODELS

_BRIEF = {"OMahony": ("2 of 10 folds", {"folds": 2}), "DSTGANDenoiser": ("one epoch", {"epochs": 1})}


def denoiser(make, data, forms=("sparse",)):
    work, brief = _BRIEF.get(type(make()).__name__, ("every rating", {}))

    def judge():
        return make(**brief).judge(replace(data.train))[:2]

    return Duel(work, judge, without_kernels(judge, forms), partial(near, share=0.02))


def majority(make, data):
    def weights(confidence):
        found = np.asarray(confidence())
        return np.minimum(found / np.median(found), 1)

    case = next(evidence.dst_confidence(Setup(), Shape(data.name, data.train.matrix, 0, 0)))
    baselines = {name: partial(weights, peer) for name, peer in case.peers.items()}
    return Duel("every rating", lambda: make().apply(data.train).weights, baselines, near)


def pca_remove(make, data):
    matrix = data.train.matrix

    def theirs():
        loadings = pca_loadings(matrix)
        return (loadings > np.quantile(loadings, 0.1)).repeat(np.diff(matrix.indptr))

    ours = partial(make().apply, data.train)
    return Duel("every account", lambda: ours().weights, {"scikit-learn": theirs}, partial(near, share=0.1), "peer")


def hide_rare(make, data):
    """Its cost lies in ranking, so both sides fit a one-epoch SVD with our code, and then rank."""
    train, ranker, svd = data.train, Ranker(data.train), partial(MODELS.create, "svd", epochs=1)

    def in_numpy():
        shown = np.flatnonzero(train.item_counts >= 0.05 * train.shape[0])
        users, items = svd().fit(train).factors()
        return shown[plain_audit.rank(users, items[shown], train.matrix[:, shown], [])[0]]

    def check(ours, theirs):
        assert (ours == theirs)[ours >= 0].mean() > 0.99

    return Duel("every top 10 of SVD", lambda: ranker.top(make().train(svd(), train), 10), {"NumPy": in_numpy}, check)


def own(make, data):
    return beside_a_fit("every rating", lambda: make().apply(replace(data.train)), data)


def nothing(make, data):
    copy = {"a copy of the ratings": data.train.matrix.copy}
    return Duel("every rating", lambda: make().apply(data.train), copy, None, "reference")


DUELS = {
    "NoDefense": (nothing, ML),
    "Evidence": (own, ML),  # The detector of that name does the same work on every input.
    "PCARemove": (pca_remove, ML),
    "HideRare": (hide_rare, ("tiny", *ML)),
    "Majority": (majority, EVERY),
    **dict.fromkeys(("Confidence", "Residual"), (denoiser, EVERY)),
    **dict.fromkeys(("RobustMF", "YeraToledo"), (denoiser, WIDE)),
    "OMahony": (denoiser, ("tiny", *ML)),
    "DSTGANDenoiser": (partial(denoiser, forms=("dense", "sparse")), ("tiny", *ML)),
}
