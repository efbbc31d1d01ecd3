"""`kmeans` beside scikit-learn, and `aggregate` beside NumPy, on the CPU: python bench/clusters.py FILE"""

import argparse
from functools import partial

import scipy.sparse as sp
from sklearn.cluster import KMeans

from recproof import ops
from recproof.bench import aggregate
from recproof.bench.kmeans import random_rows, same_inertia
from recproof.bench.setup import Setup
from recproof.bench.timing import Case, contest
from recproof.data import load


def compare_kmeans(matrix: sp.csr_array, clusters: int, steps: int, seconds: float) -> str:
    start = random_rows(matrix, clusters)
    matrix = sp.csr_array((matrix.data, matrix.indices.astype("int32"), matrix.indptr.astype("int32")), matrix.shape)
    peer = KMeans(clusters, init=start, n_init=1, max_iter=steps, tol=0)
    ours = partial(ops.kmeans, matrix, clusters, init=start, max_iter=steps)
    row = contest(Case("", ours, {"scikit-learn": lambda: peer.fit(matrix).inertia_}, 0, same_inertia), "cpu", seconds)
    times = f"{row['ms']:.1f} ms | {row['peer_ms']:.0f} ms | {row['ratio']:.1f}x"
    return f"| {clusters} | {peer.n_iter_} | {times} | {ours()[2]:,.0f} | {peer.inertia_:,.0f} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file")
    parser.add_argument("--only", choices=["kmeans", "aggregate"])
    parser.add_argument("--steps", type=int, default=10, help="the most steps of k-means")
    parser.add_argument("--seconds", type=float, default=0.1, help="for each side of each row")
    options = parser.parse_args()
    setup = Setup(data=load(options.file))
    matrix, users = setup.ratings, setup.ratings.shape[0]
    if options.only != "aggregate":
        print("| Clusters | Steps | `kmeans` | scikit-learn | Ratio | Inertia | Theirs |\n" + "|---" * 7 + "|")
        for clusters in (max(2, users // 100), max(2, users // 10)):
            print(compare_kmeans(matrix, clusters, options.steps, options.seconds))
    if options.only != "kmeans":
        print("\n| Input | `aggregate` | NumPy | Ratio | Best with SciPy | Ratio |\n" + "|---" * 6 + "|")
        for case in aggregate.cases(setup, matrix, ops.kmeans(matrix, max(2, users // 10), seed=0)[0]):
            case.peers = {name: peer for name, peer in case.peers.items() if name.startswith("NumPy")}
            row = contest(case, "cpu", options.seconds)
            peers = [f"{ms:.2f} ms | {ms / row['ms']:.1f}x" for ms in (row["peers"]["NumPy"], row["peer_ms"])]
            print(f"| {case.input} | {row['ms']:.2f} ms | {' | '.join(peers)} |")


if __name__ == "__main__":
    main()
