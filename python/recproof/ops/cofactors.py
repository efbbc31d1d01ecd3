"""The training loop of two factorizations that share their user factors, on the CPU."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from recproof.errors import InputError
from recproof.ops._factors import factor_table
from recproof.ops._graph import on_host
from recproof.ops._space import NUMPY, finite_number, launch_on_cpu, philox_key, whole_number
from recproof.ops.csr import Sparse, pattern


class Cofactors(NamedTuple):
    users: NDArray[np.float32]
    items: NDArray[np.float32]
    partners: NDArray[np.float32]
    user_bias: NDArray[np.float32]
    partner_bias: NDArray[np.float32]


def fit_cofactors(
    ratings: Sparse,
    links: Sparse,
    *,
    factors: int = 10,
    epochs: int = 200,
    rate: float = 0.01,
    user_decay: float = 0.8,
    item_decay: float = 0.4,
    seed: int = 0,
) -> Cofactors:
    """Fit ``users[u] . items[i]`` to the ratings and ``users[u] . partners[v]`` plus two biases to the links, by SGD.

    Everything starts uniform on (0, 0.05). The decays apply at each rating and not at the links. The result does not
    depend on the number of threads.
    """
    rated, linked = on_host("fit_cofactors", ratings), on_host("fit_cofactors", links)
    factors, epochs, key = whole_number("factors", factors), whole_number("epochs", epochs), philox_key(seed)
    rate = finite_number("rate", rate, 0)
    if linked.shape[0] != rated.shape[0] or not factors:
        raise InputError("fit_cofactors needs a factor, and links with a row for each row of the ratings")
    rng = np.random.default_rng(seed)
    tables = [factor_table(rows, factors) for rows in (*rated.shape, linked.shape[1])]
    for table in tables:
        table[:, :factors], table[:, factors:] = rng.uniform(0, 0.05, (len(table), factors)), 0
    biases = [rng.uniform(0, 0.05, size).astype(np.float32) for size in linked.shape]
    matrices = [
        part
        for csr in (rated, linked)
        for part in (pattern(csr.offsets, csr.sorted_indices, None, csr.shape[1]), csr.sorted_values(NUMPY, "float32"))
    ]
    model = *tables, *biases, tables[0].shape[1]
    launch_on_cpu("fit_cofactors", *matrices, model, epochs, rate, user_decay, item_decay, key)
    if not all(np.isfinite(array).all() for array in (*tables, *biases)):
        raise InputError(f"the factorization diverged at rate {rate}; lower the rate")
    return Cofactors(*(table[:, :factors] for table in tables), *biases)
