"""Neighborhoods beside implicit and LensKit, and their memory: python bench/neighbors.py FILE [--only PART]"""

import argparse
import multiprocessing
import os
import re
import time
from pathlib import Path

import numpy as np
import scipy.sparse as sp
from threadpoolctl import threadpool_limits

from recproof import ops
from recproof.data import demo, load, split

K = 50


def against_implicit(matrix):
    from implicit.nearest_neighbours import all_pairs_knn, normalize

    from recproof.bench.timing import Case, assert_agree, contest

    def theirs():
        """What CosineRecommender.fit does, with users in the place of items. Each list includes its own row."""
        return all_pairs_knn(normalize(sp.csr_matrix(matrix, dtype=float)).T.tocsr(), K + 1, show_progress=False)

    def check(ours, found):
        assert_agree(ours[1], np.sort(found.toarray())[:, -2 : -K - 2 : -1].copy())

    case = Case("", lambda: ops.neighbors(matrix, K, metric="cosine"), {"implicit": theirs}, 0, check)
    row = contest(case, "cpu", 0.5)
    print(f"cosine top {K}: {row['ms']:.0f} ms; implicit {row['peer_ms']:.0f} ms: {row['ratio']:.1f}x")


def against_lenskit(matrix, sample=100):
    """LensKit's similarity is the cosine of centered rows. It scores one user a call, so a sample is timed."""
    import pandas as pd
    from lenskit.data import ItemList, from_interactions_df
    from lenskit.knn import UserKNNScorer

    from recproof.bench.neighbors import nearly_all_agree
    from recproof.bench.timing import Case, contest

    rows, cols = matrix.tocoo().coords
    scorer = UserKNNScorer(max_nbrs=K)
    scorer.train(from_interactions_df(pd.DataFrame({"user_id": rows, "item_id": cols, "rating": matrix.data})))
    users = np.random.default_rng(0).choice(np.unique(rows), sample)
    items = ItemList(item_ids=np.arange(matrix.shape[1]))

    def ours():
        means = (matrix.sum(axis=1) / np.diff(matrix.indptr).clip(1)).astype(np.float32)
        centered = sp.csr_array((matrix.data - means[rows], matrix.indices, matrix.indptr), matrix.shape)
        with threadpool_limits(os.cpu_count(), "openmp"):  # LensKit resizes the pool when it trains
            shifts = ops.knn_predict(centered, k=K, metric="cosine", fallback=False)
        return np.add(shifts, means[:, None], out=shifts)

    def check(found, expected):
        nearly_all_agree(np.nan_to_num(found[users], nan=-1), np.nan_to_num(expected, nan=-1))

    peers = {"LensKit": lambda: np.array([scorer(int(user), items).scores() for user in users])}
    row = contest(Case("", ours, peers, 0, check), "cpu", 0.3)
    cores, one_process = os.cpu_count(), row["peer_ms"] * matrix.shape[0] / sample
    print(
        f"all users x all items: {row['ms']:.0f} ms; LensKit {one_process / 1e3:.1f} s, scaled up from {sample} users:"
        f" {one_process / row['ms']:.0f}x, or {one_process / cores / row['ms']:.0f}x with a process on each core"
    )


def resident_mb(field):
    return int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1024


def measure(matrix, metric):
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    before, began = resident_mb("VmRSS"), time.perf_counter()
    ops.neighbors(matrix, K, metric=metric)
    return time.perf_counter() - began, resident_mb("VmHWM") - before


def memory(_):
    """Each call runs in a fresh process, on Linux. Four times the users and items make four times the co-ratings."""
    for users in (37_500, 150_000):
        matrix = demo(users, users * 2 // 5, users * 8).matrix
        co_ratings = (np.bincount(matrix.indices).astype(float) ** 2).sum()
        for metric in ("cosine", "pearson"):
            with multiprocessing.get_context("spawn").Pool(1) as pool:
                seconds, peak = pool.apply(measure, (matrix, metric))
            print(
                f"{users:,} users, {co_ratings / 1e6:.0f}M co-ratings, {metric} top {K}: {seconds:.2f} s,"
                f" {peak:.0f} MB above the input, the result included"
            )


PARTS = {"implicit": against_implicit, "lenskit": against_lenskit, "memory": memory}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file")
    parser.add_argument("--only", choices=PARTS)
    options = parser.parse_args()
    matrix = split(load(options.file), 0.1)[0].matrix
    for name in [options.only] if options.only else PARTS:
        PARTS[name](matrix)


if __name__ == "__main__":
    main()
