"""Fit time beside Cornac's, and five-fold RMSE: python bench/factorization.py FILE [--models svd,nmf]"""

import argparse
import os
from functools import partial

import cornac
import numpy as np

from recproof.bench.timing import Case, contest
from recproof.data import folds, load, split
from recproof.metrics import rating_error
from recproof.models import MODELS

PEERS = {
    "svd": partial(cornac.models.MF, k=100, max_iter=20, learning_rate=0.005, lambda_reg=0.02),
    "nmf": partial(cornac.models.NMF, k=15, max_iter=50, lambda_u=0.06, lambda_v=0.06, verbose=False),
}


def timed(name, ratings):
    train, test = split(ratings, 0.1)
    ids = [{i: i for i in range(size)} for size in train.shape]
    triples = train.rows.astype(int), train.matrix.indices.astype(int), train.matrix.data.astype(float)
    dataset = cornac.data.Dataset(*train.shape, *ids, triples)

    def check(ours, theirs):
        predicted = np.array([theirs.rate(u, i) for u, i in zip(test.rows, test.matrix.indices, strict=True)]).ravel()
        errors = rating_error(ours, test)["rmse"], np.sqrt(np.mean((predicted - test.matrix.data) ** 2))
        print(f"{name}: test RMSE {errors[0]:.4f}, Cornac's {errors[1]:.4f}")
        assert errors[0] < errors[1] + 0.02

    peers = {
        f"Cornac, {threads} thread(s)": lambda threads=threads: PEERS[name](num_threads=threads).fit(dataset)
        for threads in (1, os.cpu_count())
    }
    return contest(Case(name, lambda: MODELS.create(name).fit(train), peers, 0, check), "cpu", 0.3)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file")
    parser.add_argument("--models", default=",".join(PEERS))
    options = parser.parse_args()
    ratings = load(options.file)
    for name in options.models.split(","):
        row = timed(name, ratings)
        print(f"{name}: {row['ms']:.0f} ms a fit; {row['peer']} {row['peer_ms']:.0f} ms: {row['ratio']:.1f}x")
        errors = [rating_error(MODELS.create(name).fit(train), test) for train, test in folds(ratings, 5, seed=0)]
        print(f"{name}: five-fold", ", ".join(f"{key} {np.mean([e[key] for e in errors]):.4f}" for key in errors[0]))


if __name__ == "__main__":
    main()
