import itertools
from collections import Counter

import numpy as np
import pytest
import scipy.sparse as sp
import torch
from scipy.stats import chisquare
from threadpoolctl import threadpool_limits

from recproof import ops
from recproof.errors import InputError
from tests.ops.samples import DTYPES, assert_close, host, normal, shuffled, sparse


def distances(points, centers):
    return np.stack([((points - center) ** 2).sum(1) for center in centers], 1)


def lloyd(points, centers, max_iter=100):
    """The plain algorithm on dense float64 rows."""
    k, previous = len(centers), None
    for step in itertools.count():
        table = distances(points, centers)
        labels = table.argmin(1)
        if step == max_iter:
            break
        for empty in np.setdiff1d(np.arange(k), labels):
            labels[np.where(np.bincount(labels, minlength=k)[labels] > 1, table.min(1), -1).argmax()] = empty
        if np.array_equal(labels, previous):
            break
        previous, centers = labels, np.stack([points[labels == c].mean(0) for c in range(k)])
    return labels, centers, ((points - centers[labels]) ** 2).sum()


def real_valued(rows, cols, density, dtype=np.float32):
    """Distances between these rows do not tie."""
    matrix = sparse(rows, cols, density, dtype=dtype)
    matrix.data[:] = 3 + normal(matrix.nnz)
    return matrix


def assert_clustering(found, expected, dtype=np.float32):
    labels, centers, inertia = found
    assert (host(labels).dtype, host(centers).dtype) == (np.int64, dtype)
    np.testing.assert_array_equal(host(labels), host(expected[0]))
    assert_close(centers, expected[1])
    assert float(inertia) == pytest.approx(float(expected[2]), rel=1e-6 if dtype == np.float32 else 1e-12, abs=1e-9)


def test_worked_example(backend):
    matrix = backend.csr(sp.csr_array(np.array([[5, 0], [4, 1], [0, 4], [0, 2], [0, 0]], np.float32)))
    found = ops.kmeans(matrix, 2, init=[[5, 0], [4, 1]])
    assert_clustering(found, ([0, 0, 1, 1, 1], [[4.5, 0.5], [0, 2]], 9))


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize(
    ("rows", "cols", "density", "k", "max_iter"),
    [(1, 1, 1, 1, 9), (9, 5, 0.5, 9, 9), (40, 700, 0.1, 3, 100), (60, 33, 0.3, 7, 0), (60, 33, 0.3, 7, 1)],
)
def test_against_plain_lloyd(backend, rows, cols, density, k, max_iter, dtype):
    matrix = real_valued(rows, cols, density, dtype)
    points = matrix.toarray().astype(float)
    found = ops.kmeans(backend.csr(matrix), k, init=points[:k], max_iter=max_iter)
    assert_clustering(found, lloyd(points, points[:k], max_iter), dtype)


# Late steps change few of these centers, and some rows must then search the others again.
@pytest.mark.parametrize(("rows", "k", "dtype"), [(400, 70, np.float32), (250, 37, np.float64)])
def test_many_clusters(backend, rows, k, dtype):
    points = normal(rows, 3, dtype=dtype)
    found = ops.kmeans(backend.csr(sp.csr_array(points)), k, init=points[:k])
    assert_clustering(found, lloyd(points.astype(float), points[:k].astype(float)), dtype)


@pytest.mark.slow
def test_more_panels_than_are_searched_side_by_side(backend):
    points = normal(700, 3, dtype=float)
    found = ops.kmeans(backend.csr(sp.csr_array(points)), 530, init=points[:530])
    assert_clustering(found, lloyd(points, points[:530]), np.float64)


@pytest.mark.parametrize("seed", range(20))
def test_random_shapes(cpu_level, seed):
    rng = np.random.default_rng(seed)
    matrix = real_valued(rng.integers(100, 400), rng.integers(8, 40), 0.6, np.float64)
    start = 2 + normal(rng.integers(1, 100), matrix.shape[1], seed=seed, dtype=float)
    assert_clustering(ops.kmeans(matrix, len(start), init=start), lloyd(matrix.toarray(), start), np.float64)


def test_ties_go_low_and_empty_clusters_take_the_farthest_rows(backend):
    matrix = backend.csr(sp.csr_array(np.array([[1], [2], [4], [9], [50]], np.float32)))
    start = [[2], [2], [2], [30]]
    assert host(ops.kmeans(matrix, 4, init=start, max_iter=0)[0]).tolist() == [0, 0, 0, 0, 3]
    # 50 is the farthest, but alone in its cluster.
    assert_clustering(ops.kmeans(matrix, 4, init=start), ([0, 0, 2, 1, 3], [[1.5], [9], [4], [50]], 0.5))


@pytest.mark.parametrize("points", [np.zeros((6, 0)), np.zeros((6, 3)), np.full((6, 3), 0.1), np.eye(2)[[0, 1] * 3]])
def test_fewer_distinct_rows_than_clusters(backend, points):
    labels, centers, inertia = ops.kmeans(backend.csr(sp.csr_array(points)), 4, seed=0)
    assert set(host(labels)) == {0, 1, 2, 3}
    assert_close(host(centers)[host(labels)], points)
    assert 0 <= inertia < 1e-15


