import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

from recproof.data import load
from recproof.errors import InputError
from tests.data.files import cells


@pytest.mark.parametrize("kind", [sparse.coo_array, sparse.csr_matrix, sparse.csc_array])
def test_matrices_keep_their_order_and_stored_zeros(kind):
    matrix = kind(([0, 3, 5], ([10, 2, 2], [0, 3, 1])), shape=(12, 4))
    ratings = load(matrix)
    assert cells(ratings) == {("10", "0"): 0, ("02", "3"): 3, ("02", "1"): 5}
    assert_array_equal(ratings.matrix.toarray(), matrix.toarray())


def test_matrices_are_never_summed_and_hold_no_nan():
    assert load(sparse.coo_array(([2, 3, 1], ([0, 0, 1], [0, 0, 0])))).matrix.data.tolist() == [3, 1]
    with pytest.raises(InputError, match=r"matrix\[0, 1\]: nan"):
        load(sparse.csr_array([[1, np.nan]]))


def test_the_padding_of_blocks_is_no_rating():
    with pytest.raises(InputError, match="fill its blocks"):
        load(sparse.bsr_array(np.eye(4), blocksize=(2, 2)))
