"""The recommenders, beside Cornac, implicit and LensKit, or beside themselves without our kernels."""

from functools import partial
from types import SimpleNamespace

import numpy as np
import scipy.sparse as sp
import torch
from threadpoolctl import threadpool_limits

from bench.speed import plain_audit
from bench.speed.plain_ops import without_kernels
from bench.speed.rows import CORES, EVERY, ML, WIDE, Duel, near
from recproof.bench.neighbors import nearly_all_agree
from recproof.metrics import Ranker, ranking_accuracy, rating_error
from recproof.models.implicit import interactions

SAMPLE = 64  # Users whose scores are compared.
# A network trains for one epoch, without early stopping. Other stages are cut to about the share that they have.
_BRIEF = {"epochs": 1, "patience": None, "passes": 1, "critic_passes": 1, "rounds": 1}
_BRIEF |= {"iterations": 50, "samples": 5000}


def cornac_data(ratings):
    return plain_audit.dataset(ratings.rows, ratings.matrix.indices, ratings.matrix.data, ratings.shape)


def _threaded(name, call):
    return {f"{name}, {threads} thread{'s' * (threads > 1)}": partial(call, threads) for threads in {1, CORES}}


def _factorization(make, data, work, theirs):
    """Each fit has a new seed, so that none finds its starting draws made. Our test RMSE must be as low as Cornac's."""
    test, seeds = data.test, iter(range(1000))

    def check(ours, model):
        users, items = test.rows, test.matrix.indices
        predicted = np.einsum("ij,ij->i", model.u_factors[users], model.i_factors[items])
        predicted += model.global_mean * model.use_bias + model.u_biases[users] + model.i_biases[items]
        errors = rating_error(ours, test)["rmse"], np.sqrt(np.mean((predicted.clip(1, 5) - test.matrix.data) ** 2))
        assert errors[0] < errors[1] + 0.03, errors
        return "RMSE {:.3f} against {:.3f}".format(*errors)

    peers = _threaded("Cornac", partial(theirs, cornac_data(data.train)))
    return Duel(work, lambda: make(seed=next(seeds)).fit(data.train), peers, check, "peer")


def svd(make, data):
    def theirs(dataset, threads):
        return plain_audit.fit_svd(dataset, np.random.default_rng(0), threads)

    return _factorization(make, data, "100 factors, 20 epochs", theirs)


def nmf(make, data):
    import cornac

    def theirs(dataset, threads):
        settings = {"k": 15, "max_iter": 50, "lambda_u": 0.06, "lambda_v": 0.06}
        return cornac.models.NMF(**settings, num_threads=threads, verbose=False).fit(dataset)

    return _factorization(make, data, "15 factors, 50 epochs", theirs)


def popularity(make, data):
    train, ranker = data.train, Ranker(data.train)

    def in_numpy():
        """A user's j-th unseen item stands j places down, plus one for each seen item that comes before it."""
        (users, items), counts = train.shape, np.bincount(train.matrix.indices, minlength=train.shape[1])
        order = np.argsort(-counts)
        places = np.argsort(order)[train.matrix.indices]
        early = np.flatnonzero(places < train.user_counts[train.rows] + 10)
        rows, places = np.divmod(np.sort(train.rows[early] * np.int64(items) + places[early]), items)
        unseen = places - np.arange(len(rows)) + np.searchsorted(rows, np.arange(users))[rows]
        skipped = np.bincount(11 * rows + unseen.clip(max=10), minlength=11 * users).reshape(users, 11).cumsum(1)
        return np.r_[order, [-1] * 10][np.arange(10) + skipped[:, :10]]

    def check(*lists):
        near(*(np.r_[train.item_counts, 0][top] for top in lists), 0)

    return Duel("fit and every top 10", lambda: ranker.top(make().fit(train), 10), {"NumPy": in_numpy}, check)


def ease(make, data):
    users = np.arange(SAMPLE)

    def in_torch():
        """On the smaller side and in double precision, as ours is."""
        x = torch.from_numpy(interactions(data.train).toarray())
        dual = len(x) < x.shape[1]
        side = x.numpy() if dual else x.numpy().T
        gram = torch.from_numpy(side @ side.T).double()  # NumPy computes half of a symmetric product.
        gram.diagonal().add_(500)
        inverse = torch.cholesky_inverse(torch.linalg.cholesky(gram)).float()
        if not dual:
            return x[users] - x[users] @ inverse / inverse.diagonal()
        solved = torch.from_numpy(inverse.numpy() @ side)
        return x[users] - solved[users] * 500 / (1 - torch.linalg.vecdot(x, solved, dim=0))

    return Duel("fit", lambda: make().fit(data.train).score(users), {"NumPy and torch": in_torch}, near)


