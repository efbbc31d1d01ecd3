import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.sparse import csr_array

from recproof.data import build_csr, demo
from recproof.metrics.diversity import mean_jaccard, pop_sad_auc, popularity_features


def test_jaccard_counts_stored_zeros():
    rows = build_csr(np.zeros(6), np.array([0, 1, 1, 2, 3, 4]), np.array([0, 2, 5, 6]), 5)
    assert mean_jaccard(rows) == pytest.approx((1 / 4 + 0 + 0) / 3)


def test_popularity_features_agree_with_a_loop():
    dense = demo(40, 25).matrix.toarray()
    dense[[0, 7, 39]] = 0
    expected = np.zeros((40, 3))
    for user in np.flatnonzero(dense.any(1)):
        counts = sorted(np.count_nonzero(dense, axis=0)[dense[user] > 0])
        expected[user] = np.mean(counts), counts[-1] - counts[0], counts[(len(counts) - 1) // 4]
    assert_allclose(popularity_features(csr_array(dense)), expected)


def test_pop_sad_finds_uniform_fillers_and_not_real_users():
    real = demo(600, 500).matrix
    uniform = csr_array(np.random.default_rng(0).random((100, 500)) < 0.1)
    assert pop_sad_auc(real[:500], uniform) > 0.95
    assert pop_sad_auc(real[:500], real[500:]) == pytest.approx(0.5, abs=0.12)
