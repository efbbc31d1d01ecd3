import numpy as np
import pytest
import scipy.sparse as sp
from threadpoolctl import threadpool_limits

from recproof import ops
from recproof.data import demo
from recproof.errors import InputError
from tests.ops.neighborhoods import (
    EXAMPLE,
    SIMILARITIES,
    WIDE,
    dense_layers,
    rated,
    sample,
    similarities,
    skip_if_emulated,
    spaced,
    tall,
)
from tests.ops.samples import host, shuffled, sparse


def assert_neighbors(found, layers, rule, rows=None):
    """The lists hold the reference's best similarities, each beside a row that has it."""
    indices, values = map(host, found)
    assert (indices.dtype, values.dtype) == (np.int64, np.float32)
    for row in range(len(indices)) if rows is None else rows:
        every = similarities(layers, rule, row)
        best = -np.sort(-every[every != 0])[: indices.shape[1]]
        listed, padding = np.split(indices[row], [len(best)])
        np.testing.assert_allclose(values[row], np.r_[best, np.zeros(len(padding))], atol=1e-5)
        np.testing.assert_allclose(every[listed], best, atol=1e-5)
        assert len(set(listed) - {-1, row}) == len(best)
        assert (padding == -1).all()


def assert_identical(first, second):
    for a, b in zip(first, second, strict=True):
        np.testing.assert_array_equal(host(a), host(b))


def test_worked_example(backend):
    indices, values = map(host, ops.neighbors(backend.csr(EXAMPLE), 4))
    assert indices[0].tolist() == [1, 2, 3, -1]
    np.testing.assert_allclose(values[0], [0.8528, 0.6489, -0.9331, 0], atol=5e-5)


@pytest.mark.parametrize(
    ("rule", "expected"),
    [
        (ops.Similarity("manhattan", 2), 1 / (1 + (7 + 1) / 2)),
        (ops.Similarity("euclidean", 2), 1 / (1 + (5 + 1) / 2)),
        (ops.Similarity("chebyshev", 2), 1 / (1 + (4 + 1) / 2)),
        (ops.Similarity("chebyshev", 2, shrinkage=8), 1 / (1 + (4 + 1) / 2) / 4),
        (ops.Similarity("chebyshev", 3), 0),
        (ops.Similarity("corated-cosine", 1, across="average"), (10 / np.sqrt(20 * 10) + 1) / 2),
        (ops.Similarity("corated-cosine", 2, across="average"), 10 / np.sqrt(20 * 10)),
        (ops.Similarity("corated-cosine", 1, across="worst"), 10 / np.sqrt(20 * 10)),
    ],
)
def test_criteria_by_hand(backend, rule, expected):
    matrix = sp.csr_array(np.array([[4, 2, 5], [1, 3, 0]], np.float32))
    _, values = ops.neighbors(backend.csr(matrix), 1, metric=rule, criteria=[[5, np.nan, 2, 1, 4]])
    np.testing.assert_allclose(host(values), [[expected]] * 2, atol=1e-6)


@pytest.mark.parametrize("name", SIMILARITIES)
def test_against_the_reference(backend, name):
    (matrix, criteria), rule = sample(), SIMILARITIES[name]
    found = ops.neighbors(backend.csr(matrix), 25, metric=rule, criteria=criteria)
    assert_neighbors(found, dense_layers(matrix, criteria), rule, range(0, 40, 4))


@pytest.mark.parametrize("name", SIMILARITIES)
def test_panels_and_walks_agree_to_the_bit(cpu_level, name):
    matrix, criteria = sample(150)
    matrix.data = matrix.data.round()
    options = {"metric": SIMILARITIES[name], "criteria": criteria.round()}
    assert_identical(ops.neighbors(matrix, 9, **options), ops.neighbors(spaced(matrix, cols=WIDE), 9, **options))


@pytest.mark.parametrize(("across", "k", "others"), [(None, 7, 400), ("average", 270, 1600)])
def test_long_lists(backend, across, k, others):
    """Three users are similar to all the others, who have one rating each."""
    matrix, criteria = rated(sp.vstack([np.ones((3, others)), sp.eye_array(others)], format="csr"))
    rule = ops.Similarity("cosine", min_overlap=1, across=across)
    found = ops.neighbors(backend.csr(matrix), k, metric=rule, criteria=criteria[:1])
    assert_neighbors(found, dense_layers(matrix, criteria[:1]), rule, [0, 9])


