import numpy as np
import pytest
import scipy.sparse as sp
import torch
from scipy.stats import rankdata

from recproof import ops
from recproof.errors import InputError
from tests.ops.conftest import Backend
from tests.ops.samples import DTYPES, host, normal, shuffled, sparse, stored

VETO = "average-without-misery"
EXAMPLE = np.array([[5, 3, 4, 2], [1, 3, 4, 5], [5, 3, 2, 4]], np.float32)


def one_group(scores, rated, strategy, threshold, candidates):
    x = scores[:, candidates]
    mean = x.mean(0)
    return {
        "average": lambda: mean,
        "additive": lambda: x.sum(0),
        "multiplicative": lambda: np.log(np.maximum(x, 1e-6)).sum(0),
        VETO: lambda: np.select(
            [x.min(0) >= threshold, mean < threshold], [mean, mean - 1], threshold - 1 / (1 + abs(mean - threshold))
        ),
        "approval": lambda: (x >= threshold).sum(0),
        "simple-count": lambda: rated[:, candidates].sum(0),
        "most-pleasure": lambda: x.max(0),
        "least-misery": lambda: x.min(0),
        "most-respected": lambda: x[scores.sum(1).argmax()],
        "borda": lambda: (rankdata(x, axis=1) - 1).sum(0),
        "copeland": lambda: np.sign(sum(np.sign(row[:, None] - row) for row in x)).sum(1),
    }[strategy]()


def assert_aggregate(backend, scores, groups, strategy, threshold=3, candidates=None):
    rated = sparse(*scores.shape, 0.3)
    members = stored(groups) if sp.issparse(groups) else np.arange(groups.max() + 1)[:, None] == groups
    columns = np.arange(scores.shape[1]) if candidates is None else candidates
    expected = np.zeros((len(members), len(columns)))
    for row, own in zip(expected, members, strict=True):
        if own.any():
            row[:] = one_group(scores[own].astype(float), stored(rated)[own], strategy, threshold, columns)
    groups = groups if sp.issparse(groups) else backend.put(groups)
    found = host(
        ops.aggregate(backend.put(scores), groups, strategy, rated=rated, threshold=threshold, candidates=candidates)
    )
    assert (found.dtype, found.shape) == (np.float64, expected.shape)
    # Only logarithms are taken in the scores' own precision.
    tolerance = 1e-6 if strategy == "multiplicative" and scores.dtype == np.float32 else 1e-13
    np.testing.assert_allclose(found, expected, rtol=0, atol=tolerance * abs(expected).max(initial=0), equal_nan=False)


def votes(users, items, dtype=np.float32):
    """Half are whole ratings, which tie, and some are not positive."""
    scores = 3 + 1.5 * normal(users, items, dtype=dtype)
    return np.where(normal(users, items, seed=2) > 0, scores.round(), scores)


@pytest.mark.parametrize(
    ("strategy", "expected"),
    [
        ("average", [3.6667, 3, 3.3333, 3.6667]),
        ("additive", [11, 9, 10, 11]),
        ("multiplicative", [3.2189, 3.2958, 3.4657, 3.6889]),
        (VETO, [2.4, 3, 2.25, 2.4]),
        ("approval", [2, 3, 2, 2]),
        ("simple-count", [2, 0, 1, 3]),
        ("most-pleasure", [5, 3, 4, 5]),
        ("least-misery", [1, 3, 2, 2]),
        ("most-respected", [5, 3, 4, 2]),
        ("borda", [6, 3, 4, 5]),
        ("copeland", [3, -3, -1, 1]),
    ],
)
def test_worked_example(backend, strategy, expected):
    rated = sp.csr_array([[5.0, 0, 0, 2], [1, 0, 4, 5], [0, 0, 0, 4]])
    found = ops.aggregate(backend.put(EXAMPLE), [0, 0, 0], strategy, rated=rated)
    np.testing.assert_allclose(host(found), [expected], atol=5e-5)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("strategy", ops.STRATEGIES)
class TestAgainstDefinitions:
    def test_labels_with_a_gap_and_a_large_group(self, backend, strategy, dtype):
        labels = np.random.default_rng(0).choice([0, 2, 3, 9], 300, p=[0.02, 0.93, 0.01, 0.04])
        assert_aggregate(backend, votes(300, 19, dtype), labels, strategy, threshold=1)

    def test_overlapping_groups_and_repeated_candidates(self, backend, strategy, dtype):
        candidates = np.random.default_rng(0).integers(40, size=70)
        assert_aggregate(backend, votes(21, 40, dtype), shuffled(sparse(7, 21))[0], strategy, 2.5, candidates)

    def test_few_members_and_many_items(self, backend, strategy, dtype):
        groups = sp.csr_array(([1.0, 0, 1, 1], [1, 5, 6, 5], [0, 3, 4]), (2, 11))
        assert_aggregate(backend, votes(11, 300 if strategy == "copeland" else 2100, dtype), groups, strategy)


