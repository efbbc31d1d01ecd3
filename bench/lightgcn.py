"""LightGCN beside plain torch.sparse code, under ranking_reference.py's protocol: python bench/lightgcn.py RATINGS PART

`epochs` trains with the reference settings and says when the test NDCG@10 first reaches the goal. `step` times one
step at those settings. `fit` times a whole fit with the defaults. The plain code's time to the goal is projected as
those epochs times the steps in an epoch times its step, which charges it nothing for sampling or validation.
"""

import argparse
import copy
import time
import warnings
from functools import partial

import torch
from ranking_reference import protocol
from torch.nn.functional import softplus

from recproof import ops
from recproof.bench.setup import Setup
from recproof.bench.timing import Case, contest
from recproof.models.graph import adjacency
from recproof.models.lightgcn import LightGCN

GOAL = 0.237
# RecBole weighs the batch's unsquared norms by 1e-4, which pulls about as hard as this penalty on their squares.
REFERENCE = {"layers": 1, "rate": 1e-3, "penalty": 1e-6, "batch_size": 4096, "most_steps": None, "init_std": 0.02}
REFERENCE |= {"betas": (0.9, 0.999), "averaging": 0.0, "epochs": 500, "patience": 10}


class Symmetric(torch.autograd.Function):
    """What an expert would add: torch's own backward pass transposes the graph."""

    @staticmethod
    def forward(ctx, graph, dense):
        ctx.graph = graph
        return graph @ dense

    @staticmethod
    def backward(ctx, grad):
        return None, ctx.graph @ grad


def torch_step(model, graph, product, users, items):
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


def step(parts, device):
    graph = Setup(device).torch_csr(adjacency(parts.train))
    for layers in (1, 3):
        model = LightGCN(**REFERENCE | {"layers": layers, "epochs": 1, "patience": None, "batch_size": 1 << 30})
        model = model.prepared(0, device).fit(parts.train)
        steps = -(-parts.train.nnz // REFERENCE["batch_size"])
        batch = [index[0] for index in ops.sample_pairs(model.x, batches=steps, seed=0)]
        peers = {
            "torch.sparse.mm, COO": torch_step(model, graph.to_sparse_coo(), torch.sparse.mm, *batch),
            "torch.sparse.mm, CSR": torch_step(model, graph, torch.sparse.mm, *batch),
            "CSR, symmetric backward": torch_step(model, graph, Symmetric.apply, *batch),
        }

        def ours(model=model, batch=batch):
            return model._step(*batch), model.network.table.grad

        row = contest(Case("step", ours, peers, 0), device, 0.6)
        times = ", ".join(f"{name} {ms:.2f} ms" for name, ms in row["peers"].items())
        print(f"{layers} layer(s), {steps} steps an epoch: {row['ms']:.2f} ms; {times}; {row['ratio']:.1f}x")


def epochs(parts, device):
    class Watched(LightGCN):
        def _epoch(self):
            loss = super()._epoch()
            if not reached and parts.accuracy(self)["ndcg"] >= GOAL:
                reached.append(len(self.history) + 1)
                print(f"the reference settings reach {GOAL} in epoch {reached[0]}", flush=True)
            return loss

    reached = []
    model = Watched(**REFERENCE, device=device).fit_validated(parts.train, parts.validation)
    print(f"their best epoch on validation is {model.best_epoch}:", parts.accuracy(model))


def fit(parts, device):
    train = partial(LightGCN.fit_validated, train=parts.train, validation=parts.validation)
    train(LightGCN(epochs=1, device=device))  # Loads what torch's optimizers import.
    began = time.perf_counter()
    model = train(LightGCN(device=device))
    print(f"the defaults take {time.perf_counter() - began:.1f} s, {len(model.history)} epochs:", parts.accuracy(model))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ratings")
    parser.add_argument("part", nargs="+", choices=["epochs", "step", "fit"])
    parser.add_argument("--device", default="cpu")
    options = parser.parse_args()
    warnings.filterwarnings("ignore", "Sparse")
    parts = protocol(options.ratings, 0)
    for part in options.part:
        {"epochs": epochs, "step": step, "fit": fit}[part](parts, options.device)


if __name__ == "__main__":
    main()