@pytest.mark.parametrize("name", ["cosine", "manhattan"])
def test_tall_and_skewed(backend, name):
    skip_if_emulated(backend)
    (matrix, criteria), rule = tall(3000 if backend.device == "cpu" else 30_000), SIMILARITIES[name]
    found = ops.neighbors(backend.csr(matrix), 20, metric=rule, criteria=criteria)
    assert_neighbors(found, dense_layers(matrix, criteria), rule, [1, 2, 2999])


@pytest.mark.parametrize("metric", ["pearson", "cosine", "corated-cosine"])
def test_ties_go_to_the_lower_index(backend, metric):
    indices, _ = ops.neighbors(backend.csr(sp.csr_array(np.tile([1.0, 4, 2], (70, 1)))), 3, metric=metric)
    assert host(indices).tolist() == [[other for other in range(4) if other != row][:3] for row in range(70)]


def test_ties_across_threads(cpu_level):
    matrix = sparse(1500, 6, 0.3)
    matrix.data[:] = 1
    expected = ops.neighbors(spaced(matrix, cols=100_000), 5, metric="cosine")
    with threadpool_limits(5, "openmp"):
        assert_identical(ops.neighbors(matrix, 5, metric="cosine"), expected)


@pytest.mark.parametrize(("rows", "cols", "k"), [(0, 4, 2), (4, 0, 2), (4, 4, 0), (1, 3, 2), (3, 5, 300)])
def test_nothing_to_find(backend, rows, cols, k):
    indices, values = map(host, ops.neighbors(backend.csr(sparse(rows, cols, rows == 1, skewed=False)), k))
    assert indices.shape == values.shape == (rows, k)
    assert (indices == -1).all()
    assert (values == 0).all()


def test_constant_and_zero_rows(backend):
    matrix = sp.csr_array(np.ones((4, 3), np.float32))
    matrix.data[:] = [3.7, 3.7, 3.7, 0, 0, 0, 1, 2, 4, 2, 3, 5]
    assert host(ops.neighbors(backend.csr(matrix), 1)[0]).ravel().tolist() == [-1, -1, 3, 2]
    assert host(ops.neighbors(backend.csr(matrix), 1, metric="cosine")[0]).ravel().tolist() == [3, -1, 3, 2]


@pytest.mark.parametrize("factor", [2.0**-100, 2.0**100])
@pytest.mark.parametrize("metric", ["pearson", "cosine", "corated-cosine"])
def test_the_unit_of_the_ratings_does_not_matter(metric, factor):
    matrix, _ = sample()
    assert_identical(ops.neighbors(matrix, 5, metric=metric), ops.neighbors(matrix * factor, 5, metric=metric))


def test_every_form_of_input_agrees(device):
    ratings, rule = demo(30, 20, criteria=2), SIMILARITIES["euclidean"]
    criteria = np.stack(list(ratings.criteria.values()))
    expected = ops.neighbors(ops.CSR(ratings, device), 5, metric=rule, criteria=criteria)
    mixed, order = shuffled(ratings.matrix.astype(float))
    found = ops.neighbors(ops.CSR(mixed, device), 5, metric=rule, criteria=criteria.astype(float)[:, order])
    assert_identical(found, expected)
    np.testing.assert_allclose(ops.neighbors(ratings, 5, metric=rule)[1], host(expected[1]), atol=1e-6)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ops.neighbors(EXAMPLE, -1), "k must be"),
        (lambda: ops.neighbors(EXAMPLE, 2, metric="jaccard"), "metric must be"),
        (lambda: ops.neighbors(EXAMPLE, 2, metric="manhattan"), "needs criteria"),
        (lambda: ops.neighbors(EXAMPLE, 2, metric="manhattan", criteria=np.ones((2, 3))), "shape"),
        (lambda: ops.neighbors(EXAMPLE, 2, metric="manhattan", criteria=np.full((2, 15), np.inf)), "finite"),
        (lambda: ops.Similarity("jaccard"), "measure must be"),
        (lambda: ops.Similarity(across="best"), "across must be"),
        (lambda: ops.Similarity("manhattan", across="worst"), "already spans"),
        (lambda: ops.Similarity(min_overlap=-1), "min_overlap"),
        (lambda: ops.Similarity(shrinkage=0.5), "shrinkage"),
    ],
)
def test_bad_arguments(call, message):
    with pytest.raises(InputError, match=message):
        call()