@pytest.mark.parametrize("strategy", ["average", VETO, "least-misery", "simple-count", "most-respected"])
@pytest.mark.parametrize("candidates", [None, np.arange(0, 4200, 7)])
def test_several_batches_of_members_on_several_strips(cpu_level, poisoned_memory, strategy, candidates):
    labels = np.random.default_rng(0).permutation(np.repeat([0, 1, 2, 4, 5], [1, 12, 13, 31, 1]))
    assert_aggregate(Backend("cpu", "cpu"), votes(58, 4203), labels, strategy, 1, candidates)


def test_borda_on_a_very_long_ballot(backend):
    assert_aggregate(backend, votes(1, 4500, np.float64), np.zeros(1, int), "borda")


@pytest.mark.parametrize("strategy", ops.STRATEGIES)
def test_empty_inputs(backend, strategy):
    for users, items in ((0, 3), (3, 0), (1, 1)):
        assert_aggregate(backend, votes(users, items), sp.csr_array(np.ones((2, users))), strategy)
    assert_aggregate(backend, votes(3, 4), sp.csr_array((0, 3)), strategy)
    assert_aggregate(backend, votes(3, 4), np.arange(3), strategy, candidates=np.arange(0))
    assert ops.aggregate(backend.put(votes(0, 4)), [], strategy, rated=sp.csr_array((0, 4))).shape == (0, 4)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("strategy", sorted(set(ops.STRATEGIES) - {"simple-count"}))
def test_nan_spoils_only_its_own_item(backend, strategy, dtype):
    scores = votes(4, 280 if strategy == "borda" else 20, dtype)
    scores[1] += 1
    lowest = scores.copy()
    scores[1, 7], lowest[1, 7] = np.nan, -9
    found, expected = (host(ops.aggregate(backend.put(x), [0, 0, 0, 1], strategy)) for x in (scores, lowest))
    expected[0, 7] = np.nan
    np.testing.assert_array_equal(found, expected)


@pytest.mark.parametrize("dtype", DTYPES)
def test_products_tie_whatever_the_order(backend, dtype):
    rng = np.random.default_rng(0)
    column = np.concatenate([votes(200, 1, dtype)[:, 0], 1 + dtype(1e-6) * normal(50, dtype=dtype)])
    scores = np.stack([rng.permutation(column) for _ in range(20)], 1)
    assert np.ptp(host(ops.aggregate(backend.put(scores), np.zeros(250, int), "multiplicative"))) == 0
    scores = np.array([[2, 4, np.inf], [2, 1, 0]], dtype)
    first, second, endless = host(ops.aggregate(backend.put(scores), [0, 0], "multiplicative"))[0]
    assert (first, endless) == (second, np.inf)


def test_rankings(backend):
    scores, labels = 4 + votes(7, 2000) * np.float32(1e-6), np.zeros(7, int)
    scores[0, ::3], scores[1, ::6] = 2.5, -20
    average, additive, veto = (
        host(ops.aggregate(backend.put(scores), labels, name))[0] for name in ("average", "additive", VETO)
    )
    np.testing.assert_array_equal(rankdata(average), rankdata(additive))
    np.testing.assert_array_equal(rankdata(veto), rankdata(rankdata(average) + 2000 * (scores.min(0) >= 3)))


def test_a_threshold_is_rounded_as_the_scores_are(backend):
    assert ops.aggregate(backend.put(np.float32([[3.1]])), [0], "approval", threshold=3.1) == 1


def test_tensors_and_strided_arrays(device):
    scores, labels, candidates = votes(9, 12), np.arange(9, dtype=np.int32) % 4, np.array([7, 2, 3])
    expected = ops.aggregate(scores, labels, "borda", candidates=candidates)
    tensors = [torch.tensor(array, device=device) for array in (scores, labels, candidates)]
    found = ops.aggregate(tensors[0].requires_grad_(), tensors[1], "borda", candidates=tensors[2])
    assert (found.device.type, found.requires_grad) == (device, False)
    np.testing.assert_array_equal(host(found), expected)
    np.testing.assert_array_equal(
        ops.aggregate(np.asfortranarray(scores), labels, "borda", candidates=[7, 2, 3]), expected
    )
    with pytest.raises(InputError, match="label must be"):
        ops.aggregate(tensors[0], tensors[1] - 1, "average")


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"strategy": "median"}, "strategy must be one of"),
        ({"groups": [0, 1]}, r"groups must have shape \(3\)"),
        ({"groups": [0, -1, 1]}, "label must be a whole number"),
        ({"groups": [0, 0.5, 1]}, "groups must hold integers"),
        ({"groups": sparse(2, 4)}, "a column for each of the 3 rows"),
        ({"strategy": "simple-count"}, "needs rated="),
        ({"strategy": "simple-count", "rated": sparse(3, 5)}, r"rated must have shape \(3, 4\)"),
        ({"threshold": np.nan}, "threshold must be a finite number"),
    ],
)
def test_bad_arguments_raise(settings, message):
    with pytest.raises(InputError, match=message):
        ops.aggregate(EXAMPLE, **{"groups": [0, 0, 1], "strategy": "average", **settings})


@pytest.mark.parametrize("candidates", [[4], [-1], torch.tensor([0, 4])])
def test_a_candidate_out_of_range_raises(candidates):
    with pytest.raises(IndexError, match="out of range"):
        ops.aggregate(EXAMPLE, [0, 0, 1], "average", candidates=candidates)
