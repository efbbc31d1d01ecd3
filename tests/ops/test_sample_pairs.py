import numpy as np
import pytest
import scipy.sparse as sp
import torch
from scipy.stats import chisquare

from recproof import ops
from recproof.errors import InputError
from recproof.ops import _native
from tests.ops.samples import host, sparse, stored


@pytest.mark.parametrize(("batches", "negatives"), [(1, 1), (7, 2), (3, 0), (400, 1)])
def test_an_epoch_has_every_entry_and_only_absent_negatives(backend, monkeypatch, batches, negatives):
    matrix = sparse(30, 25, 0.3).tolil()
    matrix[4], matrix[-3:] = 1, 0
    matrix = matrix.tocsr()
    rows, cols = map(host, ops.sample_pairs(backend.csr(matrix), batches=batches, negatives=negatives, seed=1))
    size = -(-matrix.nnz // batches)
    assert rows.shape == cols.shape == (batches, 1 + negatives, size)
    entries = np.resize(np.flatnonzero(stored(matrix)), batches * size)
    np.testing.assert_array_equal(np.sort(rows[:, 0] * 25 + cols[:, 0], axis=0).T, np.sort(entries.reshape(size, -1)))
    assert (rows == rows[:, :1]).all()
    full = rows[:, 1:] == 4
    assert (cols[:, 1:][full] == -1).all()
    assert (cols[:, 1:][~full] >= 0).all()
    assert not stored(matrix)[rows[:, 1:], cols[:, 1:]][~full].any()

    monkeypatch.setattr(_native, "host", _native.load("_cpu_baseline"))
    np.testing.assert_array_equal(ops.sample_pairs(matrix, batches=batches, negatives=negatives, seed=1), (rows, cols))


def test_negatives_and_batches_are_uniform():
    matrix = sparse(12, 40, 0.5, skewed=False)
    rows, cols = ops.sample_pairs(matrix, batches=3, negatives=300, seed=0)
    for row, absent in enumerate(~stored(matrix)):
        counts = np.bincount(cols[:, 1:][rows[:, 1:] == row], minlength=40)
        assert chisquare(counts[absent]).pvalue > 1e-4
    cols = ops.sample_pairs(sp.csr_array(np.ones((1, 5000))), batches=5, seed=0)[1]
    assert chisquare(np.bincount(cols[0, 0] % 5)).pvalue > 1e-4


def test_without_a_seed_tensors_follow_torch(device):
    matrix, draws = ops.CSR(sparse(20, 30), device=device), []
    for _ in range(2):
        torch.manual_seed(0)
        draws += [ops.sample_pairs(matrix)[1], ops.sample_pairs(matrix)[1]]
    assert torch.equal(draws[0], draws[2])
    assert not torch.equal(draws[0], draws[1])


def test_no_entries_and_bad_settings(backend):
    assert ops.sample_pairs(backend.csr(sp.csr_array((3, 4))), batches=2)[0].shape == (2, 2, 0)
    with pytest.raises(InputError, match="batches"):
        ops.sample_pairs(sparse(3, 4), batches=0)
