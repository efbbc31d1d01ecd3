"""Ratings as implicit feedback."""

import numpy as np
import scipy.sparse as sp

from recproof.data import Ratings


def interactions(ratings: Ratings, *, transpose: bool = False) -> sp.csr_array:
    """A 1 for every stored rating, whatever its value; items x users with `transpose`."""
    ones = ratings.with_values(np.ones(ratings.nnz, np.float32)).matrix
    return ones.T.tocsr() if transpose else ones
