import numpy as np
import pytest
import scipy.sparse as sp

from recproof import ops
from recproof.errors import InputError
from tests.ops.neighborhoods import (
    EXAMPLE,
    SIMILARITIES,
    WIDE,
    dense_layers,
    predictions,
    rated,
    sample,
    skip_if_emulated,
    spaced,
    tall,
)
from tests.ops.samples import assert_close, host, sparse

PEARSON = SIMILARITIES["pearson"]


def test_worked_example(backend):
    assert host(ops.knn_predict(backend.csr(EXAMPLE)))[0, 3] == pytest.approx(4.6358, abs=5e-5)
    assert host(ops.knn_predict(backend.csr(EXAMPLE), k=1))[0, 3] == pytest.approx(4 + (5 - 3.5))


@pytest.mark.parametrize("name", SIMILARITIES)
def test_against_the_reference(backend, name):
    (matrix, criteria), rule, users = sample(), SIMILARITIES[name], np.arange(0, 40, 4)
    found = host(ops.knn_predict(backend.csr(matrix), k=4, metric=rule, criteria=criteria))
    assert found.dtype == np.float32
    assert_close(found[users], predictions(dense_layers(matrix, criteria), rule, 4, users))


@pytest.mark.parametrize("seed", range(20))
def test_random_shapes(seed):
    rng = np.random.default_rng(seed)
    (rows, cols, k), density = rng.integers(1, [140, 40, 30]), rng.random() ** 2
    matrix, criteria = sample(rows, cols, density, seed)
    users, rule = np.arange(0, rows, 17), SIMILARITIES["manhattan"]
    found = ops.knn_predict(matrix, k=k, metric=rule, criteria=criteria)
    assert_close(found[users], predictions(dense_layers(matrix, criteria), rule, k, users))


def test_each_criterion_is_predicted_from_itself(backend):
    matrix, criteria = sample(20)
    criteria = np.vstack([criteria, np.full(matrix.nnz, np.nan, np.float32)])
    criteria[0, matrix.indptr[3] : matrix.indptr[4]] = np.nan
    options = {"k": 3, "criteria": criteria, "per_criterion": True}
    found = host(ops.knn_predict(backend.csr(matrix), **options))
    assert_close(found, [predictions(layer[None], PEARSON, 3) for layer in dense_layers(matrix, criteria)[1:]])
    pairs = [3, 9, 3], [2, 2, 7]
    assert np.array_equal(host(ops.knn_predict(backend.csr(matrix), pairs=pairs, **options)), found[:, *pairs])


