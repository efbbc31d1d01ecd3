"""Work on ML-1M for which another library, or code tuned by hand, is the one to beat."""

import copy
from functools import partial

import numpy as np
import scipy.sparse as sp
import torch
from torch.nn.functional import softplus

from bench import lightgcn
from bench.mdm_gansa import Plain
from bench.ranking_reference import protocol
from bench.speed.rows import Duel, near, row, timed
from recproof import ops
from recproof.attacks import ATTACKS
from recproof.bench.kmeans import random_rows, same_inertia
from recproof.bench.setup import Setup
from recproof.bench.timing import assert_agree
from recproof.models.graph import adjacency
from recproof.models.lightgcn import LightGCN

K = 50
EPOCHS_TO_GOAL = 39  # From `python -m bench.lightgcn`.


def neighbors(inputs):
    from implicit.nearest_neighbours import all_pairs_knn, normalize

    matrix = inputs.get("ml-1m").train.matrix

    def theirs():
        """What CosineRecommender.fit does, with users in the place of items. Each list includes its own row."""
        return all_pairs_knn(normalize(sp.csr_matrix(matrix, dtype=float)).T.tocsr(), K + 1, show_progress=False)

    def check(ours, found):
        assert_agree(ours[1], np.sort(found.toarray())[:, -2 : -K - 2 : -1].copy())

    ours = partial(ops.neighbors, matrix, K, metric="cosine")
    yield Duel(f"cosine top {K}", ours, {"implicit": theirs}, check, "peer").run(inputs.seconds)


def kmeans(inputs):
    from sklearn.cluster import KMeans

    matrix = inputs.get("ml-1m").train.matrix
    for clusters in (max(2, matrix.shape[0] // 100), matrix.shape[0] // 10):
        start = random_rows(matrix, clusters)
        peer = KMeans(clusters, init=start, n_init=1, max_iter=10, tol=0)
        peers = {"scikit-learn": lambda peer=peer: peer.fit(matrix).inertia_}
        ours = partial(ops.kmeans, matrix, clusters, init=start, max_iter=10)
        yield Duel(f"{clusters} clusters, 10 steps", ours, peers, same_inertia, "peer").run(inputs.seconds)


class _Symmetric(torch.autograd.Function):
    """What an expert would add: torch's own backward pass transposes the graph."""

    @staticmethod
    def forward(ctx, graph, dense):
        ctx.graph = graph
        return graph @ dense

    @staticmethod
    def backward(ctx, grad):
        return None, ctx.graph @ grad


def _torch_step(model, graph, product, users, items):
    table = copy.deepcopy(model.network).table
    optimizer = torch.optim.Adam([table], model.rate, model.betas, fused=True)
    nodes = torch.cat([users[0], model.shape[0] + items.flatten()]).long()

    def step():
        optimizer.zero_grad()
        total = table
        for _ in range(model.layers):
            total = table + product(graph, total)
        user, rated, sampled = total.index_select(0, nodes).chunk(3)
        loss = softplus(torch.linalg.vecdot(user, sampled - rated) / (model.layers + 1) ** 2).mean()
        loss.backward()
        table.grad.addcmul_(table.detach(), model.decay)
        optimizer.step()
        return loss.detach(), table.grad

    return step


def lightgcn_reference(inputs):
    """A step at RecBole's settings, and the time to its NDCG.

    Ours is a whole fit with the defaults. The baselines' is projected from their step, which charges them nothing for
    sampling or validation.
    """
    parts = protocol(inputs.get("ml-1m").ratings, 0)
    graph, steps = Setup().torch_csr(adjacency(parts.train)), -(-parts.train.nnz // lightgcn.REFERENCE["batch_size"])
    model = LightGCN(**lightgcn.REFERENCE | {"epochs": 1, "patience": None, "batch_size": 1 << 30}).fit(parts.train)
    batch = [index[0] for index in ops.sample_pairs(model.x, batches=steps, seed=0)]
    seconds, fitted = timed(lambda: LightGCN().fit_validated(parts.train, parts.validation))
    assert inputs.tiny or parts.accuracy(fitted)["ndcg"] >= lightgcn.GOAL
    for forms in (
        {"torch.sparse.mm, COO": (graph.to_sparse_coo(), torch.sparse.mm), "torch.sparse.mm": (graph, torch.sparse.mm)},
        {"torch with a symmetric backward": (graph, _Symmetric.apply)},
    ):
        baselines = {name: _torch_step(model, *form, *batch) for name, form in forms.items()}

        def ours():
            return model._step(*batch), model.network.table.grad

        yield (step := Duel("a step", ours, baselines, assert_agree).run(inputs.seconds))
        projected = step["other_ms"] / 1e3 * steps * EPOCHS_TO_GOAL
        yield row(f"to NDCG@10 {lightgcn.GOAL}", seconds, f"{step['other']}, projected", projected, "baseline")


def mdm_gansa(inputs):
    train, epochs = inputs.get("ml-1m").train, 1 if inputs.tiny else 5
    ATTACKS.tiny("mdm-gansa").fit(inputs.get("tiny").train)  # Imports are not timed.
    attack = ATTACKS.create("mdm-gansa", epochs=epochs, autoencoder_epochs=epochs, batch=min(128, train.shape[0]))
    yield Duel(
        f"{epochs} of 20 epochs",
        lambda: attack.fit(train).diagnostics()["autoencoder_loss"][-1],
        {"plain torch on a dense matrix": lambda: Plain(train, attack).fit()},
        partial(near, share=0.2),
    ).run(inputs.seconds)


WORK = {"neighbors": neighbors, "kmeans": kmeans, "lightgcn": lightgcn_reference, "mdm-gansa": mdm_gansa}
NAMES = list(WORK)


def measure(inputs, name):
    return ({"input": "ml-1m"} | found for found in WORK[name](inputs))
