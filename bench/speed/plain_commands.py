"""Commands as scripts on other libraries: python -m bench.speed.plain_commands NAME RATINGS.csv OUT.csv"""

import sys

import numpy as np
import pandas as pd
import scipy.sparse as sp

from bench.speed import plain_audit
from bench.speed.plain_attacks import HEURISTICS


def _matrix(frame):
    cells = [pd.factorize(frame[name])[0].astype(np.int32) for name in ("user", "item")]
    return sp.csr_array((frame["rating"].to_numpy(np.float32), cells))


def audit(frame):
    matrix, rng = _matrix(frame), np.random.default_rng(0)
    cells, held = matrix.tocoo(), rng.random(matrix.nnz) < 0.1
    parts = [sp.csr_array((cells.data[m], (cells.row[m], cells.col[m])), matrix.shape) for m in (~held, held)]
    return plain_audit.audit([parts], HEURISTICS, (0.01, 0.03, 0.05), rng.choice(matrix.shape[1], 5, replace=False))


def groups(frame):
    """A twentieth as many k-means groups as users, and each one's top 10 by its members' mean score."""
    from sklearn.cluster import KMeans

    matrix = _matrix(frame)
    labels = KMeans(round(matrix.shape[0] / 20), max_iter=100, random_state=0).fit(matrix).labels_
    cells = matrix.tocoo()
    model = plain_audit.fit_svd(plain_audit.dataset(*cells.coords, cells.data, cells.shape), np.random.default_rng(0))
    members = sp.csr_array((np.ones(len(labels), np.float32), (labels, np.arange(len(labels)))))
    sizes = members.sum(1)[:, None]
    scores = members @ model.u_factors / sizes @ model.i_factors.T + model.i_biases
    scores[(members @ (matrix > 0)).toarray() == sizes] = -np.inf
    return pd.DataFrame(np.argsort(-scores)[:, :10])


SCRIPTS = {"audit": audit, "groups": groups, "read": lambda frame: frame[:0], "copy": lambda frame: frame}

if __name__ == "__main__":
    name, source, out = sys.argv[1:]
    SCRIPTS[name](pd.read_csv(source)).to_csv(out, index=False)