@pytest.mark.parametrize(("shape", "density", "fallback"), [((12, 50), 0.4, True), ((270, 600), 0.005, False)])
def test_narrowing_changes_no_bit(backend, shape, density, fallback):
    matrix = backend.csr(sparse(*shape, density, skewed=fallback))
    options = {"k": 3, "metric": "cosine", "fallback": fallback}
    full = host(ops.knn_predict(matrix, **options))
    users, items = np.random.default_rng(0).integers(shape, size=(600, 2)).T
    users -= users % (shape[0] // 10)

    def check(expected, **cells):
        np.testing.assert_array_equal(host(ops.knn_predict(matrix, **cells, **options)), expected)

    check(full[users[:1]], users=backend.put(users[:1]))
    check(full[users[:9]][:, items[:70]], users=users[:9], items=items[:70])
    check(full[users, items], pairs=(users, items))
    check(full[users[:2], items[:2]], pairs=(users[:2], items[:2]))


@pytest.mark.parametrize("name", SIMILARITIES)
@pytest.mark.parametrize(("cols", "density"), [(23, 0.4), (400, 0.01)])
def test_panels_and_walks_agree_to_the_bit(cpu_level, name, cols, density):
    matrix, criteria = sample(100, cols, density)
    matrix.data = matrix.data.round()
    options = {"k": 4, "metric": SIMILARITIES[name], "criteria": criteria.round()}
    step = 23 * WIDE // cols
    walked = ops.knn_predict(spaced(matrix, cols=step), items=step * np.arange(cols), **options)
    assert np.array_equal(ops.knn_predict(matrix, **options), walked)


@pytest.mark.parametrize(("name", "rows"), [("cosine", 13_000), ("average", 4000), ("euclidean", 7000)])
def test_tall_and_skewed(backend, name, rows):
    (matrix, criteria), rule, users = tall(rows), SIMILARITIES[name], [1, 2]
    found = ops.knn_predict(backend.csr(matrix), users, k=5, metric=rule, criteria=criteria)
    assert_close(found, predictions(dense_layers(matrix, criteria if rule.uses_criteria else ()), rule, 5, users))


@pytest.mark.parametrize("density", [0.01, 0.3])
def test_wide(backend, density):
    matrix, _ = sample(12, 9000, density)
    expected = predictions(dense_layers(matrix), PEARSON, 2, [1, 6])
    assert_close(ops.knn_predict(backend.csr(matrix), [1, 6], k=2), expected)
    items = np.arange(8999, 0, -7)
    assert_close(ops.knn_predict(backend.csr(matrix), [1, 6], k=2, items=items), expected[:, items])


def test_more_similar_users_than_16_bit_ranks(backend):
    skip_if_emulated(backend)
    mask = np.ones((34_000, 4), bool)
    mask[:-10, 3] = False
    matrix, criteria = rated(sp.csr_array(mask))
    matrix.data[-40:] += 30  # the last item's raters are the least similar to everyone else
    rule = SIMILARITIES["manhattan"]
    found = ops.knn_predict(matrix, np.arange(16), k=3, metric=rule, criteria=criteria[:0])
    assert_close(found[[0, 15]], predictions(dense_layers(matrix), rule, 3, [0, 15]))


def test_ties_go_to_the_lower_index(backend):
    ratings = np.tile([1.0, 4, 2, 0], (40, 1))
    ratings[1:, 3] = np.arange(1, 40)
    found = ops.knn_predict(backend.csr(sp.csr_array(ratings)), k=2, metric="corated-cosine")
    assert host(found)[0, 3] == pytest.approx(7 / 3 + ((1 - 8 / 4) + (2 - 9 / 4)) / 2)


def test_fallbacks(backend):
    matrix = backend.csr(sp.csr_array(np.array([[0, 0, 0], [1, 2, 0], [5, 0, 0]], np.float32)))
    assert_close(ops.knn_predict(matrix), [[3, 2, 8 / 3], [1.5] * 3, [5] * 3])
    assert np.isnan(host(ops.knn_predict(matrix, fallback=False))).all()
    found = host(ops.knn_predict(matrix, metric="cosine", fallback=False))
    np.testing.assert_allclose(found, [[np.nan] * 3, [1.5, np.nan, np.nan], [4.5, 5.5, np.nan]], rtol=1e-6)


def test_a_correlation_of_zero_makes_no_neighbor(backend):
    """In float32 these two centered rows have a product of about 1e-8, of either sign."""
    for own in ([4, 4, 4, 1, 2, 2, 2, 0], [2, 2, 2, 5, 4, 4, 4, 0], [5, 5, 5, 1, 1, 1, 1, 0]):
        matrix = sp.csr_array(np.array([own, [1, 1, 5, 0, 0, 0, 0, 7 / 3]], np.float32))
        assert np.isnan(host(ops.knn_predict(backend.csr(matrix), fallback=False))).all()


@pytest.mark.parametrize("shape", [(0, 4), (4, 0), (3, 5)])
def test_empty(backend, shape):
    matrix, nothing = backend.csr(sp.csr_array(shape, dtype=np.float32)), np.arange(0)
    assert np.array_equal(host(ops.knn_predict(matrix)), np.zeros(shape))
    assert ops.knn_predict(matrix, nothing).shape == (0, shape[1])
    assert ops.knn_predict(matrix, items=nothing).shape == (shape[0], 0)
    assert ops.knn_predict(matrix, pairs=(nothing, nothing)).shape == (0,)


@pytest.mark.parametrize("cells", [{"users": [4]}, {"items": [0, -1]}, {"pairs": ([0], [4])}, {"pairs": ([-1], [0])}])
def test_numbers_out_of_range(backend, cells):
    if backend.device == "cuda":
        pytest.skip("a GPU stops the kernel instead, which ends the process's use of it")
    with pytest.raises(IndexError, match="out of range"):
        ops.knn_predict(EXAMPLE, **cells)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"k": 0}, "k must be"),
        ({"users": [0.5]}, "integers"),
        ({"users": [0], "pairs": ([0], [0])}, "either"),
        ({"pairs": ([0], [0], [0])}, "two arrays"),
        ({"pairs": ([0, 1], [0])}, "shape"),
        ({"per_criterion": True}, "needs criteria"),
        ({"per_criterion": True, "metric": "manhattan"}, "one criterion at a time"),
    ],
)
def test_bad_arguments(options, message):
    with pytest.raises(InputError, match=message):
        ops.knn_predict(EXAMPLE, **options)