def _implicit_bpr(matrix, epochs, threads):
    from implicit.cpu.bpr import BayesianPersonalizedRanking

    model = BayesianPersonalizedRanking(64, 0.025, 0.002, iterations=epochs, num_threads=threads, random_state=0)
    model.fit(sp.csr_matrix(matrix), show_progress=False)
    return SimpleNamespace(device="cpu", factors=lambda: (model.user_factors, model.item_factors))


def bpr(make, data):
    """The rate and the penalty are the best of four tried with implicit on ML-1M. The row shows both accuracies."""
    import cornac

    rows = np.arange(min(data.train.shape[0], 2000))
    ranker, relevant = Ranker(data.train.select_users(rows)), data.test.select_users(rows)
    matrix, dataset = interactions(data.train), cornac_data(data.train)

    def in_cornac():
        model = cornac.models.BPR(k=64, max_iter=10, learning_rate=0.025, lambda_reg=0.002, use_bias=False).fit(dataset)
        return SimpleNamespace(device="cpu", factors=lambda: (model.u_factors, model.i_factors))

    def check(*models):
        ours, theirs = (ranking_accuracy(ranker.top(model, 10, rows), relevant)["ndcg"] for model in models)
        return f"NDCG@10 {ours:.3f} against {theirs:.3f}"

    peers = _threaded("implicit", partial(_implicit_bpr, matrix, 10)) | {"Cornac": in_cornac}
    return Duel("64 factors, 10 epochs", lambda: make(epochs=10, patience=None).fit(data.train), peers, check, "peer")


def knn(make, data):
    """LensKit's similarity is the cosine of centered rows. It scores one user a call, so a sample of them is timed."""
    import pandas as pd
    from lenskit.data import ItemList, RecQuery, from_interactions_df
    from lenskit.knn import ItemKNNScorer, UserKNNScorer

    train, by_user = data.train, type(make()).__name__ == "UserKNN"
    (users, items), owners = train.shape, train.rows if by_user else train.matrix.indices
    frame = pd.DataFrame({"user_id": train.rows, "item_id": train.matrix.indices, "rating": train.matrix.data})
    dataset, catalog = from_interactions_df(frame), ItemList(item_ids=np.arange(items))
    sample = np.random.default_rng(0).choice(np.unique(train.rows), SAMPLE)
    scorer = (UserKNNScorer if by_user else ItemKNNScorer)(max_nbrs=50)
    with threadpool_limits(CORES):  # LensKit resizes the pools when it trains, and this puts them back.
        scorer.train(dataset)
    queries = [RecQuery(user_id=user, user_items=dataset.user_row(user)) for user in sample.tolist()]

    def ours():
        means = np.bincount(owners, train.matrix.data, users if by_user else items)
        means = (means / np.bincount(owners, minlength=len(means)).clip(1)).astype(np.float32)
        model = make(similarity="cosine", min_overlap=1).fit(train.with_values(train.matrix.data - means[owners]))
        return model.score(np.arange(users))[sample] + (means[sample, None] if by_user else means)

    def check(found, expected):
        nearly_all_agree(found[np.isfinite(expected)], expected[np.isfinite(expected)])

    peers = {"LensKit": lambda: np.array([scorer(query, catalog).scores() for query in queries])}
    return Duel("all users x all items", ours, peers, check, "peer", SAMPLE / users)


def _briefly(make, data):
    brief = {name: value for name, value in _BRIEF.items() if name in make().settings()}
    return make(**brief).fit(data.train).score(np.arange(SAMPLE))


def network(make, data, forms=("dense", "sparse")):
    fit = partial(_briefly, make, data)
    return Duel("one epoch", fit, without_kernels(fit, forms), partial(near, share=0.2))


def only_torch(make, data):
    """These call no kernel, so without them they would be the same code."""
    reference = {"an epoch of BPR in implicit": partial(_implicit_bpr, interactions(data.train), 1, 1)}
    return Duel("one epoch", partial(_briefly, make, data), reference, None, "reference")


_SAMPLED = partial(network, forms=["sparse"])
# By class: what makes its duel, and on which inputs. A variant of a class is timed on ML-1M alone.
DUELS = {
    "SVD": (svd, EVERY),
    "NMF": (nmf, EVERY),
    "Popularity": (popularity, EVERY),
    "EASE": (ease, WIDE),
    "BPR": (bpr, (*WIDE, "amazon")),
    "UserKNN": (knn, ("tiny", *ML)),
    "ItemKNN": (knn, ("tiny", *ML)),
    **dict.fromkeys(("NeuMF", "NGCF", "LightGCN"), (_SAMPLED, WIDE)),
    "DSTGAN": (network, WIDE),
    **dict.fromkeys(("CFGAN", "GANMF", "WGANRS"), (network, ("tiny", *ML))),
    **dict.fromkeys(("HardBPR", "AACF"), (only_torch, ML)),
}