@pytest.mark.parametrize("scale", [1e-100, -1, 1e30])
def test_any_magnitude(backend, scale):
    matrix = real_valued(30, 9, 0.5, np.float64)
    labels, centers, inertia = ops.kmeans(backend.csr(matrix), 4, seed=1)
    found = ops.kmeans(backend.csr(matrix * scale), 4, seed=1)
    assert_clustering(found, (labels, centers * scale, inertia * scale**2), np.float64)


def test_values_whose_squares_overflow_give_legal_labels(backend):
    labels = host(ops.kmeans(backend.csr(real_valued(30, 9, 0.5) * np.float32(1e30)), 4, seed=1, max_iter=3)[0])
    assert set(labels) <= {0, 1, 2, 3}


def test_seeding_follows_the_exact_distribution():
    points = np.array([[0.0, 0], [1, 0], [4, 1], [5, 0], [2, 3]])
    table, matrix, runs = distances(points, points), ops.CSR(sp.csr_array(points)), 8000
    chances = {}
    for order in itertools.permutations(range(5), 4):
        weights = [table[:, order[:n]].min(1) for n in range(1, 4)]
        chances[order] = np.prod([w[row] / w.sum() for w, row in zip(weights, order[1:], strict=True)]) / 5
    row_at = {x: row for row, x in enumerate(points[:, 0])}
    seen = Counter(tuple(map(row_at.get, ops.kmeans(matrix, 4, seed=s, max_iter=0)[1][:, 0])) for s in range(runs))
    assert set(seen) <= set(chances)
    assert chisquare([seen[order] for order in chances], runs * np.array(list(chances.values()))).pvalue > 1e-3


@pytest.mark.parametrize(("rows", "cols", "k"), [(30, 300, 5), (90, 12, 70)])
def test_a_seed_starts_every_back_end_from_the_same_rows(backend, monkeypatch, rows, cols, k):
    matrix = sparse(rows, cols, 0.6)
    labels, centers, _ = map(host, ops.kmeans(backend.csr(matrix), k, seed=5, max_iter=0))
    table = distances(matrix.toarray(), centers)
    assert len(set(table.argmin(0))) == k
    assert not table.min(0).any()
    np.testing.assert_array_equal(labels, table.argmin(1))
    monkeypatch.undo()
    np.testing.assert_array_equal(centers, ops.kmeans(matrix, k, seed=5, max_iter=0)[1])


def test_a_seeded_run_is_lloyd_from_its_start(backend):
    matrix = real_valued(70, 20, 0.4)
    start = host(ops.kmeans(backend.csr(matrix), 6, seed=2, max_iter=0)[1])
    assert_clustering(ops.kmeans(backend.csr(matrix), 6, seed=2), lloyd(matrix.toarray().astype(float), start))


@pytest.mark.parametrize("matrix", [real_valued(50, 20, 0.4), sp.csr_array(np.eye(3, dtype=np.float32)[[0, 1, 2] * 5])])
def test_the_spare_steps_of_a_cuda_graph_change_nothing(emulator, matrix):
    expected = ops.kmeans(matrix, 7, seed=4, max_iter=30)
    emulator.begin_capture()
    for found, wanted in zip(ops.kmeans(matrix, 7, seed=4, max_iter=30), expected, strict=True):
        np.testing.assert_array_equal(found, wanted)


def test_agrees_with_scikit_learn():
    cluster = pytest.importorskip("sklearn.cluster")
    matrix = real_valued(300, 50, 0.3, np.float64)
    start = matrix[:20].toarray()
    for max_iter in (2, 100):
        peer = cluster.KMeans(20, init=start, n_init=1, tol=0, max_iter=max_iter).fit(matrix)
        found = ops.kmeans(matrix, 20, init=start, max_iter=max_iter)
        assert_clustering(found, (peer.labels_, peer.cluster_centers_, peer.inertia_), np.float64)


def test_unsorted_indices_and_seeds(device):
    matrix = real_valued(50, 20, 0.4)
    assert_clustering(ops.kmeans(shuffled(matrix)[0], 5, seed=1), ops.kmeans(matrix, 5, seed=1))
    moved = ops.CSR(matrix, device=device)
    starts = []
    for seed in (0, 0, 1):
        torch.manual_seed(seed)
        starts.append(ops.kmeans(moved, 9, max_iter=0)[1])
    assert torch.equal(starts[0], starts[1])
    assert not torch.equal(starts[0], starts[2])


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"n_clusters": 0}, "n_clusters must be a whole number"),
        ({"n_clusters": 6}, "only 5 rows"),
        ({"max_iter": -1}, "max_iter must be"),
        ({"init": "random"}, "init must be 'k-means"),
        ({"init": np.zeros((2, 3))}, r"init must have shape \(2, 4\)"),
        ({"init": np.full((2, 4), np.nan)}, "init holds NaN"),
        ({"seed": -1}, "seed must be"),
    ],
)
def test_bad_arguments_raise(settings, message):
    with pytest.raises(InputError, match=message):
        ops.kmeans(sparse(5, 4), **{"n_clusters": 2, **settings})


def test_a_run_large_enough_for_threads_gives_the_same_bits():
    matrix, results = real_valued(1500, 3000, 0.05), []
    for threads in (1, 3):
        with threadpool_limits(threads, "openmp"):
            results.append(ops.kmeans(matrix, 100, seed=0, max_iter=6))
    for first, second in zip(*results, strict=True):
        np.testing.assert_array_equal(first, second)
